"""What the tasks of one call, map or graph share while they run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from endturn.engine.failures import dooms_every_row, may_be_an_outage
from endturn.sync import Offload, in_thread

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

    from endturn.engine.stages.packing import Packer
    from endturn.engine.turn.items import ItemFeed
    from endturn.models.rate_limit import Throttle
    from endturn.options import Handler
    from endturn.tasks.task import Task
    from endturn.threads.thread import Thread

_OUTAGE_AFTER = 20


@dataclass
class RunState:
    offload: Offload = in_thread
    handlers: tuple[Handler, ...] = ()
    """Listeners besides each task's own."""
    feed: ItemFeed | None = None
    throttle: Throttle | None = None
    packer: Packer | None = None
    history: tuple[Thread, list[ModelMessage]] | None = None
    """Set for a map, whose rows all see their thread as it stood at the start."""
    more_to_come: Callable[[], bool] = bool
    fatal_error: BaseException | None = None
    """An error that every further row would meet."""
    _outages: int = 0

    @cached_property
    def asking(self) -> WeakValueDictionary[str, asyncio.Lock]:
        """A lock for each cache key that some task is working on."""
        return WeakValueDictionary()

    def note(self, task: Task[Any]) -> None:
        cause = task._failure.__cause__ if task._failure else None
        self._outages = self._outages + 1 if cause and may_be_an_outage(cause) else 0
        if cause and not self.fatal_error and (dooms_every_row(cause) or self._outages >= _OUTAGE_AFTER):
            self.fatal_error = task._crash or task._failure
