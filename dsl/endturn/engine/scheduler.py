"""`Scheduler`, which runs graphs and maps: it starts each task once, the moment that it is ready."""

from __future__ import annotations

import asyncio
import contextvars
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from endturn.engine.context import RunState
from endturn.engine.execution import admit, execute
from endturn.engine.stages.batch import require_batch_service
from endturn.engine.stages.packing import Packer, may_share
from endturn.limits import BATCH_API_ROWS
from endturn.models.batch.service import Batches
from endturn.models.collector import CollectorHeadroom
from endturn.options import Settings
from endturn.sync import in_thread
from endturn.tasks.spec import TaskSpec
from endturn.tasks.task import Task

T = TypeVar("T")

# So that a classifier's embedder gets its rows in batches. Requests are still bounded by `concurrency`.
_PREDICTIONS_A_SLOT = 8


class Scheduler:
    """Runs tasks in dependency order, in time linear in tasks and edges. It forgets each finished task."""

    def __init__(self, run: RunState, concurrency: int) -> None:
        self.run = run
        self.loop = asyncio.get_running_loop()
        self.on_finish: Callable[[Task[object]], object] | None = None
        self._concurrency = concurrency
        self._context = contextvars.copy_context()
        self._blockers: dict[Task[object], int] = {}
        self._dependents: dict[Task[object], list[Task[object]]] = {}
        self._ready: deque[Task[object]] = deque()
        self._waiting = Counter[tuple[int, ...]]()
        """How many tasks have not started, by their handlers."""
        self._running: set[asyncio.Task[None]] = set()
        self._headroom = CollectorHeadroom(concurrency)
        self._threads = asyncio.Semaphore(concurrency)
        self._batch_settings: Settings | None = None
        """The last that were found to work with `batch_api`. The rows of a map all have the same."""
        self._load = 0.0
        self._closed = False
        self._interruption: BaseException | None = None
        self._awaited: tuple[Task[object] | None, asyncio.Future[None]] | None = None
        run.slots = asyncio.Semaphore(concurrency)
        run.packer = self._packer = Packer(concurrency)
        run.batches = self._batches = Batches()
        run.more_to_come = self._more_to_come

    @property
    def stopped(self) -> bool:
        """Whether it starts no more tasks."""
        return self._closed or self.fatal_error is not None

    @property
    def fatal_error(self) -> BaseException | None:
        """What stopped a map early."""
        return self.run.early_stop.error if self.run.early_stop else None

    def _more_to_come(self, task: Task[object]) -> bool:
        return not self.stopped and self._waiting[_handler_ids(task)] > 0

    def holds(self, task: Task[object]) -> bool:
        return task in self._blockers

    async def add(self, tasks: Sequence[Task[object]]) -> None:
        """Take tasks, each after its prerequisites, as `unfinished` lists them. Or refuse them all."""
        for task in tasks:
            settings = task.spec.settings
            if settings.batch_api and settings != self._batch_settings:
                await require_batch_service(settings)
                self._batch_settings = settings
                self.run.offload = self._in_few_threads
        new = [task for task in tasks if task not in self._blockers]
        for task in new:
            admit(task)
        for task in new:
            blockers = [earlier for earlier in task.prerequisites if earlier in self._blockers]
            self._blockers[task] = len(blockers)
            self._waiting[_handler_ids(task)] += 1
            for earlier in blockers:
                self._dependents.setdefault(earlier, []).append(task)
            if not blockers:
                self._ready.append(task)
        self._start_ready()

    async def _in_few_threads(self, job: Callable[[], T], /) -> T:
        """Under `batch_api` thousands of rows run at once, but their sync bodies and validators must not."""
        async with self._threads:
            return await in_thread(job)

    def _start_ready(self) -> None:
        while self._ready and not self.stopped:
            task = self._ready[0]
            weight, capacity = self._weight_and_capacity(task.spec)
            if self._running and self._load + weight > capacity + 1e-6:
                return
            self._ready.popleft()
            self._waiting[_handler_ids(task)] -= 1
            self._load += weight
            running = asyncio.create_task(execute(task, self.run), context=self._context.copy())
            self._running.add(running)
            running.add_done_callback(partial(self._finished, task, weight))

    def _weight_and_capacity(self, spec: TaskSpec) -> tuple[float, int]:
        """How much of one place a task takes, and how many places there are."""
        settings = spec.settings
        if settings.runner:
            return self._concurrency / settings.runner.window, self._concurrency
        if settings.batch_api:
            return self._concurrency / BATCH_API_ROWS, self._concurrency
        if may_share(spec):
            # One pack more than can be sent, so that the next is full when a request ends.
            return 1 / settings.batch_size, self._concurrency + 1
        has_body = spec.call is not None and spec.call.definition.has_body
        if spec.learned.predictor and not (has_body or settings.timeout):
            return 1 / _PREDICTIONS_A_SLOT, self._concurrency
        return 1, self._concurrency

    def _finished(self, task: Task[object], weight: float, running: asyncio.Task[None]) -> None:
        self._running.discard(running)
        self._load = self._load - weight if self._running else 0.0
        if not self._closed and (running.cancelled() or running.exception()):
            # Such as SystemExit from a body. It is no failure of one task, and ends the run.
            self._interruption = asyncio.CancelledError() if running.cancelled() else running.exception()
            self._closed = True
        del self._blockers[task]
        for later in self._dependents.pop(task, ()):
            self._blockers[later] -= 1
            if not self._blockers[later]:
                self._ready.append(later)
        if self.on_finish:
            self.on_finish(task)
        self._start_ready()
        if self._awaited and (self._awaited[0] is task or self._interruption or not self._running):
            if not self._awaited[1].done():
                self._awaited[1].set_result(None)
            self._awaited = None

    async def wait(self, task: Task[object] | None = None) -> None:
        """Wait for one task, or for all. It also returns when nothing more will run."""
        if self._running and not self._interruption and (task is None or self.holds(task)):
            self._awaited = task, self.loop.create_future()
            await self._awaited[1]
        if self._interruption:
            raise self._interruption

    async def close(self) -> None:
        """Cancel what still runs. Those tasks are pending again."""
        self._headroom.release()
        self._closed = True
        for running in self._running:
            running.cancel()
        await self._packer.close()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._batches.close()


def _handler_ids(task: Task[object]) -> tuple[int, ...]:
    return tuple(map(id, task.spec.settings.handlers))  # a handler need not be hashable
