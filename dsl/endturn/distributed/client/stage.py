"""The `Runner` that the engine hands tasks to inside a `workers` block."""

from __future__ import annotations

import asyncio
from collections import Counter
from hashlib import sha256
from typing import Any
from uuid import uuid4

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from endturn.distributed.client.pending import Job
from endturn.distributed.client.poller import Dispatcher
from endturn.distributed.client.queue import prefix_of
from endturn.distributed.wire.call import encode_call
from endturn.distributed.wire.codec import as_text
from endturn.distributed.wire.outcome import decode_outcome
from endturn.errors import TaskDefinitionError
from endturn.sync import ProcessLock
from endturn.tasks.outcome import Outcome
from endturn.tasks.task import Task

_lock = ProcessLock()


def _has_missing_argument(task: Task[object]) -> bool:
    try:
        if task.spec.call is not None:
            task.spec.call.require_arguments(task.spec.inputs)
    except TaskDefinitionError:
        return True
    return False


class QueueRunner:
    """Gives each task to the queue, and waits for its outcome."""

    def __init__(self, dispatcher: Dispatcher, run_id: str | None) -> None:
        self._dispatcher = dispatcher
        self._prefix = None if run_id is None else prefix_of(run_id)
        self._block = uuid4().hex
        self._occurrences = Counter[bytes]()
        self.window = dispatcher.window

    def accept(self, task: Task[object]) -> None:
        """Raise if a task cannot travel. One with a missing cell never does: it fails here, alone."""
        if not _has_missing_argument(task):
            encode_call(task)

    async def run(self, task: Task[object]) -> Outcome:
        call = encode_call(task)  # again, now that the tasks before it have ended
        trace: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(trace)
        row = as_text({"call": call, "block": self._block, "trace": trace})
        job = Job(self._key(call), call["function"], call["fingerprint"], row, self._prefix is not None)
        self._dispatcher.submit(job)
        outcome = await asyncio.wrap_future(job.outcome)  # cancelling this withdraws the row
        self.window = self._dispatcher.window
        return decode_outcome(task, outcome)

    def _key(self, call: dict[str, Any]) -> str:
        """The same for the same call in a rerun, wherever it stands among the other rows."""
        if self._prefix is None:
            return uuid4().hex
        digest = sha256(as_text([self._dispatcher.queue, call]).encode()).digest()[:16]
        with _lock:
            # Equal calls are separate questions, as they are on one machine.
            self._occurrences[digest] += 1
            return f"{self._prefix}{digest.hex()}-{self._occurrences[digest]}"
