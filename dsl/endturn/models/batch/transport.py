"""`BatchTransport`: carrying one task's requests in batch jobs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import cast

from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.batch import BatchRequest, BatchResult, EncodedBatchRequest
from pydantic_ai.settings import ModelSettings

from endturn.models.batch.job import Job, JobUnreachable, outcome_of
from endturn.models.batch.queue import BatchQueue
from endturn.models.batch.spending import SpendingGate
from endturn.models.errors import is_transient
from endturn.models.reply_size import ReplySize
from endturn.models.request import Request
from endturn.models.settings import DELIVERY_SETTINGS
from endturn.models.timeouts import clocks_stopped
from endturn.models.transports.accounting import count_reply, count_request
from endturn.models.transports.base import max_retries
from endturn.models.transports.prompt_cache import with_prompt_cache


class BatchTransport:
    """The innermost transport of a task under `batch_api`. It joins a stored job before it starts one."""

    def __init__(self, queue: BatchQueue, gate: SpendingGate) -> None:
        self._queue = queue
        self._gate = gate
        self.answered_keys: list[str] = []
        """Of the requests that a job has dealt with. They are forgotten once the task has ended."""

    async def send(self, request: Request) -> ModelResponse:
        with clocks_stopped(request.timeouts):  # a job may take a day
            try:
                async with self._gate.admission(request.budgets):
                    response = await self._fetch(request)
                    count_reply(request, response)
            except JobUnreachable as error:
                assert error.__cause__ is not None
                raise error.__cause__ from error.__cause__.__cause__
        ReplySize().add_response(response)
        await request.tell_whole_reply(response)
        return response

    async def _fetch(self, request: Request) -> ModelResponse:
        with self._queue.preparing():
            key, encoded = await self._claim_key(request)
            job = await self._queue.stored_job(request.model, key)
        try:
            if job is not None:
                with suppress(ModelAPIError):  # that job gave it no reply, and so was not paid for it
                    return _decode(request, await self._take(job, key))
            retries_left = max_retries(request)
            while True:
                count_request(request)
                creation = self._queue.add(request.model, encoded)
                del encoded  # or each waiting row would hold a copy of the instructions and examples
                job, result = await outcome_of(creation), None
                try:
                    result = await self._take(job, key)
                    return _decode(request, result)
                except ModelAPIError as error:
                    has_expired = result is not None and result.status == "expired"
                    if not retries_left or not (has_expired or is_transient(error)):
                        raise
                retries_left -= 1
                encoded = await _encode(with_prompt_cache(request), key)
        finally:
            if key not in self.answered_keys:
                self._queue.release_key(key)

    async def _claim_key(self, request: Request) -> tuple[str, EncodedBatchRequest]:
        """The request's key, which is the same in any run, and the request as the service takes it."""
        marked = with_prompt_cache(request)
        encoded = unmarked = await _encode(marked, "key")
        if marked.messages is not request.messages:  # where a cache point goes depends on the rows before
            unmarked = await _encode(marked._replace(messages=request.messages), "key")
        model = request.model
        digest = sha256(f"{model.base_url} {model.model_name} {unmarked.body}".encode()).hexdigest()
        key = self._queue.claim_key(digest[:40])
        return key, replace(encoded, custom_id=key)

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


async def _encode(request: Request, key: str) -> EncodedBatchRequest:
    return await request.model.batch_encode(_batch_request(request, key))


def _decode(request: Request, result: BatchResult) -> ModelResponse:
    response = request.model.batch_decode(result, _batch_request(request, result.custom_id))
    # Where a provider gives a call no id, pydantic-ai draws one. A rerun must build the same next request.
    for number, call in enumerate(response.tool_calls):
        if call.tool_call_id.startswith("pyd_ai_"):
            call.tool_call_id = f"call_{result.custom_id[:16]}_{number}"
    return response
