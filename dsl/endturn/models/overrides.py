"""The seams through which tests take over from real models. They hold in every thread."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from endturn.tasks.task import Task

ModelChoice: TypeAlias = "str | Model | None"
Resolve: TypeAlias = "Callable[[ModelChoice], Awaitable[Model]]"

stand_in: Callable[[Task[Any]], None] | None = None
"""Sees each task once its arguments are ready. If it completes the task or raises, nothing else runs."""

resolver: Callable[[ModelChoice, Resolve], Awaitable[Model]] | None = None
"""Turns the chosen model into the one that is asked. It is given the usual way to do that."""

override: ContextVar[ModelChoice] = ContextVar("endturn_model_override", default=None)
overrides: list[str | Model] = []
"""The overrides in force anywhere, for threads that did not inherit `override`."""
