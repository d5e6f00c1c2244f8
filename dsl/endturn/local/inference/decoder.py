"""The two things that the network is asked to do: score given continuations, and write under a grammar."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray
from pydantic_ai.exceptions import UserError
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from endturn.json_schemas import Schema
from endturn.local.inference.drafts import Draft, Grounds, field_to_fill, may_close_string
from endturn.local.inference.option_tree import Option, Scores, log_softmax, score_options
from endturn.local.inference.runtime import Runtime
from endturn.local.inference.session import Logits
from endturn.local.tokenizer import Turn, merged
from endturn.outlines import has_quotes

DEFAULT_MAX_TOKENS = 1024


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


class _Step(NamedTuple):
    """The tokens that the grammar allows next, and their log-probabilities among all tokens."""

    allowed: NDArray[np.intp]
    scores: Scores

    @property
    def total(self) -> float:
        return float(np.logaddexp.reduce(self.scores))

    def split(self, tokens: Sequence[int]) -> tuple[_Step, _Step]:
        """These tokens, and the others."""
        among = np.isin(self.allowed, tokens)
        these = _Step(self.allowed[among], self.scores[among])
        others = _Step(self.allowed[~among], self.scores[~among])
        return these, others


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

    def write_json(self, context: Context, schema: Schema, grounds: Grounds) -> Iterator[str]:
        """JSON that fits the schema. A quote in it is text of the sources."""
        matcher = self.runtime.grammars.for_json(schema, grounds.sources)
        return self._text_of(self._write(context, matcher, grounds if has_quotes(schema) else None))

    def write_text(self, context: Context, *, may_quote: bool) -> Iterator[str]:
        matcher = self.runtime.grammars.for_text(may_quote=may_quote)
        return self._text_of(self._write(context, matcher, None))

    def _text_of(self, steps: Iterator[list[int]]) -> Iterator[str]:
        # A token can end in the middle of a character.
        characters = codecs.getincrementaldecoder("utf-8")(errors="replace")
        for tokens in steps:
            if text := characters.decode(self._bytes_of(tokens)):
                yield text

    def _write(self, context: Context, matcher: LLMatcher, grounds: Grounds | None) -> Iterator[list[int]]:
        """The tokens, as they become final. With `grounds`, an optional value is a draft first."""
        written: list[int] = []
        shown = 0
        draft: Draft | None = None
        while not matcher.is_stopped():
            started = None
            # Tokens that the grammar forces are read together, in the next pass that is needed.
            if not (tokens := matcher.compute_ff_tokens()):
                step = self._next_step(context, matcher, written)
                token = self._token_of(step)
                if grounds:
                    token, started = self._draft_from(step, token, matcher, written, grounds)
                if draft:
                    draft.log_odds += step.total
                tokens = [token]
            if tokens == [self.chat.end_of_turn]:
                break
            self.spend(len(tokens))
            matcher.consume_tokens(tokens)
            written += tokens

            if draft and grounds:
                before, value = self._bytes_of(written[: draft.start]), self._bytes_of(written[draft.start :])
                keep = draft.verdict(before, value, grounds)
                if keep is False:
                    matcher, started = draft.matcher, None
                    matcher.consume_token(draft.instead)
                    written[draft.start :] = [draft.instead]
                if keep is not None:
                    draft = None
            draft = started or draft
            final = draft.start if draft else len(written)
            yield written[shown:final]
            shown = final
        self.runtime.grammars.check(matcher)
        yield written[shown:]

    def _next_step(self, context: Context, matcher: LLMatcher, written: list[int]) -> _Step:
        allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8))
        self.runtime.grammars.check(matcher)
        if len(allowed) == 1:
            return _Step(allowed, np.zeros(1))
        return _Step(allowed, log_softmax(self._next_logits(context, written))[allowed])

    def _token_of(self, step: _Step) -> int:
        return int(step.allowed[self.pick(step.scores)])

    def _draft_from(
        self, step: _Step, token: int, matcher: LLMatcher, written: list[int], grounds: Grounds
    ) -> tuple[int, Draft | None]:
        """The token to write, and a draft if it starts an optional value or one more item of a list."""
        grammars, text = self.runtime.grammars, self._bytes_of(written)
        field = None
        if self._bytes_of([token]) == b'",' and may_close_string(text):
            without, _ = step.split(grammars.list_ends)
            with_value, _ = step.split([token])
        elif (field := field_to_fill(text)) is not None:
            without, with_value = step.split(grammars.empty_values)
        else:
            return token, None
        if not without.allowed.size or not with_value.allowed.size:
            return token, None
        # With this noise, keeping the likelier of the two is the same as drawing one.
        log_odds = with_value.total - without.total + self._temperature * self._random.logistic()
        field = field if field in grounds.fields else None
        draft = Draft(len(written), matcher.deep_copy(), self._token_of(without), log_odds, field)
        if draft.is_hopeless:
            return draft.instead, None
        return self._token_of(with_value), draft

    def _bytes_of(self, tokens: list[int]) -> bytes:
        return self.runtime.grammars.tokenizer.decode_bytes(tokens)

    def _next_logits(self, context: Context, written: Sequence[int]) -> Logits:
        tokens = [*context.tokens, *written]
        if len(tokens) > self.chat.context_window:
            raise OutOfContext
        return self.runtime.network.next_logits(tokens, context.cache_key, self._checkpoint)
