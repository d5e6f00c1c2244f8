"""The tokens of a reply with their logprobs, as servers of OpenAI's formats give them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from pydantic_ai.messages import ModelResponse, TextPart

_ROUNDING = 0.01


class Alternative(BaseModel):
    """A token that the model could have written."""

    model_config = ConfigDict(defer_build=True)

    token: str
    logprob: float = Field(le=_ROUNDING, strict=True)
    utf8: list[Annotated[int, Field(ge=0, le=255)]] | None = Field(None, alias="bytes")

    @property
    def content(self) -> bytes:
        """A token may hold part of a character, which only its bytes show."""
        return bytes(self.utf8 or self._text_as_bytes())

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)

    @property
    def continues_a_character(self) -> bool:
        return b"\x80" <= self.content < b"\xc0"

    def as_data(self) -> dict[str, JsonValue]:
        data: dict[str, JsonValue] = {"token": self.token, "logprob": max(self.logprob, -9999.0)}
        if self.content != self._text_as_bytes():
            data["bytes"] = list(self.content)
        return data

    def _text_as_bytes(self) -> bytes:
        return self.token.encode(errors="replace")


class Token(Alternative):
    """A token that the model wrote, and the likeliest ones at its place."""

    top_logprobs: list[Alternative] = []

    @property
    def is_joined(self) -> bool:
        """Whether it is several tokens with the figures of the last, as llama.cpp gives a rare character."""
        if self.continues_a_character or not self.top_logprobs:
            return False
        return self.top_logprobs[0].continues_a_character

    @property
    def alternatives(self) -> Sequence[Alternative]:
        """All that are known, this one among them."""
        if any(each.content == self.content for each in self.top_logprobs):
            return self.top_logprobs
        return [*self.top_logprobs, self]

    def as_data(self) -> dict[str, JsonValue]:
        return {**super().as_data(), "top_logprobs": [each.as_data() for each in self.top_logprobs]}


def tokens_of(response: ModelResponse) -> Sequence[Token]:
    """The reply's tokens. There are none if the server gave none, or figures that are no probabilities."""
    # Chat Completions has them on the reply, and Responses on each text.
    of_texts = [part.provider_details for part in response.parts if isinstance(part, TextPart)]
    given = [details.get("logprobs") or () for details in (response.provider_details, *of_texts) if details]
    with suppress(ValueError, TypeError):
        tokens = [Token.model_validate(entry) for entries in given for entry in entries]
        if _are_probabilities(tokens):
            return tokens
    return ()


def _are_probabilities(tokens: Sequence[Token]) -> bool:
    places = [[each.probability for each in token.alternatives] for token in tokens if not token.is_joined]
    if any(sum(place) > 1 + _ROUNDING for place in places):
        return False
    # Nothing but certainty is a placeholder, or was taken after greedy sampling.
    return any(0 < probability < 1 for place in places for probability in place)
