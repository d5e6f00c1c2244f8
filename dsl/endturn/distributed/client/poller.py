"""The one thread that talks to the database for a `workers` block, whichever loops wait on it.

It runs only while there are rows, so a task that was made in the block still works after it.
"""

from __future__ import annotations

import logging
import os
import threading
import time

from sqlalchemy.exc import InterfaceError, OperationalError

from endturn.distributed.client.pending import Job, PendingJobs
from endturn.distributed.client.queue import QueueClient
from endturn.distributed.postgres import Database
from endturn.distributed.worker_table import WorkerInfo
from endturn.errors import SetupError
from endturn.sync import ProcessLock

logger = logging.getLogger("endturn.distributed")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_SECONDS_BETWEEN_ROLL_CALLS = 0.5
_SECONDS_TO_LINGER = 2
_SECONDS_TO_WIND_DOWN = 5
# Enough rows in the queue that no worker idles between two looks at it.
_ROWS_A_SLOT, _SMALLEST_WINDOW, _LARGEST_WINDOW = 4, 256, 20_000
_lock = ProcessLock()


class Dispatcher:
    def __init__(
        self, database: Database, queue: str, wait_for_worker: float, wait_for_database: float
    ) -> None:
        self.database, self.queue = database, queue
        self.wait_for_worker, self.wait_for_database = wait_for_worker, wait_for_database
        self.window = _SMALLEST_WINDOW
        self._pid = os.getpid()
        self._shift: _Shift | None = None
        self.lingers = True
        with database.reporting(), QueueClient(database) as client:
            self.roll_call(client)

    def roll_call(self, client: QueueClient) -> list[WorkerInfo]:
        workers = client.live_workers(self.queue)
        wanted = _ROWS_A_SLOT * sum(worker.slots for worker in workers)
        self.window = min(max(wanted, _SMALLEST_WINDOW), _LARGEST_WINDOW)
        return workers

    def submit(self, ticket: Job) -> None:
        with _lock:
            if self._shift is None or self._shift.is_over or self._pid != os.getpid():
                self._pid, self._shift = os.getpid(), _Shift(self)
                self._shift.start()
            self._shift.arrivals.append(ticket)
            self._shift.wake.set()

    def wind_down(self) -> None:
        """Let the thread withdraw what is no longer wanted, since the process may be about to end."""
        self.lingers = False
        if (shift := self._shift) and self._pid == os.getpid():
            shift.wake.set()
            if all(ticket.outcome.done() for ticket in (*shift.arrivals, *shift.ledger.waiting())):
                shift.join(_SECONDS_TO_WIND_DOWN)


class _Shift(threading.Thread):
    """One unbroken stretch of work, on one connection."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(name="endturn-dispatcher", daemon=True)
        self._dispatcher = dispatcher
        self.arrivals: list[Job] = []
        self.ledger = PendingJobs(dispatcher.queue)
        self.wake = threading.Event()
        self.is_over = False
        self._workers: list[WorkerInfo] = []
        self._next_roll_call = 0.0
        self._busy_at = self._reached_at = self._manned_at = time.monotonic()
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
            for ticket in (*self.arrivals, *self.ledger.waiting()):
                ticket.settle(database.unusable(error))

    def _take_arrivals(self) -> bool:
        now = time.monotonic()
        with _lock:
            self.wake.clear()
            arrivals, self.arrivals = self.arrivals, []
            for ticket in arrivals:
                self.ledger.add(ticket)
            if self.ledger:
                self._busy_at = now
            elif not self._dispatcher.lingers or now - self._busy_at > _SECONDS_TO_LINGER:
                self.is_over = True
            return not self.is_over

    def _try_round(self, client: QueueClient) -> None:
        if not self.ledger:
            self._pause = _SHORTEST_PAUSE
            self.wake.wait(_LONGEST_PAUSE)
            return
        started = time.monotonic()
        try:
            progressed = self._round(client)
        except (OperationalError, InterfaceError) as error:
            # Workers need time to come back after the database does.
            self._manned_at, self._next_roll_call = time.monotonic(), 0
            if self._manned_at - self._reached_at > self._dispatcher.wait_for_database:
                raise
            self._warn("database", "Waiting for the database: %s", self._dispatcher.database.reason(error))
            time.sleep(_LONGEST_PAUSE)
            return
        self._reached_at = time.monotonic()
        self._pause = _SHORTEST_PAUSE if progressed else min(self._pause * 1.2, _LONGEST_PAUSE)
        # Resting as long as it worked makes rounds larger under load, where they would be more frequent.
        rest = min(max(self._reached_at - started, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        time.sleep(rest)
        self.wake.wait(max(self._pause - rest, 0))

    def _round(self, client: QueueClient) -> bool:
        progressed = self.ledger.collect(client)
        self.ledger.resume(client)
        if time.monotonic() >= self._next_roll_call:
            self._workers = self._dispatcher.roll_call(client)
            self._next_roll_call = time.monotonic() + _SECONDS_BETWEEN_ROLL_CALLS
        if taking := [worker for worker in self._workers if worker.slots]:
            self.ledger.send(client, taking)
        if self._workers:
            self._manned_at, self._warning = time.monotonic(), None
        elif waiting := self.ledger.waiting():
            self._wait_for_worker(waiting)
        self.ledger.tidy(client)
        return progressed

    def _wait_for_worker(self, waiting: list[Job]) -> None:
        queue, seconds = self._dispatcher.queue, self._dispatcher.wait_for_worker
        if time.monotonic() - self._manned_at < seconds:
            self._warn("worker", "Waiting for a worker on the queue %r.", queue)
            return
        for ticket in waiting:
            ticket.settle(
                SetupError(
                    f"The queue {queue!r} in {self._dispatcher.database.name} had no live worker for "
                    f"{seconds:g} seconds. Start one: python -m endturn.worker --database URL "
                    f"--queue {queue} {ticket.function.partition(':')[0]}"
                )
            )

    def _warn(self, about: str, message: str, detail: str) -> None:
        if self._warning != about:
            self._warning = about
            logger.warning(message, detail)
