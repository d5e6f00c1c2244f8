"""The embedded model, as pydantic-ai sees it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse, check_allow_model_requests
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from endturn.local.events import ReplyEvent
from endturn.local.files.source import DEFAULT_MODEL, Source
from endturn.local.inference.worker import Job
from endturn.local.prompting.request import Request
from endturn.local.stream import LocalStream

if TYPE_CHECKING:
    from endturn.local.inference.runtime import Runtime

# Without inline system prompts, pydantic-ai would send its retry feedback as if the user had written it.
_PROFILE = ModelProfile(supports_inline_system_prompts=True, default_framing_announcement="never")


class LocalModel(Model):
    """A small chat model that runs in this process. `source` is a Hugging Face name or a folder.

    Nothing is downloaded or loaded until the first request. Instances with one source share the weights,
    and each may be used from any thread or event loop.
    """

    def __init__(self, source: str = DEFAULT_MODEL, *, settings: ModelSettings | None = None) -> None:
        super().__init__(settings=settings, profile=_PROFILE)
        self._source = Source.parse(source)

    @property
    def model_name(self) -> str:
        return self._source.name

    @property
    def system(self) -> str:
        return "local"

    @property
    def base_url(self) -> str:
        """Not an address. It tells sources apart, and changes when a folder's files do."""
        return f"local://{self._source.fingerprint}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LocalModel):
            return NotImplemented
        return self.base_url == other.base_url and self.settings == other.settings

    def __hash__(self) -> int:
        return hash(self._source)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async with self._reply(messages, model_settings, model_request_parameters) as stream:
            async for _ in stream:
                pass
            return stream.get()

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        async with self._reply(messages, model_settings, model_request_parameters) as stream:
            yield stream

    @asynccontextmanager
    async def _reply(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> AsyncGenerator[LocalStream]:
        check_allow_model_requests()
        settings, parameters = self.prepare_request(settings, parameters)
        job = Job(self._source, partial(_work, Request.read(messages, settings or {}, parameters)))
        try:
            yield LocalStream(parameters, job, self.model_name, self.base_url)
        finally:
            job.cancel()


def _work(request: Request, runtime: Runtime, checkpoint: Callable[[], None]) -> Iterator[ReplyEvent]:
    # Imported on the worker's thread, with the native libraries, so that no event loop waits for them.
    from endturn.local.inference.decoder import Decoder
    from endturn.local.prompting.reply import reply

    return reply(request, Decoder(runtime, request.settings, checkpoint))
