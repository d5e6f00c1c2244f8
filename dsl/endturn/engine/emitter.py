"""`Emitter`: telling handlers about a task."""

from __future__ import annotations

import inspect
from dataclasses import dataclass

from endturn.actors.actor import Actor
from endturn.engine import logger
from endturn.events import Event
from endturn.options import Handler
from endturn.tasks.task import Task


@dataclass(slots=True)
class Emitter:
    """Makes the events of one task, and gives each to every handler in turn."""

    task: Task[object]
    actor: Actor
    handlers: tuple[Handler, ...]

    async def __call__(self, kind: type[Event], *fields: object) -> None:
        if not self.handlers:
            return
        event = kind(self.task, self.actor, *fields)
        for handler in self.handlers:
            try:
                if inspect.isawaitable(returned := handler(event)):
                    await returned
            except Exception:
                logger.exception("A handler failed on %s. The task goes on.", kind.__name__)
