"""Refusing, before any request is paid for, a task that its model could not answer."""

from __future__ import annotations

from collections.abc import Iterable

from pydantic_ai import ApprovalRequiredToolset, CombinedToolset, FunctionToolset, Tool, WrapperToolset

from endturn.engine.turn.approval import nobody_to_approve
from endturn.engine.turn.config import TurnConfig
from endturn.errors import SetupError, TaskDefinitionError
from endturn.results.context import CallContext
from endturn.tasks.spec import TaskSpec


def require_answerable(spec: TaskSpec, config: TurnConfig) -> None:
    if spec.result.has_quotes and not CallContext(spec.arguments).sources:
        raise TaskDefinitionError("its result holds a Quote, but it has no text argument to quote from.")
    can_be_approved = spec.settings.thread or spec.settings.approve or config.actor.capabilities
    if config.needs.has_tools and not can_be_approved:
        _require_no_approval([*config.tools, *config.actor.toolsets])
    gives_no_figures = config.profile.kind == "hosted" and not config.profile.has_logprobs
    if spec.result.scored_paths and spec.settings.votes == 1 and gives_no_figures:
        raise SetupError(
            f"{config.model.model_name} gives no probabilities, which a Scored result needs. "
            "Use votes=5 to get them by asking several times."
        )


def _require_no_approval(tools: Iterable[object]) -> None:
    """A tool that asks for approval only while it runs is found then."""
    for each in tools:
        match each:
            case Tool(requires_approval=True):
                raise nobody_to_approve(f"the tool {each.name}")
            case ApprovalRequiredToolset():
                raise nobody_to_approve("an ApprovalRequiredToolset")
            case FunctionToolset():
                _require_no_approval(each.tools.values())
            case WrapperToolset():
                _require_no_approval([each.wrapped])
            case CombinedToolset():
                _require_no_approval(each.toolsets)
