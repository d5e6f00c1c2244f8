"""The two things that the network is asked to do: score given continuations, and write under a grammar."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray
from pydantic_ai.exceptions import UserError
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from endturn.json_schemas import Schema
from endturn.local.inference.option_tree import Option, Scores, log_softmax, score_options
from endturn.local.inference.runtime import Runtime
from endturn.local.inference.session import Logits
from endturn.local.schemas import has_quotes
from endturn.local.tokenizer import Turn, merged

DEFAULT_MAX_TOKENS = 1024

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_UP_TO_A_VALUE = re.compile(rb'(?:%b|[^"])*+(?<=:)' % _STRING)
_PAST_FIRST_SCALAR = re.compile(rb'(?:%b|[^",\]}])*+[,\]}]' % _STRING)
_EMPTY_STRING = re.compile(rb'[ \[]*""')


class OutOfTokens(Exception):
    """The reply has reached `max_tokens`."""


class OutOfContext(OutOfTokens):
    """The reply has reached the end of the context window."""


class Context(NamedTuple):
    """A prompt's tokens, and the key under which its unchanging start is cached."""

    tokens: list[int]
    cache_key: Hashable

    def followed_by(self, tokens: Sequence[int]) -> Context:
        return Context([*self.tokens, *tokens], self.cache_key)


@dataclass
class _Draft:
    """A value that has been started where `null` or `[]` was allowed too, and may yet be taken back."""

    matcher: LLMatcher
    """As it was before the value."""
    empty: int
    """The token to write instead."""
    log_odds: float
    """Of a value that the grammar allows, against an empty one."""
    tokens: list[int] = field(default_factory=list)


class Decoder:
    """Serves one request, and counts its tokens."""

    def __init__(self, runtime: Runtime, settings: ModelSettings, checkpoint: Callable[[], None]) -> None:
        self.runtime = runtime
        self.chat = runtime.chat
        self.usage = RequestUsage()
        self._checkpoint = checkpoint
        limit = settings.get("max_tokens")
        self._max_tokens = DEFAULT_MAX_TOKENS if limit is None else limit
        self._temperature = settings.get("temperature") or 0.0
        if self._max_tokens < 1 or not self._temperature >= 0:
            raise UserError("`max_tokens` must be at least 1, and `temperature` at least 0.")
        seed = settings.get("seed")
        self._random = np.random.default_rng(None if seed is None else seed % 2**64)
        self._must_repeat = seed is not None and self._temperature > 0

    def context(self, fixed: Sequence[Turn], varying: Sequence[Turn], reply_start: str = "") -> Context:
        """A prompt's tokens. The `fixed` turns are the same for every call of a function."""
        return Context(self.chat.encode_turns(merged([*fixed, *varying]), reply_start), tuple(fixed))

    def read(self, context: Context) -> Context:
        """Counts the prompt as this request's input."""
        if self._must_repeat:
            # Rounding depends on how a prompt was split into passes, and sampling magnifies the difference.
            self.runtime.network.forget(context.cache_key)
        self.usage.input_tokens += len(context.tokens)
        self.usage.cache_read_tokens += self.runtime.network.remembered(*context)
        return context

    def spend(self, tokens: int) -> None:
        if self.usage.output_tokens + tokens > self._max_tokens:
            self.usage.output_tokens = self._max_tokens
            raise OutOfTokens
        self.usage.output_tokens += tokens

    def score(
        self,
        context: Context,
        options: Sequence[Option],
        prior: Scores | None = None,
        *,
        exactly: bool = False,
    ) -> Scores:
        """As `score_options`, after this prompt."""
        self.chat.require_room(len(context.tokens) + max(map(len, options)))
        if prior is None:
            prior = np.zeros(len(options))
        return score_options(options, partial(self._next_logits, context), prior, exactly=exactly)

    def pick(self, scores: Logits | Scores) -> int:
        """The index of the best score, or with a temperature one drawn at random."""
        if not self._temperature:
            return int(scores.argmax())
        tempered = (scores.astype(np.float64) - scores.max()) / self._temperature
        return int(self._random.choice(len(scores), p=np.exp(log_softmax(tempered))))

    def write_json(self, context: Context, schema: Schema, sources: Sequence[str]) -> Iterator[str]:
        """JSON that fits the schema. A quote in it is text of the sources."""
        matcher = self.runtime.grammars.for_json(schema, sources)
        return self._text_of(self._write(context, matcher, may_retract=has_quotes(schema)))

    def write_text(self, context: Context, *, may_quote: bool) -> Iterator[str]:
        matcher = self.runtime.grammars.for_text(may_quote=may_quote)
        return self._text_of(self._write(context, matcher, may_retract=False))

    def _text_of(self, steps: Iterator[list[int]]) -> Iterator[str]:
        # A token can end in the middle of a character.
        characters = codecs.getincrementaldecoder("utf-8")(errors="replace")
        for tokens in steps:
            if text := characters.decode(self._bytes_of(tokens)):
                yield text

    def _write(self, context: Context, matcher: LLMatcher, *, may_retract: bool) -> Iterator[list[int]]:
        """The tokens of each step.

        A model that meant to invent a value, and is held to the source, writes a stray piece of it. With
        `may_retract`, such a value is taken back if an empty one is allowed and turns out to be likelier.
        """
        written: list[int] = []
        draft: _Draft | None = None
        while not matcher.is_stopped():
            # Tokens that the grammar forces are read together, in the next pass that is needed.
            tokens = matcher.compute_ff_tokens()
            if not tokens:
                so_far = written + draft.tokens if draft else written
                allowed, scores = self._next_scores(context, matcher, so_far)
                tokens = [int(allowed[self.pick(scores)])]
                if may_retract and (
                    started := self._start_draft(matcher, so_far, allowed, scores, tokens[0])
                ):
                    if draft:
                        written += draft.tokens
                        yield draft.tokens
                    draft = started
                elif draft:
                    draft.log_odds += np.logaddexp.reduce(scores)
            if tokens == [self.chat.end_of_turn]:
                return
            self.spend(len(tokens))
            matcher.consume_tokens(tokens)
            if draft:
                draft.tokens += tokens
                value = self._bytes_of(draft.tokens)
                if draft.log_odds < 0 or _EMPTY_STRING.match(value):
                    matcher, tokens = draft.matcher, [draft.empty]
                    matcher.consume_tokens(tokens)
                elif _PAST_FIRST_SCALAR.match(value):
                    tokens = draft.tokens
                else:
                    continue
                draft = None
            written += tokens
            yield tokens
        self.runtime.grammars.check(matcher)

    def _next_scores(
        self, context: Context, matcher: LLMatcher, written: list[int]
    ) -> tuple[NDArray[np.intp], Scores]:
        """The tokens that the grammar allows next, and their log-probabilities among all tokens."""
        allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8))
        self.runtime.grammars.check(matcher)
        if len(allowed) == 1:
            return allowed, np.zeros(1)
        return allowed, log_softmax(self._next_logits(context, written))[allowed]

    def _start_draft(
        self, matcher: LLMatcher, written: list[int], allowed: NDArray[np.intp], scores: Scores, picked: int
    ) -> _Draft | None:
        """A draft, if `picked` starts the value of a field that could have been empty."""
        empty_tokens = self.runtime.grammars.empty_tokens
        is_empty = np.isin(allowed, empty_tokens)
        if picked in empty_tokens or not is_empty.any():
            return None
        if not _UP_TO_A_VALUE.fullmatch(self._bytes_of(written)):
            return None
        log_odds = np.logaddexp.reduce(scores[~is_empty]) - np.logaddexp.reduce(scores[is_empty])
        return _Draft(matcher.deep_copy(), int(allowed[is_empty][scores[is_empty].argmax()]), log_odds)

    def _bytes_of(self, tokens: list[int]) -> bytes:
        return self.runtime.grammars.tokenizer.decode_bytes(tokens)

    def _next_logits(self, context: Context, written: Sequence[int]) -> Logits:
        tokens = [*context.tokens, *written]
        if len(tokens) > self.chat.context_window:
            raise OutOfContext
        return self.runtime.network.next_logits(tokens, context.cache_key, self._checkpoint)
