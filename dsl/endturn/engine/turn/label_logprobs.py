"""The probability of each label, from the logprobs of the tokens with which a reply spells one of them."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, islice
from typing import NamedTuple

from endturn.models.logprobs import Token

Spellings = Mapping[str, Collection[bytes]]
"""The ways to write each label as JSON, by the label's key."""

RESULT_KEY = re.compile(r'"result"\s*:\s*')

_NEXT_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_VALUE_ENDS = (b"", b",", b"}", b"]")
_DECODER = json.JSONDecoder()


class Span(NamedTuple):
    """A JSON value in a reply."""

    start: int
    end: int


class TokenText:
    """A reply as its tokens spell it."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens
        self._starts = [0, *accumulate(len(token.content) for token in tokens)]
        self._content = b"".join(token.content for token in tokens)
        self._text = self._content.decode("latin-1")  # a character a byte, so that offsets agree

    def __getitem__(self, span: Span) -> bytes:
        return self._content[span.start : span.end]

    def results(self) -> Iterator[Span]:
        """The value of each key named "result", the last first, since thinking comes before the answer."""
        for key in reversed(list(RESULT_KEY.finditer(self._text))):
            with suppress(ValueError, RecursionError):
                yield self._value_at(key.end())

    def field(self, record: Span, path: str) -> Span | None:
        """The value at a path such as `.team` within a value. Of a repeated key, the last counts."""
        if not path:
            return record
        found, position = None, record.start
        while position < record.end and (key := _NEXT_KEY.match(self._text, position)):
            value = self._value_at(key.end())
            step = "." + json.loads(self[Span(*key.span(1))])
            if f"{path}.".startswith(f"{step}."):
                found = self.field(value, path.removeprefix(step))
            position = value.end
        return found

    def _value_at(self, start: int) -> Span:
        return Span(start, _DECODER.raw_decode(self._text, start)[1])

    def probabilities(self, value: Span, spellings: Spellings) -> dict[str, float]:
        """How likely each label was at this place, given that one stands there. Empty if that is unknown.

        Each token chooses among the labels that are still possible. So this works back from the token that
        leaves one label, and at each earlier token adds the labels that it ruled out.
        """
        first = bisect_right(self._starts, value.start) - 1
        choices = []
        for index, token in enumerate(islice(self._tokens, first, None), first):
            start = self._starts[index]
            choice = _Choice(token, self[Span(start, value.start)], self[Span(value.start, start)], spellings)
            spellings = choice.left_by(token.content)
            if not token.is_joined:
                choices.append(choice)
            elif len(spellings) < len(choice.spellings):  # the figures of that choice were not sent
                return {}
            if len(spellings) <= 1:
                break
        probabilities = dict.fromkeys(spellings, 1.0)
        for choice in reversed(choices):
            probabilities = choice.probabilities(later=probabilities)
        return probabilities


class _Choice(NamedTuple):
    """One token's choice among labels."""

    token: Token
    lead: bytes
    """What the token holds before the label, such as a colon."""
    written: bytes
    """The start of the label, from earlier tokens."""
    spellings: Spellings

    def left_by(self, content: bytes) -> Spellings:
        """The labels that are still possible after a token."""
        lead, text = self.lead.strip(), (self.written + content).lstrip()
        if not text.startswith(lead):
            return {}
        text = text.removeprefix(lead).lstrip()
        return {key: ways for key, ways in self.spellings.items() if any(_fits(text, way) for way in ways)}

    def probabilities(self, later: Mapping[str, float]) -> dict[str, float]:
        """`later` is how the token that was written divides among its labels."""
        weights = dict.fromkeys(self.spellings, 0.0)
        unlisted = set(weights)
        alternatives = self.token.alternatives
        for alternative in alternatives:
            if not alternative.content:  # the end of the reply
                continue
            for key, share in _shares(self.left_by(alternative.content), later).items():
                weights[key] += share * alternative.probability
                if share or key in later:
                    unlisted.discard(key)
        # Labels that the server did not list get the most that they can have, which errs toward doubt.
        listed = [alternative.probability for alternative in alternatives]
        for key in unlisted:
            weights[key] += min(*listed, max(1 - sum(listed), 0) / len(unlisted))
        total = sum(weights.values())
        return {key: weight / total for key, weight in weights.items() if total}


def _fits(text: bytes, spelling: bytes) -> bool:
    """Whether a text is the start of a label, or all of it and what follows."""
    if text.startswith(spelling):
        return text[len(spelling) :].lstrip()[:1] in _VALUE_ENDS
    return spelling.startswith(text)


def _shares(labels: Collection[str], later: Mapping[str, float]) -> dict[str, float]:
    """How a token divides among its labels: as later tokens did, or evenly if those tell nothing."""
    if total := sum(later.get(key, 0) for key in labels):
        return {key: later.get(key, 0) / total for key in labels}
    return {key: 1 / len(labels) for key in labels}
