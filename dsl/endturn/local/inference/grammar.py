"""Compiles JSON schemas into matchers that say which tokens may come next."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from llguidance import LLMatcher, LLParserLimits, LLTokenizer
from pydantic_ai.exceptions import ModelRequestRejectedError

from endturn.json_schemas import DEFINITIONS, Schema, rewritten, subschema
from endturn.local.inference.quote_grammar import quote_grammar
from endturn.local.tokenizer import Chat
from endturn.outlines import has_quotes

_LOOKAROUND = re.compile(r"\(\?<?[=!]")
# pydantic writes a Decimal as a number or as a string with a pattern that starts like this.
_DECIMAL_PATTERN = "^(?!^[-+.]*$)"
_JSON_OPTIONS = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,  # what it cannot enforce, like uniqueItems, the caller validates
}


class Grammars:
    """The grammars of one tokenizer."""

    def __init__(self, chat: Chat) -> None:
        self.tokenizer = LLTokenizer(chat.definition, eos_token=chat.end_of_turn)
        self._name = chat.name
        self._compiled = lru_cache(maxsize=64)(self._compile)

    @cached_property
    def empty_values(self) -> list[int]:
        """The tokens that, after a field's name, make its value `null` or `[]`."""
        return self._tokens_matching(re.compile(rb" (null\b|\[\])"))

    @cached_property
    def list_ends(self) -> list[int]:
        """The tokens that end a string and the list that it is in."""
        return self._tokens_matching(re.compile(rb'"\]'))

    def for_json(self, schema: Schema, sources: Sequence[str]) -> LLMatcher:
        """JSON that fits the schema, in which a quote is text of the sources."""
        if has_quotes(schema):  # not kept, since the sources differ from row to row
            return self._compile(LLMatcher.grammar_from_lark(quote_grammar(schema, sources, _json_rule)))
        return self._compiled(LLMatcher.grammar_from_lark(f"start: {_json_rule(schema)}")).deep_copy()

    def for_text(self, *, may_quote: bool) -> LLMatcher:
        """Text that is not blank, and opens with a quotation mark only if it may. No special token fits."""
        first = r"\S" if may_quote else r'[^\s"]'
        return self._compiled(LLMatcher.grammar_from_regex(f"{first}(?s:.*)")).deep_copy()

    def _tokens_matching(self, start: re.Pattern[bytes]) -> list[int]:
        tokens = range(self.tokenizer.vocab_size)
        return [token for token in tokens if start.match(self.tokenizer.decode_bytes([token]))]

    def _compile(self, grammar: str) -> LLMatcher:
        matcher = LLMatcher(self.tokenizer, grammar, log_level=0, limits=LLParserLimits(verbose_errors=False))
        self.check(matcher)
        return matcher

    def check(self, matcher: LLMatcher) -> None:
        if matcher.is_error():
            reason = " ".join(matcher.get_error().split())[:300]
            raise ModelRequestRejectedError(
                self._name, f"The embedded model cannot follow this schema ({reason}): simplify the type."
            )


def _json_rule(schema: Schema) -> str:
    return "%json " + json.dumps({**_for_decoding(schema, schema), "x-guidance": _JSON_OPTIONS})


def _for_decoding(schema: Schema, document: Schema) -> Schema:
    """The schema, without what llguidance cannot compile or a small model would get lost in."""
    result = rewritten(schema, lambda child: _for_decoding(child, document))
    for key in result.keys() & DEFINITIONS:
        result[key] = {name: _for_decoding(child, document) for name, child in result[key].items()}

    if "properties" in result:
        # Left open, an object invites invented fields without end.
        result.setdefault("additionalProperties", False)
    pattern = result.get("pattern", "")
    if pattern.startswith(_DECIMAL_PATTERN):
        result["pattern"] = r"^-?[0-9]{1,30}(\.[0-9]{1,30})?$"
    elif _LOOKAROUND.search(pattern):
        del result["pattern"]
    names = subschema(result.get("propertyNames", {}), document).get("enum")
    if names and "properties" not in result:
        result["properties"] = dict.fromkeys(names, result.get("additionalProperties", True))
        result["additionalProperties"] = False
        del result["propertyNames"]
    return result
