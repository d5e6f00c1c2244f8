"""Checking that a value which Python code made is of a type, without converting it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from pydantic import EncodedBytes, EncodedStr, TypeAdapter
from pydantic_core import SchemaValidator, core_schema

from endturn.results import core_schemas
from endturn.results.core_schemas import CLASSES, RECORDS, Node
from endturn.results.quote import holds_quotes

_CONSTRAINTS = (
    *("le", "lt", "ge", "gt", "multiple_of", "max_digits", "decimal_places"),
    *("min_length", "max_length", "pattern", "strip_whitespace", "to_lower", "to_upper", "tz_constraint"),
)


def compile_checker(adapter: TypeAdapter[object], is_validated: bool) -> SchemaValidator:
    """A validator that changes nothing but the offsets of quotes.

    For a value that `is_validated`, none of the user's validators runs again. For any other, `after`
    validators may still refuse it, but what they return is not used.
    """
    root = adapter.core_schema
    schema: Any = _Checker(root, is_validated).rewrite(root)
    return SchemaValidator(schema)


class _Checker:
    """Rewrites a core schema that reads input into one that describes its output."""

    def __init__(self, root: Node, is_validated: bool) -> None:
        self._defined = core_schemas.definitions(root)
        self._is_validated = is_validated

    def rewrite(self, node: Node) -> Node:
        return core_schemas.in_place_of(node, self._replacement(node))

    def _replacement(self, node: Node) -> Node:
        kind = node["type"]
        if kind in CLASSES:
            return self._instance(node)
        if kind == "json":
            return self.rewrite(node.get("schema") or {"type": "any"})
        if kind.startswith("function-") and not _is_ours(node):
            function = node["function"]["function"]
            if kind == "function-after" and isinstance(function, type):
                return core_schema.is_instance_schema(function)
            if isinstance(getattr(function, "__self__", None), EncodedStr | EncodedBytes):  # it decodes
                return self.rewrite(node["schema"])
            if core_schemas.is_users_validator(node):
                return self._users_validator(node, function)
        new = core_schemas.rewritten(node, self.rewrite)
        new.pop("validation_alias", None)  # a TypedDict's own keys are the names
        return new

    def _users_validator(self, node: Node, function: Callable[..., object]) -> Node:
        # A plain validator replaces the type's schema, which pydantic then keeps only for serialising.
        declared = node.get("schema") or node.get("serialization", {}).get("schema") or {"type": "any"}
        if self._is_validated:  # these held before it converted the value, and need not hold now
            declared = {key: value for key, value in declared.items() if key not in _CONSTRAINTS}
        inner: Node = self.rewrite(declared)
        owner = getattr(function, "__self__", None)
        if isinstance(owner, type) and declared["type"] not in (*CLASSES, *RECORDS):
            # A custom type that is made by a class method, from a string or the like.
            inner = core_schema.no_info_wrap_validator_function(
                lambda value, check: value if owner in type(value).__mro__ else check(value), inner
            )
        if self._is_validated or node["type"] != "function-after" or declared["type"] in CLASSES:
            return inner

        def test(value: object, *info: object) -> object:
            if type(value) is not owner:
                function(copy.copy(value), *info)
            return value

        return {**node, "schema": inner, "function": {**node["function"], "function": test}}

    def _instance(self, node: Node) -> Node:
        """A record was validated when it was made, but its quotes have yet to be found in this call."""
        instance = core_schema.is_instance_schema(node["cls"])
        quoting = {
            name: core_schema.typed_dict_field(self.rewrite(schema))
            for name, schema in _fields(node).items()
            if holds_quotes(schema, self._defined)
        }
        if not quoting:
            return instance

        def with_offsets(record: object, check: core_schema.ValidatorFunctionWrapHandler) -> object:
            given = {name: getattr(record, name) for name in quoting}
            found = check({name: value for name, value in given.items() if value is not None})
            record = copy.copy(record)
            for name, value in found.items():
                object.__setattr__(record, name, value)  # frozen classes too
            return record

        fields = core_schema.typed_dict_schema(quoting, total=False)
        return core_schema.chain_schema(
            [instance, core_schema.no_info_wrap_validator_function(with_offsets, fields)]
        )


def _is_ours(node: Node) -> bool:
    return any(key.startswith("endturn_") for key in node.get("metadata") or ())


def _fields(cls_schema: Node) -> dict[str, Node]:
    node = cls_schema["schema"]
    if cls_schema.get("root_model"):
        return {"root": node}
    while node["type"] not in RECORDS and "schema" in node:
        node = node["schema"]
    return {field.name: field.schema for field in core_schemas.fields(node, {})} if "fields" in node else {}
