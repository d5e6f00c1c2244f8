"""Taking the fast path, for the models and requests that have one."""

from __future__ import annotations

from pydantic_ai.messages import ModelResponse

from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.tracing import is_tracing
from endturn.models.transports.base import WrapperTransport


class CompiledTransport(WrapperTransport):
    """Hands a request to its model's `CompiledSender`. Streams and spans need pydantic-ai."""

    async def send(self, request: Request) -> ModelResponse:
        compiled = model_info(request.model).compiled
        if compiled is None or request.listener or is_tracing():
            return await self.inner.send(request)
        return await compiled.send(request, self.inner)
