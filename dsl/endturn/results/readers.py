"""Compiles a type into a function that prepares a raw answer for pydantic.

The rule: an answer with one possible meaning is accepted, any other is refused, and none is guessed.
pydantic alone is both too strict for that ("Spam" for the label `spam`) and too lax (a date from 0).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat

from endturn.results import core_schemas
from endturn.results.core_schemas import MAPPINGS, RECORDS, Node
from endturn.results.findings import Findings, Path, Read
from endturn.results.json_text import dump_json, parse_if_quoted, parse_json
from endturn.results.label_fields import SCORED_MARK
from endturn.results.quote import QUOTE_MARK
from endturn.results.record_reader import RecordReader
from endturn.results.scalar_readers import SCALAR_READERS, read_any

_LISTS = ("list", "set", "frozenset", "deque")
MERGED_KEYS = "Two keys mean the same. Give each key once"
_ANY: Node = {"type": "any"}


def takes_raw_input(node: Node) -> bool:
    """Whether a user's validator sees the input before its type does."""
    return node["type"] in ("function-before", "function-wrap") and core_schemas.is_users_validator(node)


class ReaderCompiler:
    """Makes the readers for the parts of one core schema."""

    def __init__(self, root: Node) -> None:
        self._defined = core_schemas.definitions(root)
        self._by_reference: dict[str, Read] = {}
        self.has_rival_records = any(map(self._has_rivals, core_schemas.descendants(root, self._defined)))
        """Whether a union has a record that could take, and partly ignore, another member's answer."""

    def _has_rivals(self, node: Node) -> bool:
        return node["type"] == "union" and any(
            each["type"] in RECORDS for each in core_schemas.descendants(node, self._defined)
        )

    def compile(self, node: Node, config: Node) -> Read:
        kind = node["type"]
        config = node.get("config", config)
        inner = partial(self.compile, config=config)
        if core_schemas.mark(node, SCORED_MARK):
            return _read_scored
        if core_schemas.mark(node, QUOTE_MARK):
            return SCALAR_READERS["str"](node, {})
        if kind in SCALAR_READERS:
            return SCALAR_READERS[kind](node, config)
        if kind in RECORDS:
            return RecordReader(node, config, inner, drop_unknown=self.has_rival_records)
        if kind in _LISTS:
            return _array_reader([], inner(node.get("items_schema", _ANY)))
        if kind in MAPPINGS:
            keys = node.get("keys_schema", _ANY)
            values = inner(node.get("values_schema", _ANY))
            return _mapping_reader(inner(keys), values, is_plain=keys["type"] in ("any", "str"))
        if takes_raw_input(node):
            return _untouched(inner(node["schema"]))
        match kind:
            case "tuple":
                items = [inner(each) for each in node["items_schema"]]
                if node.get("variadic_item_index") == len(items) - 1:
                    return _array_reader(items[:-1], items[-1])
                return _array_reader(items, read_any)
            case "named-tuple":
                items = [inner(field["schema"]) for field in node["fields"]]
                by_name = RecordReader(node, config, inner, drop_unknown=False)
                return _union_reader([_array_reader(items, read_any), by_name])
            case "nullable":
                return _nullable_reader(inner(node["schema"]))
            case "union":
                return _union_reader([inner(each) for each in core_schemas.children(node)])
            case "tagged-union":
                return _tagged_reader(node, inner)
            case "json":
                return _json_reader(inner(node.get("schema") or _ANY))
            case "definition-ref":
                return self._reference(node["schema_ref"], config)
            case "lax-or-strict":
                return _without_numbers(node, inner(node["lax_schema"]))
            case "json-or-python":
                return inner(node["json_schema"])
            case "chain":
                return inner(node["steps"][0])
        return inner(node["schema"]) if "schema" in node else read_any

    def _reference(self, reference: str, config: Node) -> Read:
        readers = self._by_reference
        if reference not in readers:
            readers[reference] = lambda raw, path, findings: readers[reference](raw, path, findings)
            readers[reference] = self.compile(self._defined[reference], config)
        return readers[reference]


def _read_scored(raw: object, path: Path, findings: Findings) -> object:
    findings.scored.append(path)
    return raw


def _without_numbers(node: Node, read: Read) -> Read:
    """An IP address is asked for as a string, but its lax schema would take any number."""
    text = node["strict_schema"].get("json_schema", {}).get("schema", {})
    if node["lax_schema"]["type"] == "function-plain" and text.get("type") == "str":
        return SCALAR_READERS["url"](node, {})
    return read


def _untouched(read: Read) -> Read:
    """The user's validator gets the answer as it came. What it returns is read later (see `decoder`)."""

    def probe(raw: object, path: Path, findings: Findings) -> object:
        own = Findings(findings)
        read(raw, path, own)
        findings.misfits += own.misfits
        findings.unknown_keys += own.unknown_keys
        return raw

    return probe


def _array_reader(leading: Sequence[Read], rest: Read) -> Read:
    def read(raw: object, path: Path, findings: Findings) -> object:
        items = parse_if_quoted(raw, list)
        if not isinstance(items, list):
            return findings.misfit(raw, path)
        pairs = zip(chain(leading, repeat(rest)), items, strict=False)
        return [read_item(item, (*path, index), findings) for index, (read_item, item) in enumerate(pairs)]

    return read


def _mapping_reader(read_key: Read, read_value: Read, is_plain: bool) -> Read:
    def respelt(key: object, path: Path, findings: Findings) -> object:
        own = Findings(findings)
        meant = read_key(key, path, own)
        findings.problems += own.problems
        return meant if isinstance(meant, str) or not isinstance(key, str) else dump_json(meant)

    def read(raw: object, path: Path, findings: Findings) -> object:
        given = parse_if_quoted(raw, dict)
        if not isinstance(given, dict):
            return findings.misfit(raw, path)
        if is_plain:
            return {key: read_value(value, (*path, key), findings) for key, value in given.items()}
        entries = {
            respelt(key, (*path, str(key)), findings): read_value(value, (*path, str(key)), findings)
            for key, value in given.items()
        }
        if len(entries) < len(given):
            findings.refuse(given, path, MERGED_KEYS)
        return entries

    return read


def _nullable_reader(read_value: Read) -> Read:
    either = _union_reader([read_value, lambda raw, path, findings: None])

    def read(raw: object, path: Path, findings: Findings) -> object:
        if raw is None:
            return None
        return either(raw, path, findings) if raw == "null" else read_value(raw, path, findings)

    return read


def _union_reader(members: Sequence[Read]) -> Read:
    def read(raw: object, path: Path, findings: Findings) -> object:
        key = id(members), path, id(raw)
        if key not in findings.union_readings:
            findings.union_readings[key] = (*_best_reading(members, raw, path, findings), raw)
        value, own, _ = findings.union_readings[key]
        findings.add(own)
        return value

    return read


def _best_reading(
    members: Sequence[Read], raw: object, path: Path, outer: Findings
) -> tuple[object, Findings]:
    readings = []
    for read in members:
        own = Findings(outer)
        value = read(raw, path, own)
        outer.overruled += own.problems
        is_changed = type(value) is not type(raw) or value != raw
        rank = path in own.misfits, own.unknown_keys, len(own.misfits), len(own.problems), is_changed
        readings.append((rank, value, own))
    _, value, own = min(readings, key=lambda reading: reading[0])
    if isinstance(raw, str) and value != raw:
        labels = {each for _, each, found in readings if found.is_clean() and isinstance(each, str)}
        if len(labels) > 1:
            own.refuse(raw, path, f"Input could mean any of {sorted(labels)}")
    return value, own


def _tagged_reader(node: Node, compile: Callable[[Node], Read]) -> Read:
    by_tag = {tag: compile(choice) for tag, choice in node["choices"].items()}
    any_member = _union_reader(list(by_tag.values()))
    key = node["discriminator"]

    def read(raw: object, path: Path, findings: Findings) -> object:
        tag = raw.get(key) if isinstance(raw, dict) and isinstance(key, str) else None
        return (by_tag.get(tag, any_member) if isinstance(tag, str) else any_member)(raw, path, findings)

    return read


def _json_reader(read_content: Read) -> Read:
    """For `Json[T]`: the text of a `T`, or the `T` itself."""

    def read(raw: object, path: Path, findings: Findings) -> object:
        try:
            content = parse_json(raw) if isinstance(raw, str) else raw
        except ValueError as error:
            return findings.refuse(raw, path, f"Invalid JSON: {error}")
        return dump_json(read_content(content, path, findings))

    return read
