"""`Emitter`: telling handlers about a task."""

from __future__ import annotations

import inspect
from dataclasses import dataclass

from endturn import scope
from endturn.actors.actor import Actor
from endturn.engine import logger
from endturn.engine.turn.config import inherited_settings
from endturn.events import Event
from endturn.options import Handler, Settings
from endturn.tasks.task import Task


@dataclass(slots=True)
class Emitter:
    """Makes the events of one task, and gives each to every handler in turn."""

    task: Task[object]
    actor: Actor
    handlers: tuple[Handler, ...]
    _inherited: Settings | None = None

    async def __call__(self, kind: type[Event], *fields: object) -> None:
        if not self.handlers:
            return
        event = kind(self.task, self.actor, *fields)
        # A handler that heard of the calls that it makes would never end.
        self._inherited = self._inherited or inherited_settings(self.task.spec.settings, self.actor)
        with scope.scoped(self._inherited):
            for handler in self.handlers:
                try:
                    if inspect.isawaitable(returned := handler(event)):
                        await returned
                except Exception:
                    logger.exception("A handler failed on %s. The task goes on.", kind.__name__)
