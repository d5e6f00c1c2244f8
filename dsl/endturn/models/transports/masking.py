"""Keeping credentials out of the errors that requests raise."""

from __future__ import annotations

import sys

from pydantic_ai.messages import ModelResponse

from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.secrets import mask_error
from endturn.models.transports.base import WrapperTransport


class MaskingTransport(WrapperTransport):
    """Masks the key in an error before anything else can log or store it."""

    async def send(self, request: Request) -> ModelResponse:
        earlier = sys.exception()
        try:
            return await self.inner.send(request)
        except Exception as error:
            if model_info(request.model).is_remote:
                mask_error(error, request.model, earlier)
            raise
