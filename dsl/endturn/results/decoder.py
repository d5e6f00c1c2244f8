"""From a raw answer to a value: our readers first, and then pydantic's validation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, SchemaValidator, core_schema, to_json

from endturn.results import core_schemas
from endturn.results.context import CallContext
from endturn.results.core_schemas import MAPPINGS, RECORDS, TIMES, Node
from endturn.results.findings import Findings, Problem, Read, as_error
from endturn.results.json_text import Number, dump_json, number_text
from endturn.results.quote import QUOTE_MARK, holds_quotes
from endturn.results.readers import MERGED_KEYS, ReaderCompiler, takes_raw_input
from endturn.results.record_reader import extra_behaviour


class Decoder:
    """Validates raw answers against one type. Each of the user's validators runs once."""

    def __init__(self, adapter: TypeAdapter[object]) -> None:
        root: Node = adapter.core_schema
        defined = core_schemas.definitions(root)
        self._compiler = ReaderCompiler(root)
        self._read = self._compiler.compile(root, {})
        self._validate_json = adapter.validator.validate_json
        nodes = core_schemas.descendants(root, defined)
        self._has_unions = any(node["type"] == "union" for node in nodes)
        self._needs_guards = self._has_unions and holds_quotes(root, defined)
        if self._needs_guards:
            root = _with_quotes_by_member(root, None, defined)
        guarded = self._guarded(root, {})
        if self._needs_guards:
            # Otherwise pydantic would use each class's own validator, and not the schema given here.
            validator = SchemaValidator(guarded, _use_prebuilt=False)
            self._validate_json = validator.validate_json

    def read(self, raw: object) -> tuple[object, Findings]:
        """A raw answer as the schema spells it, and what is wrong with it. No validator runs."""
        findings = Findings()
        try:
            return self._read(raw, (), findings), findings
        except RecursionError:
            raise ValueError("The result is nested too deeply.") from None

    def decode(self, raw: object, context: CallContext | None) -> Any:
        prepared, findings = self.read(raw)
        if findings.problems:
            raise as_error(findings.problems)
        try:
            text = to_json(prepared)
        except PydanticSerializationError as error:
            raise ValueError(f"The result is not valid JSON: {error}") from None
        token = _reply.set(_Reply(prepared, findings.overruled))
        try:
            return self._validate_json(text, context=context)
        finally:
            _reply.reset(token)

    def _guarded(self, node: Node, config: Node) -> Node:
        """A schema that also holds to the rule where the readers cannot see what pydantic will get."""
        config = node.get("config", config)
        new = core_schemas.rewritten(node, lambda child: self._guarded(child, config))
        if takes_raw_input(node):
            guard = _Guard(self._compiler.compile(node["schema"], config))
            new["schema"] = core_schema.no_info_before_validator_function(guard, new["schema"])
            self._needs_guards = True
        if node["type"] in MAPPINGS and _may_change(node.get("keys_schema", {"type": "any"}), config):
            self._needs_guards = True
            return _with_distinct_keys(new)
        if node["type"] in TIMES and self._has_unions:
            self._needs_guards = True
            return _never_from_a_number(new)
        ignores_extras = node["type"] in RECORDS and extra_behaviour(node, config) == "ignore"
        if ignores_extras and self._compiler.has_rival_records:
            # The readers have taken out the keys that may be ignored. So when the right member of a union
            # fails a constraint, a smaller one cannot step in and drop the rest.
            new["extra_behavior"] = "forbid"
            self._needs_guards = True
        return new


def _with_quotes_by_member(node: Node, member: object, defined: Mapping[str, Node]) -> Node:
    """pydantic tries an answer as each member of a union, so each must count occurrences for itself."""
    if member is not None and core_schemas.mark(node, QUOTE_MARK):
        function = partial(node["function"]["function"], member=member)
        return {**node, "function": {**node["function"], "function": function}}
    if member is not None and node.get("schema_ref") in defined and holds_quotes(node, defined):
        others = dict(defined)
        target = {key: value for key, value in others.pop(node["schema_ref"]).items() if key != "ref"}
        return _with_quotes_by_member(target, member, others)
    is_union = node["type"] == "union"
    return core_schemas.rewritten(
        node, lambda child: _with_quotes_by_member(child, object() if is_union else member, defined)
    )


def _never_from_a_number(time: Node) -> Node:
    """In `datetime | str`, pydantic would give "2024" to the first member, whatever the readers chose."""
    lax = SchemaValidator({"type": time["type"]})

    def checked(value: object) -> object:
        if reason := _reply.get().guesses(lax).get(value):
            raise ValueError(reason)
        return value

    return core_schema.no_info_after_validator_function(checked, time)


def _may_change(keys: Node, config: Node) -> bool:
    """Whether validation can turn two keys into one."""
    changes = ("strip_whitespace", "to_lower", "to_upper")
    return keys["type"] not in ("any", "str") or any(
        keys.get(each, config.get(f"str_{each}")) for each in changes
    )


class _Key:
    """A validated key that equals no other, so that no entry is lost before the keys are counted."""

    def __init__(self, value: object) -> None:
        self.value = value


def _with_distinct_keys(mapping: Node) -> Node:
    def unboxed(entries: Mapping[_Key, object]) -> object:
        distinct = {key.value: value for key, value in entries.items()}
        if len(distinct) < len(entries):
            raise ValueError(MERGED_KEYS)
        make: Callable[..., object] = type(entries)
        return make(distinct)

    keys = mapping["keys_schema"]
    if keys["type"] == "literal" and not any(isinstance(label, str | Enum) for label in keys["expected"]):
        # pydantic would not find the label 1 in the key "1"
        by_text = {dump_json(label): label for label in keys["expected"]}
        keys = core_schema.no_info_before_validator_function(lambda key: by_text.get(key, key), keys)
    boxed = {key: value for key, value in mapping.items() if key != "ref"}
    boxed["keys_schema"] = core_schema.no_info_after_validator_function(_Key, keys)
    return core_schemas.in_place_of(mapping, core_schema.no_info_after_validator_function(unboxed, boxed))


class _Reply:
    """The scalars of a raw answer, for telling what the model wrote from what a validator made of it."""

    def __init__(self, raw: object, overruled: list[Problem]) -> None:
        self._raw = raw
        self._overruled = overruled
        self._guesses: dict[SchemaValidator, dict[object, str]] = {}

    def guesses(self, validator: SchemaValidator) -> dict[object, str]:
        """What a validator would make of the values that a member of a union may not take, and why not."""
        if validator not in self._guesses:
            found = self._guesses[validator] = {}
            for problem in self._overruled:
                with suppress(ValueError):
                    found[validator.validate_python(problem.given)] = problem.reason
        return self._guesses[validator]

    @cached_property
    def _scalars(self) -> dict[tuple[bool, object], list[object]]:
        found: dict[tuple[bool, object], list[object]] = {}
        for scalar in _scalars_in(self._raw):
            found.setdefault(_identity(scalar), []).append(scalar)
        return found

    def may_have_written(self, value: object) -> bool:
        return not isinstance(value, str | int | float) or _identity(value) in self._scalars

    def with_digits(self, value: object) -> object:
        """Data in which each float that the model wrote is spelt as it was written."""
        if type(value) is list:
            return [self.with_digits(item) for item in value]
        if type(value) is dict:
            return {key: self.with_digits(item) for key, item in value.items()}
        if type(value) is not float:
            return value
        written = [each for each in self._scalars.get(_identity(value), ()) if isinstance(each, float)]
        if any(isinstance(each, Number) for each in written):
            if len({Decimal(number_text(each)) for each in written}) > 1:
                raise ValueError("Give numbers with this many digits as strings")
            return written[0]
        return value


_reply: ContextVar[_Reply] = ContextVar("reply")


def _identity(scalar: object) -> tuple[bool, object]:
    return isinstance(scalar, bool), scalar.strip() if isinstance(scalar, str) else scalar


def _scalars_in(raw: object) -> Iterator[object]:
    if isinstance(raw, dict):
        yield from raw
        raw = list(raw.values())
    if isinstance(raw, list | tuple):
        for item in raw:
            yield from _scalars_in(item)
    elif isinstance(raw, str | int | float):
        yield raw


class _Guard:
    """Reads what a user's `before` or `wrap` validator hands on. A value of its own making is trusted."""

    def __init__(self, read: Read) -> None:
        self._read = read

    def __call__(self, given: object) -> object:
        reply = _reply.get()
        findings = Findings()
        value = self._read(reply.with_digits(given), (), findings)
        if problems := [each for each in findings.problems if reply.may_have_written(each.given)]:
            raise as_error(problems)
        return value
