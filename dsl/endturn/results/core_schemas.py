"""Taking pydantic's core schemas apart."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

Node: TypeAlias = Mapping[str, Any]
"""A core schema, or a field in one."""

RECORDS = ("model-fields", "typed-dict", "dataclass-args")
MAPPINGS = ("dict", "frozendict", "ordered-dict", "counter")
TIMES = ("date", "datetime", "time", "timedelta")
CLASSES = ("model", "dataclass")
VALIDATORS = ("function-before", "function-after", "function-wrap")

_CHILD_KEYS = (
    *("schema", "items_schema", "keys_schema", "values_schema", "extras_schema", "choices", "fields"),
    *("steps", "lax_schema", "strict_schema", "json_schema", "python_schema", "definitions"),
)


class Field(NamedTuple):
    """A field of a record."""

    name: str
    key: str
    """How the JSON schema spells it."""
    spellings: tuple[str, ...]
    """Its name and all its aliases."""
    paths: tuple[list[str | int], ...]
    """The aliases that reach into nested data."""
    schema: Node
    required: bool


def fields(record: Node, config: Node) -> list[Field]:
    """The fields that a record reads from its input."""
    given = record["fields"]
    named = given.items() if isinstance(given, dict) else [(each["name"], each) for each in given]
    return [_field(name, field, config) for name, field in named if field.get("init", True)]


def _field(name: str, field: Node, config: Node) -> Field:
    alias = field.get("validation_alias") or []
    if isinstance(alias, str):
        alias = [[alias]]
    elif alias and not isinstance(alias[0], list):
        alias = [alias]
    plain = [path[0] for path in alias if len(path) == 1]
    key = plain[0] if plain and config.get("validate_by_alias", True) else name
    spellings = dict.fromkeys([key, *plain, name, field.get("serialization_alias") or name])
    paths = tuple(path for path in alias if len(path) > 1)
    required = field.get("required", True) and field["schema"]["type"] != "default"
    return Field(name, key, tuple(spellings), paths, field["schema"], required)


def rewritten(node: Node, rewrite: Callable[[Node], Node]) -> dict[str, Any]:
    """A copy of a schema, with `rewrite` applied to the schemas directly inside it."""

    def visit(child: object) -> object:
        if isinstance(child, list | tuple):
            return type(child)(map(visit, child))
        if not isinstance(child, dict):
            return child
        if isinstance(child.get("type"), str):
            return rewrite(child)
        return {key: visit(each) for key, each in child.items()}

    return {key: visit(value) if key in _CHILD_KEYS else value for key, value in node.items()}


def children(node: Node) -> list[Node]:
    """The schemas directly inside a schema."""
    found: list[Node] = []

    def note(child: Node) -> Node:
        found.append(child)
        return child

    rewritten(node, note)
    return found


def definitions(root: Node) -> dict[str, Node]:
    """The schemas that a `definition-ref` may name."""
    return {each["ref"]: each for each in root.get("definitions", ())}


def follow(node: Node, defined: Mapping[str, Node]) -> tuple[Node, dict[str, Node]] | None:
    """What a `definition-ref` names, and the other definitions, so that a recursive walk ends."""
    if node.get("schema_ref") not in defined:
        return None
    others = dict(defined)
    return others.pop(node["schema_ref"]), others


def descendants(node: Node, defined: Mapping[str, Node]) -> Iterator[Node]:
    """A schema and every schema that it leads to, once each."""
    seen: set[int] = set()
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            waiting += children(node)
            if node.get("schema_ref") in defined:
                waiting.append(defined[node["schema_ref"]])


def mark(node: Node, key: str) -> Any:
    """What a schema's metadata holds under a key, or `None`."""
    return (node.get("metadata") or {}).get(key)


def is_users_validator(node: Node) -> bool:
    """Whether a schema calls a function from outside pydantic, which checks some constraints that way."""
    if not node["type"].startswith("function-"):
        return False
    function = node["function"]["function"]
    while isinstance(function, partial):
        function = function.func
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return package != "pydantic" and not isinstance(function, type)


def in_place_of(node: Node, replacement: Node) -> dict[str, Any]:
    """A replacement for a schema that references to the old one will find."""
    new = dict(replacement)
    if "ref" in node:
        new["ref"] = node["ref"]
    return new
