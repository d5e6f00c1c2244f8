"""Refusing, before any request is paid for, a task that its model could not answer."""

from __future__ import annotations

from endturn.engine.turn.config import TurnConfig
from endturn.errors import SetupError, TaskDefinitionError
from endturn.results.context import CallContext
from endturn.tasks.spec import TaskSpec


def require_answerable(spec: TaskSpec, config: TurnConfig) -> None:
    if spec.result.has_quotes and not CallContext(spec.arguments).sources:
        raise TaskDefinitionError("its result holds a Quote, but it has no text argument to quote from.")
    gives_no_figures = config.profile.kind == "hosted" and not config.profile.has_logprobs
    if spec.result.scored_paths and spec.settings.votes == 1 and gives_no_figures:
        raise SetupError(
            f"{config.model.model_name} gives no probabilities, which a Scored result needs. "
            "Use votes=5 to get them by asking several times."
        )
