"""The rows that a caller waits for, and the moves of each from sent to settled.

Every move can be repeated, so a round that the database broke off is simply done again.
"""

from __future__ import annotations

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from endturn.distributed.client.default_model import DefaultModel, is_current
from endturn.distributed.client.queue import QueueClient
from endturn.distributed.wire.registry import mismatch
from endturn.distributed.worker_table import WorkerInfo
from endturn.errors import SetupError, TaskFailed
from endturn.tasks.state import TaskState

_UNFINISHED = ("ENQUEUED", "PENDING")
# Workers can start on these while the next are written.
_ROWS_A_TRANSACTION = 200
_BROKEN = {
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "every worker that took it died, so it is not handed out again",
    "ERROR": "a worker broke down on it. See the workers' logs",
}


@dataclass(eq=False)
class Job:
    """One row on its way through the queue."""

    key: str
    function: str
    fingerprint: str
    row: str
    """The JSON that a worker gets."""
    is_kept: bool
    """Whether it belongs to a `run_id`, and so may be there already, and stays afterwards."""
    tries: int = 0
    outcome: Future[dict[str, Any]] = field(default_factory=Future)

    @property
    def id(self) -> str:
        """DBOS never runs a finished id again, so each try of a row has its own."""
        return f"{self.key}-{self.tries}"

    def settle(self, outcome: dict[str, Any] | Exception) -> None:
        with suppress(InvalidStateError):  # the caller has stopped waiting
            if isinstance(outcome, Exception):
                self.outcome.set_exception(outcome)
            else:
                self.outcome.set_result(outcome)


class PendingJobs:
    """The jobs of one poller, sorted by what must be done next for each."""

    def __init__(self, queue: str, default_model: DefaultModel) -> None:
        self._queue = queue
        self._default_model = default_model
        self._unknown: list[Job] = []
        self._unsent: list[Job] = []
        self._queued: dict[str, Job] = {}
        self._unwanted: list[Job] = []

    def __bool__(self) -> bool:
        return bool(self._unknown or self._unsent or self._queued or self._unwanted)

    def waiting(self) -> list[Job]:
        jobs = (*self._unknown, *self._unsent, *self._queued.values())
        return [job for job in jobs if not job.outcome.done()]

    def add(self, job: Job) -> None:
        (self._unknown if job.is_kept else self._unsent).append(job)

    def resume(self, client: QueueClient, workers: list[WorkerInfo]) -> None:
        """Find what earlier runs left of each row: a result, a row under way, a failure or nothing."""
        while jobs := self._unknown:
            statuses, outcomes = _look_up(client, [job.id for job in jobs])
            self._unknown = []
            for job in jobs:
                outcome = outcomes.get(job.id)
                if job.id not in statuses:
                    self._unsent.append(job)
                elif statuses[job.id] in _UNFINISHED:
                    self._queued[job.id] = job
                elif outcome and outcome["state"] != TaskState.FAILED and is_current(outcome, workers):
                    self._settle(job, outcome)
                else:
                    job.tries += 1
                    self._unknown.append(job)

    def send(self, client: QueueClient, workers: list[WorkerInfo]) -> None:
        while self._unsent:
            batch, sending = self._unsent[:_ROWS_A_TRANSACTION], {}
            del self._unsent[:_ROWS_A_TRANSACTION]
            for job in batch:
                if reason := _misfit(job, workers):
                    job.settle(SetupError(reason))
                elif not job.outcome.done():
                    # If the write is lost, `collect` misses the row and has it sent again.
                    self._queued[job.id] = job
                    sending[job.id] = job.row
            client.enqueue(self._queue, sending)

    def collect(self, client: QueueClient) -> bool:
        """Settle the rows that have ended, and say whether any had."""
        statuses, outcomes = _look_up(client, list(self._queued))
        ended = [row_id for row_id in self._queued if statuses.get(row_id) not in _UNFINISHED]
        for row_id in ended:
            job, status = self._queued.pop(row_id), statuses.get(row_id, "")
            if row_id in outcomes or status in _BROKEN:
                self._settle(job, outcomes.get(row_id) or TaskFailed(_BROKEN[status]))
                if not job.is_kept:
                    self._unwanted.append(job)
            elif not job.outcome.done():  # lost, or withdrawn by another caller with the same run_id
                self._unknown.append(job)
        return bool(ended)

    def _settle(self, job: Job, outcome: dict[str, Any] | Exception) -> None:
        if job.is_kept and isinstance(outcome, dict):
            outcome = self._default_model.conflict(outcome) or outcome
        job.settle(outcome)

    def tidy(self, client: QueueClient) -> None:
        """Withdraw the rows that nobody waits for, and delete those that no later run can ask for."""
        self._unsent = [job for job in self._unsent if not job.outcome.done()]
        withdrawn = [row_id for row_id, job in self._queued.items() if job.outcome.done()]
        self._unwanted += [self._queued.pop(row_id) for row_id in withdrawn]
        if self._queued and not withdrawn and len(self._unwanted) < _ROWS_A_TRANSACTION:
            return  # finished rows are cheaper to delete many at a time
        # A kept row that has started is paid for, so it may finish for the next run.
        statuses = client.statuses([job.id for job in self._unwanted if job.is_kept])
        client.cancel([row_id for row_id, status in statuses.items() if status == "ENQUEUED"])
        client.delete([job.id for job in self._unwanted if not job.is_kept])
        self._unwanted = []


def _look_up(client: QueueClient, ids: list[str]) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
    statuses = client.statuses(ids)
    return statuses, client.outcomes([row_id for row_id, status in statuses.items() if status == "SUCCESS"])


def _misfit(job: Job, workers: list[WorkerInfo]) -> str | None:
    """Any worker may take any row, so every one must have the function."""
    reasons = (mismatch(each.id, each.fingerprints, job.function, job.fingerprint) for each in workers)
    return next(filter(None, reasons), None)
