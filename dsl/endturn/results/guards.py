"""Checks that run inside pydantic's validation, where the readers cannot see what it will be given.

That is so behind a user's `before` validator, among the members of a union, and for keys that it converts.
Labels that pydantic would not find from their JSON form are looked up here too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial

from pydantic_core import SchemaValidator, core_schema, to_jsonable_python

from endturn.results import core_schemas
from endturn.results.core_schemas import MAPPINGS, RECORDS, TIMES, Node
from endturn.results.findings import Findings, Problem, Read, as_error
from endturn.results.json_text import Number, dump_json, number_text
from endturn.results.quote import QUOTE_MARK, holds_quotes
from endturn.results.readers import MERGED_KEYS, ReaderCompiler, takes_raw_input
from endturn.results.record_reader import extra_behaviour


def guarded_validator(root: Node, readers: ReaderCompiler) -> SchemaValidator | None:
    """A validator with the guards that a core schema needs, or `None` if it needs none.

    `current_reply` must be set while it runs.
    """
    defined = core_schemas.definitions(root)
    has_unions = any(node["type"] == "union" for node in core_schemas.descendants(root, defined))
    has_rival_quotes = has_unions and holds_quotes(root, defined)
    if has_rival_quotes:
        root = _with_quotes_by_member(root, None, defined)
    rewriter = _Rewriter(readers, has_unions)
    guarded = rewriter.rewrite(root, {})
    if not rewriter.has_guarded and not has_rival_quotes:
        return None
    # Without this keyword, pydantic-core uses each class's own validator and ignores the schema given here.
    # It is how `model_rebuild(force=True)` does the same, and there is no public spelling of it.
    return SchemaValidator(guarded, _use_prebuilt=False)


class _Rewriter:
    """Puts the guards into a core schema."""

    def __init__(self, readers: ReaderCompiler, has_unions: bool) -> None:
        self._readers = readers
        self._has_unions = has_unions
        self.has_guarded = False

    def rewrite(self, node: Node, config: Node) -> Node:
        config = node.get("config", config)
        new = core_schemas.rewritten(node, lambda child: self.rewrite(child, config))
        guarded = self._guarded(node, new, config)
        self.has_guarded |= guarded is not new
        return guarded

    def _guarded(self, node: Node, new: Node, config: Node) -> Node:
        """`new`, which is `node` with its children rewritten, under any guard that `node` needs."""
        kind = node["type"]
        if takes_raw_input(node):
            guard = _Guard(self._readers.compile(node["schema"], config))
            return {**new, "schema": core_schema.no_info_before_validator_function(guard, new["schema"])}
        if kind in MAPPINGS and _may_change(node.get("keys_schema", {"type": "any"}), config):
            return _with_distinct_keys(new)
        if kind in ("enum", "literal") and any(map(_has_no_json_twin, _labels_of(node))):
            return _from_json_forms(new)
        if kind in TIMES and self._has_unions:
            return _never_from_a_number(new)
        if kind in RECORDS and self._readers.has_rival_records and extra_behaviour(node, config) == "ignore":
            # The readers have taken out the keys that may be ignored. So when the right member of a union
            # fails a constraint, a smaller one cannot step in and drop the rest.
            return {**new, "extra_behavior": "forbid"}
        return new


def _with_quotes_by_member(node: Node, member: object, defined: Mapping[str, Node]) -> Node:
    """pydantic tries an answer as each member of a union, so each must count occurrences for itself."""
    if member is not None and core_schemas.mark(node, QUOTE_MARK):
        function = partial(node["function"]["function"], member=member)
        return {**node, "function": {**node["function"], "function": function}}
    followed = core_schemas.follow(node, defined)
    if member is not None and followed and holds_quotes(node, defined):
        target, others = followed
        return _with_quotes_by_member(_unnamed(target), member, others)
    is_union = node["type"] == "union"
    return core_schemas.rewritten(
        node, lambda child: _with_quotes_by_member(child, object() if is_union else member, defined)
    )


def _unnamed(node: Node) -> dict[str, object]:
    """A copy that references to the original will not find."""
    return {key: value for key, value in node.items() if key != "ref"}


def _labels_of(node: Node) -> list[object]:
    return list(node["members"] if node["type"] == "enum" else node["expected"])


def _has_no_json_twin(label: object) -> bool:
    if isinstance(label, Enum):
        return not isinstance(label, str | int) and type(label.value) not in (str, int)
    return isinstance(label, bytes)


def _from_json_forms(choice: Node) -> Node:
    """pydantic refuses the very form in which its schema shows a value such as a date or a tuple."""
    forms = [(to_jsonable_python(label, fallback=str), label) for label in _labels_of(choice)]

    def label_of(given: object) -> object:
        return next((label for form, label in forms if type(form) is type(given) and form == given), given)

    guarded = core_schema.no_info_before_validator_function(label_of, _unnamed(choice))
    return core_schemas.in_place_of(choice, guarded)


def _never_from_a_number(time: Node) -> Node:
    """In `datetime | str`, pydantic would give "2024" to the first member, whatever the readers chose."""
    lax = SchemaValidator({"type": time["type"]})

    def checked(value: object) -> object:
        if reason := current_reply.get().guesses(lax).get(value):
            raise ValueError(reason)
        return value

    return core_schema.no_info_after_validator_function(checked, time)


def _may_change(keys: Node, config: Node) -> bool:
    """Whether validation can turn two keys into one."""
    changes = ("strip_whitespace", "to_lower", "to_upper")
    if keys["type"] not in ("any", "str"):
        return True
    return any(keys.get(each, config.get(f"str_{each}")) for each in changes)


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
    boxed = _unnamed(mapping)
    boxed["keys_schema"] = core_schema.no_info_after_validator_function(_Key, keys)
    return core_schemas.in_place_of(mapping, core_schema.no_info_after_validator_function(unboxed, boxed))


class Reply:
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


current_reply: ContextVar[Reply] = ContextVar("current_reply")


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
        reply = current_reply.get()
        findings = Findings()
        value = self._read(reply.with_digits(given), (), findings)
        if problems := [each for each in findings.problems if reply.may_have_written(each.given)]:
            raise as_error(problems)
        return value
