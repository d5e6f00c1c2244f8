"""Keeping credentials out of the errors that requests raise."""

from __future__ import annotations

from pydantic_ai.messages import ModelResponse

from endturn.models.request import Request
from endturn.models.secrets import ErrorMasking
from endturn.models.transports.base import WrapperTransport


class MaskingTransport(WrapperTransport):
    """Masks the key in an error before anything else can log or store it."""

    async def send(self, request: Request) -> ModelResponse:
        with ErrorMasking(request.model):
            return await self.inner.send(request)
