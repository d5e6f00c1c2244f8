"""`StandInModel`: what the engine talks to during a test."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Self

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings, merge_model_settings

from endturn.models.info import has_price, model_info
from endturn.models.output_mode import Mode, remember_refused
from endturn.models.profile import AnswerProfile, profile_of, set_profile
from endturn.models.request import Request


@dataclass
class ModelFacts:
    """All that the engine needs in order to treat a stand-in as it would treat the real model."""

    system: str
    name: str
    profile: AnswerProfile = field(default_factory=AnswerProfile)
    priced: bool = True
    refused_modes: list[Mode] = field(default_factory=list)

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.system, model.model_name, profile_of(model), has_price(model))


class StandInModel(Model):
    """A model that hands each request to a function, and needs no key, SDK or weights.

    Recording and replay both go through it, so that the two see the very same requests.
    It does not stream: a listener gets each part of the reply whole.
    """

    def __init__(
        self,
        facts: ModelFacts,
        send: Callable[[Request], Awaitable[ModelResponse]],
        address: str,
        settings: ModelSettings | None = None,
    ) -> None:
        super().__init__(settings=settings)
        self._facts = facts
        self._send = send
        self._address = address
        model_info(self).priced = facts.priced
        set_profile(self, facts.profile)
        remember_refused(self, facts.refused_modes)

    @property
    def model_name(self) -> str:
        return self._facts.name

    @property
    def system(self) -> str:
        return self._facts.system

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
        return await self._send(Request(self, messages, settings, model_request_parameters))
