"""`BatchTransport`: carrying one task's requests in batch jobs."""

from __future__ import annotations

from dataclasses import replace
from hashlib import sha256
from itertools import count
from typing import cast

from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.batch import BatchRequest, BatchResult, EncodedBatchRequest
from pydantic_ai.settings import ModelSettings

from endturn.models.batch.job import Job, JobUnreachable
from endturn.models.batch.queue import BatchQueue
from endturn.models.batch.spending import SpendingGate
from endturn.models.errors import is_transient
from endturn.models.request import Request
from endturn.models.settings import DELIVERY_SETTINGS
from endturn.models.transports.accounting import count_reply, count_request
from endturn.models.transports.base import clock_stopped, max_retries
from endturn.models.transports.prompt_cache import with_prompt_cache


class BatchTransport:
    """The innermost transport of a task under `batch_api`. It joins a stored job before it starts one."""

    def __init__(self, queue: BatchQueue, gate: SpendingGate) -> None:
        self._queue = queue
        self._gate = gate
        self.answered_keys: list[str] = []
        """Of the requests that a job has dealt with. They are forgotten once the task has ended."""

    async def send(self, request: Request) -> ModelResponse:
        with clock_stopped(request.timeout):  # a job may take a day
            try:
                if any(each.tokens is not None or each.cost is not None for each in request.budgets):
                    async with self._gate.place(request.budgets):
                        response = await self._send(request)
                else:
                    response = await self._send(request)
            except JobUnreachable as error:
                assert error.__cause__ is not None
                raise error.__cause__ from error.__cause__.__cause__
        await request.tell_whole_reply(response)
        return response

    async def _send(self, request: Request) -> ModelResponse:
        with self._queue.preparing():
            encoded = await request.model.batch_encode(_batch_request(request, "key"))
            key = self._free_key(request.model, encoded)
            self._queue.keys_in_use.add(key)
            # After the key is made, since where a cache point goes depends on the rows before.
            if (marked := with_prompt_cache(request)) is not request:
                encoded = await request.model.batch_encode(_batch_request(marked, key))
            stored = await self._queue.stored_job(request.model, key)
        try:
            response = await self._join(stored, request, key) if stored else None
            response = response or await self._submit(request, replace(encoded, custom_id=key))
        finally:
            self._queue.keys_in_use.discard(key)
        count_reply(request, response)
        return response

    def _free_key(self, model: Model, encoded: EncodedBatchRequest) -> str:
        """A request's key in any run. Equal requests at once, as votes are, each get their own."""
        digest = sha256(f"{model.base_url} {model.model_name} {encoded.body}".encode()).hexdigest()[:40]
        return next(key for number in count() if (key := f"{digest}-{number}") not in self._queue.keys_in_use)

    async def _join(self, job: Job, request: Request, key: str) -> ModelResponse | None:
        """`None` if the earlier run's job gave this request no reply, and so was not paid for it."""
        try:
            return _decode(request, await self._take(job, key))
        except ModelAPIError:
            return None

    async def _submit(self, request: Request, encoded: EncodedBatchRequest) -> ModelResponse:
        """Send the request in a new job, and in further ones if it expires or meets a passing fault."""
        retries_left = max_retries(request)
        while True:
            count_request(request)
            job = await self._queue.add(request.model, encoded)
            result = None
            try:
                result = await self._take(job, encoded.custom_id)
                return _decode(request, result)
            except ModelAPIError as error:
                has_expired = result is not None and result.status == "expired"
                if not retries_left or not (has_expired or is_transient(error)):
                    raise
            retries_left -= 1

    async def _take(self, job: Job, key: str) -> BatchResult:
        try:
            result = await job.take(key)
        except ModelAPIError:
            self.answered_keys.append(key)
            raise
        self.answered_keys.append(key)
        await self._queue.let_loop_run()
        return result


def _batch_request(request: Request, key: str) -> BatchRequest:
    # A batch has no use for a timeout, and some services refuse one.
    left_out = DELIVERY_SETTINGS - {"cache"}
    settings = {name: value for name, value in (request.settings or {}).items() if name not in left_out}
    return BatchRequest(
        custom_id=key,
        messages=list(request.messages),
        model_settings=cast(ModelSettings, settings),
        model_request_parameters=request.parameters,
    )


def _decode(request: Request, result: BatchResult) -> ModelResponse:
    response = request.model.batch_decode(result, _batch_request(request, result.custom_id))
    # Where a provider gives a call no id, pydantic-ai draws one. A rerun must build the same next request.
    for number, call in enumerate(response.tool_calls):
        if call.tool_call_id.startswith("pyd_ai_"):
            call.tool_call_id = f"call_{result.custom_id[:16]}_{number}"
    return response
