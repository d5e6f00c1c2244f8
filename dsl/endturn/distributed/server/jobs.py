"""Running one row on a worker, through the same engine as a local map."""

from __future__ import annotations

import asyncio
import contextvars
import json
import logging
import os
import time
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from endturn.distributed.wire.call import decode_call
from endturn.distributed.wire.codec import NotSerialisable, as_text
from endturn.distributed.wire.outcome import encode_outcome, encode_refusal
from endturn.distributed.wire.registry import Registry, mismatch
from endturn.engine.context import RunState
from endturn.engine.execution import execute
from endturn.engine.stages.packing import Packer
from endturn.errors import SetupError, TaskDefinitionError, TaskFailed
from endturn.tasks.outcome import Outcome
from endturn.tasks.task import Task

logger = logging.getLogger("endturn.worker")


def default_model() -> str:
    return os.environ.get("ENDTURN_MODEL", "").strip() or "local"


class JobRunner:
    """Runs the rows that this worker takes."""

    def __init__(self, worker: str, registry: Registry, slots: int) -> None:
        self._worker, self._registry, self._slots = worker, registry, slots
        self._runs = WeakValueDictionary[str, RunState]()

    async def run(self, row: str) -> str:
        """The row's outcome. A failure is an outcome too."""
        # In an empty context, the application's code is not taken for part of a DBOS workflow.
        running = asyncio.create_task(self._outcome(json.loads(row)), context=contextvars.Context())
        return as_text(await running)

    async def _outcome(self, row: Mapping[str, Any]) -> dict[str, object]:
        name, started = row["call"]["function"], time.monotonic()
        try:
            task = self._task_of(row["call"])
        except (SetupError, TaskDefinitionError) as error:
            logger.error("%s was refused: %s", name, error)
            return encode_refusal(error, self._worker)
        if row["trace"]:
            context.attach(TraceContextTextMapPropagator().extract(row["trace"]))
        await _contained(task, self._run_of(row["block"]))

        # No argument, result or error text is logged: the caller gets those.
        failure = task.outcome and (task.outcome.raised or task.outcome.failure)
        ending = f"failed with {type(failure).__name__}" if failure else task.state
        level = logging.WARNING if failure else logging.INFO
        seconds = time.monotonic() - started
        logger.log(level, "%s %s in %.2f s, requests: %d", name, ending, seconds, task.usage.requests)
        return encode_outcome(task, self._worker) | {"default_model": _default_model_of(task)}

    def _task_of(self, call: Mapping[str, Any]) -> Task[object]:
        name, fingerprint = call["function"], call["fingerprint"]
        entry = self._registry.entries.get((name, fingerprint))
        if entry is None:
            raise SetupError(mismatch(self._worker, self._registry.fingerprints, name, fingerprint))
        try:
            return decode_call(call, entry)
        except NotSerialisable as error:
            raise entry.definition.refusal(f"it cannot run on the worker {self._worker}: {error}.") from None

    def _run_of(self, block: str) -> RunState:
        """The rows of one `workers` block are one run. Packed rows see each other, so no others join them."""
        run = self._runs.get(block)
        if run is None:
            run = RunState(slots=asyncio.Semaphore(self._slots), packer=Packer(self._slots))
            self._runs[block] = run
        return run


def _default_model_of(task: Task[object]) -> str | None:
    """The worker's default model, unless the task cannot have used it."""
    spec = task.spec
    has_body = spec.call is not None and spec.call.definition.has_body
    return default_model() if has_body or spec.settings.model is None else None


async def _contained(task: Task[object], run: RunState) -> None:
    """A body's `sys.exit()` would end a local map. Here it must not end the rows of other callers."""
    try:
        await execute(task, run)
    except BaseException as stop:
        running = asyncio.current_task()
        if running is None or running.cancelling():
            raise
        task.finish(Outcome.failed(TaskFailed(f"its body raised {type(stop).__name__} on the worker")))
