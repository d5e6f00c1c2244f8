"""Writes a Lark grammar for a schema with quotes, in which a quote can only be text of the sources.

llguidance's JSON grammars have no such constraint. So the parts of the schema that lead to a quote are
spelled out as rules here, and all the others are left to it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence

from endturn.json_schemas import Schema, as_json, branches_of, subschema
from endturn.outlines import has_quotes, is_quote

# A quote starts and ends between these: numbers such as 7:30, words, and single characters, each with its
# accents. From Thai on, scripts may have no spaces, so each character stands alone.
_CHUNK = re.compile(r"(?:[^\W\u0e00-\U0010ffff]|(?<=\d)[.,:](?=\d)|[\u0300-\u036f])+|.", re.DOTALL)


def quote_grammar(schema: Schema, sources: Sequence[str], json_rule: Callable[[Schema], str]) -> str:
    """`json_rule` gives the rule for a part that holds no quote."""
    rules = _Rules(schema, json_rule)
    start = rules.name_for(schema)
    return "\n".join([f"start: {start}", *rules.lines, *_quote_terminals(sources)])


def _quote_terminals(sources: Sequence[str]) -> list[str]:
    # The model would not copy runs of white space exactly, and a quote need not.
    texts = [" ".join(source.encode(errors="replace").decode().split()) for source in sources]
    substrings = [
        "%regex " + json.dumps({"substring_chunks": [as_json(chunk)[1:-1] for chunk in _CHUNK.findall(text)]})
        for text in dict.fromkeys(texts)
        if text
    ]
    if not substrings:
        return ["QUOTE: " + _literal('""')]
    return [
        *(f"SOURCE_{index}: {substring}" for index, substring in enumerate(substrings)),
        "SOURCE: " + " | ".join(f"SOURCE_{index}" for index in range(len(substrings))),
        "TRIMMED: SOURCE & /[^ ](?s:.*[^ ])?/",
        r'QUOTE: "\"" TRIMMED "\""',
    ]


class _Rules:
    """Collects a rule for each distinct part of a schema. A recursive part refers to its own rule."""

    def __init__(self, document: Schema, json_rule: Callable[[Schema], str]) -> None:
        self.lines: list[str] = []
        self._document = document
        self._json_rule = json_rule
        self._names: dict[str, str] = {}

    def name_for(self, schema: Schema | bool) -> str:
        whole = subschema(schema, self._document)
        key = json.dumps(whole)
        if key not in self._names:
            self._names[key] = f"value_{len(self._names)}"
            self.lines.append(f"{self._names[key]}: {self._expansion(whole, self._names[key])}")
        return self._names[key]

    def _expansion(self, schema: Schema, name: str) -> str:
        if is_quote(schema):
            return "QUOTE"
        if not has_quotes(schema):
            return self._json_rule(schema)
        if branches := branches_of(schema):
            return " | ".join(map(self.name_for, branches))
        if "properties" in schema:
            return self._record(schema, name)
        if "prefixItems" in schema:
            return '"[" ' + ' ", " '.join(map(self.name_for, schema["prefixItems"])) + ' "]"'
        if "items" in schema:
            items = _repeated(self.name_for(schema["items"]), schema.get("minItems"), schema.get("maxItems"))
            return f'"[" {items} "]"'
        key = self.name_for({"type": "string", **subschema(schema.get("propertyNames", {}), schema)})
        entry = f'{key} ": " {self.name_for(schema.get("additionalProperties", {}))}'
        return f'"{{" {_repeated(entry, schema.get("minProperties"), schema.get("maxProperties"))} "}}"'

    def _record(self, schema: Schema, name: str) -> str:
        """The fields in order. Each that is not required may be left out, so any may be the first."""
        required = schema.get("required", ())
        first = rest = '"}"'
        for index, (key, child) in reversed(list(enumerate(schema["properties"].items()))):
            field = f"{_literal(as_json(key) + ': ')} {self.name_for(child)} {rest}"
            as_first, as_later = field, f'", " {field}'
            if key not in required:
                as_first, as_later = f"{as_first} | {first}", f"{as_later} | {rest}"
            first, rest = f"{name}_first_{index}", f"{name}_rest_{index}"
            self.lines += [f"{first}: {as_first}", f"{rest}: {as_later}"]
        return f'"{{" {first}'


def _repeated(item: str, fewest: int | None, most: int | None) -> str:
    if most == 0:
        return ""
    items = item
    if most != 1:
        fewest_more = max((fewest or 0) - 1, 0)
        most_more = "" if most is None else most - 1
        items += f' (", " {item}){{{fewest_more},{most_more}}}'
    return items if fewest else f"({items})?"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
