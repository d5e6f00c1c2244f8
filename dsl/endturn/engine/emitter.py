"""Telling handlers about a task."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from endturn.actors.actor import Actor
from endturn.engine import logger
from endturn.events import Event
from endturn.options import Handler
from endturn.tasks.task import Task


@dataclass
class Emitter:
    task: Task[Any]
    actor: Actor
    handlers: tuple[Handler, ...]

    async def __call__(self, kind: type[Event], *fields: Any) -> None:
        if not self.handlers:
            return
        event = kind(self.task, self.actor, *fields)
        for handler in self.handlers:
            try:
                if inspect.isawaitable(returned := handler(event)):
                    await returned
            except Exception:
                logger.exception("A handler failed on %s. The task goes on.", kind.__name__)
