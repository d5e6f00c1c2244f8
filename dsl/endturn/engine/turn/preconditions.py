"""Refusing, before any request is paid for, a task that its model could not answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pydantic_ai import ApprovalRequiredToolset, CombinedToolset, FunctionToolset, Tool, WrapperToolset

from endturn.engine.turn.approval import require_pausable
from endturn.engine.turn.config import TurnConfig
from endturn.errors import SetupError, TaskDefinitionError
from endturn.tasks.spec import TaskSpec


def require_answerable(spec: TaskSpec, config: TurnConfig) -> None:
    if spec.result.has_quotes and not spec.call_context().sources:
        raise TaskDefinitionError("its result holds a Quote, but it has no text argument to quote from.")
    if config.needs.has_tools:
        _require_approver(spec, config)
    gives_no_figures = config.profile.kind == "hosted" and not config.profile.has_logprobs
    if spec.result.scored_paths and spec.settings.votes == 1 and gives_no_figures:
        raise SetupError(
            f"{config.model.model_name} gives no probabilities, which a Scored result needs. "
            "Use votes=5 to get them by asking several times."
        )


def _require_approver(spec: TaskSpec, config: TurnConfig) -> None:
    if spec.settings.approve or config.actor.capabilities:  # a capability may be there to decide
        return
    for what in _needing_approval([*config.tools, *config.actor.toolsets]):
        if spec.plan:
            raise TaskDefinitionError(
                f"{what} needs approval, for which planned subtasks cannot wait. "
                "Give approve= a function that decides."
            )
        require_pausable(spec, what)


def _needing_approval(tools: Iterable[object]) -> Iterator[str]:
    """The tools that declare it, in words. One that asks for approval only while it runs is found then."""
    for each in tools:
        match each:
            case Tool(requires_approval=True):
                yield f"the tool {each.name}"
            case ApprovalRequiredToolset():
                yield "an ApprovalRequiredToolset"
            case FunctionToolset():
                yield from _needing_approval(each.tools.values())
            case WrapperToolset():
                yield from _needing_approval([each.wrapped])
            case CombinedToolset():
                yield from _needing_approval(each.toolsets)
