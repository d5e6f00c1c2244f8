"""The model that the engine talks to during a test."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Self

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings, merge_model_settings

from endturn.models.info import Mode, has_price, model_info

Answer = Callable[
    [list[ModelMessage], ModelSettings | None, ModelRequestParameters], Awaitable[ModelResponse]
]


class Likeness(NamedTuple):
    """All that the engine needs in order to treat a double as it would treat the real model."""

    system: str
    name: str
    labels_by_name: bool = False
    mode: Mode = "tool"
    priced: bool = True

    @classmethod
    def of(cls, model: Model) -> Self:
        info = model_info(model)
        return cls(model.system, model.model_name, info.by_name, info.mode, has_price(model))


class Double(Model):
    """Recording and replay both go through this class, so that the two see the very same requests.

    It does not stream: the engine hands a listener each part of the reply whole.
    """

    def __init__(
        self, likeness: Likeness, answer: Answer, address: str, settings: ModelSettings | None = None
    ) -> None:
        super().__init__(settings=settings)
        self._likeness, self._answer, self._address = likeness, answer, address
        info = model_info(self)
        info.by_name, info.mode, info.priced = likeness.labels_by_name, likeness.mode, likeness.priced

    @property
    def model_name(self) -> str:
        return self._likeness.name

    @property
    def system(self) -> str:
        return self._likeness.system

    @property
    def base_url(self) -> str:
        """Part of the key of `cache=`. One for each test run keeps earlier results from hiding a request."""
        return self._address

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        return messages  # left to the real model, since each provider has its own way

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings = merge_model_settings(self.settings, model_settings)
        return await self._answer(messages, settings, model_request_parameters)
