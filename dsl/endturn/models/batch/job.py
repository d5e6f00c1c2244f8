"""`Job`: one job at a provider's batch service, from its handle to its results."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Self, TypeVar

import httpx2
from pydantic import TypeAdapter
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError
from pydantic_ai.models import Model
from pydantic_ai.models.batch import Batch, BatchResult, EncodedBatchRequest

from endturn.models.errors import causes, is_busy, is_transient
from endturn.models.info import model_info

T = TypeVar("T")

_HANDLE = TypeAdapter(Batch)
_SHORTEST_WAIT = 0.2
_LONGEST_WAIT = 120
_TRIES = 12


class JobUnreachable(Exception):
    """The service did not say how a job stands. It may be running, so its rows must not be sent again."""


class Job:
    """Polls a job until it ends, and holds each result until its row takes it."""

    def __init__(self, model: Model, batch: Batch) -> None:
        self._model = model
        self._batch = batch
        self._results: asyncio.Task[dict[str, BatchResult]] | None = None

    @classmethod
    async def create(cls, model: Model, requests: Sequence[EncodedBatchRequest]) -> Self:
        # After any other failure the job may exist, and a second try would pay for it twice.
        return cls(model, await _patiently(model, lambda: model.batch_create(requests), _made_no_job))

    @classmethod
    def from_handle(cls, model: Model, handle: str) -> Self:
        return cls(model, _HANDLE.validate_json(handle))

    @property
    def handle(self) -> str:
        """JSON with no secret in it, with which another process can wait for the job."""
        return _HANDLE.dump_json(self._batch).decode()

    @property
    def is_drained(self) -> bool:
        """Whether it has ended, and has no result left to give."""
        if self._results is None or not self._results.done():
            return False
        return bool(self._results.exception()) or not self._results.result()

    async def take(self, custom_id: str) -> BatchResult:
        """One row's result. Raises `ModelAPIError` if the job ended with no results, or is gone."""
        if self._results is None:
            self._results = asyncio.create_task(self._collect())
        results = await outcome_of(self._results)
        return results.pop(custom_id, None) or BatchResult(custom_id=custom_id, status="expired")

    async def _collect(self) -> dict[str, BatchResult]:
        model, started = self._model, time.monotonic()
        try:
            while self._batch.status != "ended":
                waited = time.monotonic() - started
                await asyncio.sleep(min(max(waited / 4, _SHORTEST_WAIT), _LONGEST_WAIT))
                self._batch = await _patiently(model, lambda: model.batch_status(self._batch), is_transient)
            results = await _patiently(model, lambda: model.batch_results(self._batch), _is_download_fault)
        except ModelAPIError as error:
            if _has_no_results(error):
                raise
            raise JobUnreachable from error
        return {result.custom_id: result for result in results}

    def stop_polling(self) -> None:
        """The job itself goes on, for a later run to join."""
        if self._results is not None:
            self._results.cancel()


async def outcome_of(shared: asyncio.Future[T]) -> T:
    """Await what many rows wait for. Cancelling one of them does not cancel it."""
    await asyncio.wait([shared])
    if error := shared.exception():
        raise error.with_traceback(None)  # or it would grow with each row
    return shared.result()


def _made_no_job(error: ModelAPIError) -> bool:
    """Whether the service turned the request away, or was never reached."""
    never_connected = httpx2.ConnectError | httpx2.ConnectTimeout
    return is_busy(error) or any(isinstance(each, never_connected) for each in causes(error))


def _has_no_results(error: ModelAPIError) -> bool:
    """Whether the job is gone, or ended with nothing to download.

    pydantic-ai gives the latter an HTTP status too. But no exchange failed, so no SDK's error caused it.
    """
    return isinstance(error, ModelHTTPError) and (error.status_code == 404 or error.__cause__ is None)


def _is_download_fault(error: ModelAPIError) -> bool:
    return is_transient(error) and not _has_no_results(error)


async def _patiently(
    model: Model, call: Callable[[], Coroutine[object, None, T]], may_retry: Callable[[ModelAPIError], bool]
) -> T:
    affinity = model_info(model).affinity
    failures = 0
    while True:
        try:
            return await (affinity.run(model, call) if affinity else call())
        except ModelAPIError as error:
            failures += 1
            if failures >= _TRIES or not may_retry(error):
                raise
            await asyncio.sleep(min(error.retry_after or _SHORTEST_WAIT * 2**failures, _LONGEST_WAIT))
