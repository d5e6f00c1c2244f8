"""The two things that the network is asked to do: weigh given continuations, and write under a grammar."""

from __future__ import annotations

import codecs
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray
from pydantic_ai.exceptions import UserError
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from endturn.json_schemas import Schema
from endturn.local.inference.runtime import Runtime
from endturn.local.inference.session import Logits
from endturn.local.tokenizer import Turn

Probabilities = NDArray[np.float64]

DEFAULT_MAX_TOKENS = 1024
# Options that start alike take a pass to tell apart. Once the winner is known, a group is worth that pass
# only if it is this likely, and only so many passes are spent. The rest share their group's probability.
_WORTH_A_PASS = 0.05
_EXTRA_PASSES = 4


class OutOfTokens(Exception):
    """The reply has reached `max_tokens`, or the end of the context window."""


class Context(NamedTuple):
    """A prompt's tokens, and the key under which its unchanging start is cached."""

    tokens: list[int]
    topic: Turn


class Decoder:
    """Serves one request, and counts its tokens."""

    def __init__(self, runtime: Runtime, settings: ModelSettings, checkpoint: Callable[[], None]) -> None:
        self.chat = runtime.chat
        self.usage = RequestUsage()
        self._runtime = runtime
        self._checkpoint = checkpoint
        self._given_limit = settings.get("max_tokens")
        self._max_tokens = DEFAULT_MAX_TOKENS if self._given_limit is None else self._given_limit
        self._temperature = settings.get("temperature") or 0.0
        if self._max_tokens < 1 or not self._temperature >= 0:
            raise UserError("`max_tokens` must be at least 1, and `temperature` at least 0.")
        seed = settings.get("seed")
        self._random = np.random.default_rng(None if seed is None else seed % 2**64)
        self._must_repeat = seed is not None and self._temperature > 0

    def read(self, turns: Sequence[Turn], reply_start: str = "") -> Context:
        context = Context(self.chat.encode_turns(turns, reply_start), turns[0])
        if self._must_repeat:
            # Rounding depends on how a prompt was split into passes, and sampling magnifies the difference.
            self._runtime.network.forget(context.topic)
        self.usage.input_tokens += len(context.tokens)
        self.usage.cache_read_tokens += self._runtime.network.remembered(*context)
        return context

    def start_row(self) -> None:
        """The default limit is for each row of a packed request. One that was given is for all."""
        if self._given_limit is None:
            self._max_tokens = self.usage.output_tokens + DEFAULT_MAX_TOKENS

    def spend(self, tokens: int) -> None:
        if self.usage.output_tokens + tokens > self._max_tokens:
            self.usage.output_tokens = self._max_tokens
            raise OutOfTokens
        self.usage.output_tokens += tokens

    def weigh(self, context: Context, options: Sequence[list[int]]) -> Probabilities:
        """How likely each option is to come next, given that one does. None may start with another.

        The options form a tree of tokens, which is searched likeliest first, with a pass at each fork.
        """
        self.chat.require_room(len(context.tokens) + max(map(len, options)))
        probabilities = np.zeros(len(options))
        groups = [(-1.0, 0, list(range(len(options))))]
        passes_left: int | None = None  # no limit until the winner is known
        while groups:
            negated, depth, members = heapq.heappop(groups)
            share = -negated
            first = options[members[0]]
            while depth < len(first) and all(options[m][depth] == first[depth] for m in members):
                depth += 1
            inseparable = depth == len(first)
            if inseparable and passes_left is None:
                passes_left = _EXTRA_PASSES
            if inseparable or (passes_left is not None and (passes_left == 0 or share < _WORTH_A_PASS)):
                probabilities[members] = share / len(members)
                continue
            if passes_left:
                passes_left -= 1
            branches: dict[int, list[int]] = defaultdict(list)
            for member in members:
                branches[options[member][depth]].append(member)
            logits = self._next_logits(context, first[:depth])[list(branches)]
            for branch, probability in zip(branches.values(), _softmax(logits), strict=True):
                heapq.heappush(groups, (-share * probability, depth + 1, branch))
        return probabilities

    def pick(self, probabilities: Probabilities) -> int:
        with np.errstate(divide="ignore"):
            return self._sample(np.log(probabilities))

    def write_json(self, context: Context, schema: Schema) -> Iterator[str]:
        return self._write(context, self._runtime.grammars.for_json(schema))

    def write_text(self, context: Context, *, may_quote: bool) -> Iterator[str]:
        return self._write(context, self._runtime.grammars.for_text(may_quote=may_quote))

    def _write(self, context: Context, matcher: LLMatcher) -> Iterator[str]:
        grammars = self._runtime.grammars
        # A token can end in the middle of a character.
        characters = codecs.getincrementaldecoder("utf-8")(errors="replace")
        written: list[int] = []
        while not matcher.is_stopped():
            # Tokens that the grammar forces are read together, in the next pass that is needed.
            tokens = matcher.compute_ff_tokens()
            if not tokens:
                allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8))
                grammars.check(matcher)
                if len(allowed) > 1:
                    logits = self._next_logits(context, written)
                    allowed = allowed[[self._sample(logits[allowed])]]
                tokens = allowed.tolist()
            if tokens == [self.chat.end_of_turn]:
                return
            self.spend(len(tokens))
            matcher.consume_tokens(tokens)
            written += tokens
            if text := characters.decode(grammars.tokenizer.decode_bytes(tokens)):
                yield text
        grammars.check(matcher)

    def _next_logits(self, context: Context, written: list[int]) -> Logits:
        tokens = context.tokens + written
        if len(tokens) > self.chat.context_window:
            raise OutOfTokens
        return self._runtime.network.next_logits(tokens, context.topic, self._checkpoint)

    def _sample(self, logits: Logits | Probabilities) -> int:
        if not self._temperature:
            return int(logits.argmax())
        return int(self._random.choice(len(logits), p=_softmax(logits, self._temperature)))


def _softmax(logits: Logits | Probabilities, temperature: float = 1.0) -> Probabilities:
    weights = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    probabilities: Probabilities = weights / weights.sum()
    return probabilities
