"""The one thread that talks to the database for a `workers` block, whichever loops wait on it.

It runs only while there are rows, so a task that was made in the block still works after it.
"""

from __future__ import annotations

import logging
import threading
import time

from sqlalchemy.exc import InterfaceError, OperationalError

from endturn.distributed.client.default_model import DefaultModel
from endturn.distributed.client.pending import Job, PendingJobs
from endturn.distributed.client.queue import QueueClient
from endturn.distributed.postgres import Database
from endturn.distributed.worker_table import WorkerInfo
from endturn.errors import SetupError
from endturn.sync import PerProcess, ProcessLock

logger = logging.getLogger("endturn.distributed")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_SECONDS_BETWEEN_REFRESHES = 0.5
_SECONDS_TO_LINGER = 2
_SECONDS_TO_WIND_DOWN = 5
# Enough rows in the queue that no worker idles between two looks at it.
_ROWS_A_SLOT = 4
_SMALLEST_WINDOW, _LARGEST_WINDOW = 256, 20_000

_lock = ProcessLock()


class Dispatcher:
    """Hands the rows of one `workers` block to its poller, and starts a new poller when one has ended."""

    def __init__(
        self, database: Database, queue: str, wait_for_worker: float, wait_for_database: float
    ) -> None:
        self.database, self.queue = database, queue
        self.wait_for_worker, self.wait_for_database = wait_for_worker, wait_for_database
        self.window = _SMALLEST_WINDOW
        """How many rows a map keeps in the queue."""
        self.default_model = DefaultModel()
        self._pollers = PerProcess(list[_Poller])
        self.lingers = True
        """Whether an idle poller keeps its connection a while, as the block may make more calls."""
        with database.reporting(), QueueClient(database) as client:
            self.refresh_workers(client)

    def refresh_workers(self, client: QueueClient) -> list[WorkerInfo]:
        workers = client.live_workers(self.queue)
        wanted = _ROWS_A_SLOT * sum(worker.slots for worker in workers)
        self.window = min(max(wanted, _SMALLEST_WINDOW), _LARGEST_WINDOW)
        return workers

    def submit(self, job: Job) -> None:
        with _lock:
            pollers = self._pollers.get()
            if not pollers or pollers[0].is_over:
                pollers[:] = [_Poller(self)]
                pollers[0].start()
            pollers[0].arrivals.append(job)
            pollers[0].wake.set()

    def wind_down(self) -> None:
        """Let the thread withdraw what is no longer wanted, since the process may be about to end."""
        self.lingers = False
        for poller in self._pollers.get():
            poller.wake.set()
            if all(job.outcome.done() for job in (*poller.arrivals, *poller.pending.waiting())):
                poller.join(_SECONDS_TO_WIND_DOWN)


class _Poller(threading.Thread):
    """The thread that sends rows and collects outcomes, on one connection, until there are none left."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(name="endturn-dispatcher", daemon=True)
        self._dispatcher = dispatcher
        self.arrivals: list[Job] = []
        self.pending = PendingJobs(dispatcher.queue, dispatcher.default_model)
        self.wake = threading.Event()
        self.is_over = False
        self._workers: list[WorkerInfo] = []
        self._next_refresh = 0.0
        self._busy_at = self._reached_at = self._worker_seen_at = time.monotonic()
        self._pause = _SHORTEST_PAUSE
        self._warning: str | None = None

    def run(self) -> None:
        database = self._dispatcher.database
        try:
            with QueueClient(database) as client:
                while self._take_arrivals():
                    self._try_round(client)
        except Exception as error:
            with _lock:
                self.is_over = True
            for job in (*self.arrivals, *self.pending.waiting()):
                job.settle(database.unusable(error))

    def _take_arrivals(self) -> bool:
        """Take the rows that have been submitted. `False` if the thread is to end."""
        now = time.monotonic()
        with _lock:
            self.wake.clear()
            arrivals, self.arrivals = self.arrivals, []
            for job in arrivals:
                self.pending.add(job)
            if self.pending:
                self._busy_at = now
            elif not self._dispatcher.lingers or now - self._busy_at > _SECONDS_TO_LINGER:
                self.is_over = True
            return not self.is_over

    def _try_round(self, client: QueueClient) -> None:
        if not self.pending:
            self._pause = _SHORTEST_PAUSE
            self.wake.wait(_LONGEST_PAUSE)
            return
        started = time.monotonic()
        try:
            progressed = self._round(client)
        except (OperationalError, InterfaceError) as error:
            # Workers need time to come back after the database does.
            self._worker_seen_at = now = time.monotonic()
            self._next_refresh = 0
            if now - self._reached_at > self._dispatcher.wait_for_database:
                raise
            self._warn("database", "Waiting for the database: %s", self._dispatcher.database.reason(error))
            time.sleep(_LONGEST_PAUSE)
            return
        self._reached_at = time.monotonic()
        self._pause = _SHORTEST_PAUSE if progressed else min(self._pause * 1.2, _LONGEST_PAUSE)
        # Sleep as long as the round took, so that a busy database gets fewer, larger rounds.
        rest = min(max(self._reached_at - started, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        time.sleep(rest)
        self.wake.wait(max(self._pause - rest, 0))

    def _round(self, client: QueueClient) -> bool:
        """Move every row on by a step, and say whether any had ended."""
        progressed = self.pending.collect(client)
        if time.monotonic() >= self._next_refresh:
            self._workers = self._dispatcher.refresh_workers(client)
            self._next_refresh = time.monotonic() + _SECONDS_BETWEEN_REFRESHES
        self.pending.resume(client, self._workers)
        if taking := [worker for worker in self._workers if worker.slots]:
            self.pending.send(client, taking)
        if self._workers:
            self._worker_seen_at, self._warning = time.monotonic(), None
        elif waiting := self.pending.waiting():
            self._wait_for_worker(waiting)
        self.pending.tidy(client)
        return progressed

    def _wait_for_worker(self, waiting: list[Job]) -> None:
        queue, seconds = self._dispatcher.queue, self._dispatcher.wait_for_worker
        if time.monotonic() - self._worker_seen_at < seconds:
            self._warn("worker", "Waiting for a worker on the queue %r.", queue)
            return
        for job in waiting:
            job.settle(
                SetupError(
                    f"The queue {queue!r} in {self._dispatcher.database.name} had no live worker for "
                    f"{seconds:g} seconds. Start one: python -m endturn.worker --database URL "
                    f"--queue {queue} {job.function.partition(':')[0]}"
                )
            )

    def _warn(self, about: str, message: str, detail: str) -> None:
        if self._warning != about:
            self._warning = about
            logger.warning(message, detail)
