"""Finding the fields of a record that are labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_
from typing import Any, Literal, NamedTuple

from endturn.errors import TaskDefinitionError
from endturn.results import core_schemas
from endturn.results.classifier import find_classifier
from endturn.results.core_schemas import CLASSES, RECORDS, VALIDATORS, Node

SCORED_MARK = "endturn_scored"
"""The key in the metadata of a core schema under which a `Scored` keeps its label type."""
SCORED_DATA_MARK = "endturn_scored_data"
"""The key that marks its form with figures, which a model is never shown."""

_COLLECTIONS = ("list", "set", "frozenset")


class Leaf(NamedTuple):
    """A field that is not itself a record."""

    path: str
    name: str | None
    label_annotation: object
    """`None` unless it is a label."""
    is_scored: bool


def leaves(root: Node) -> list[Leaf]:
    """The fields of a record and of the records in it, in the order of validation."""
    return list(_leaves(root, "result", None, {}, core_schemas.definitions(root)))


def _leaves(
    node: Node, path: str, name: str | None, config: Node, defined: Mapping[str, Node]
) -> Iterator[Leaf]:
    kind = node["type"]
    config = node.get("config", config)
    if annotation := _label_annotation(node, defined):
        label = annotation if find_classifier(annotation) else None
        yield Leaf(path, name, label, _holds_scored(node, defined))
    elif kind in RECORDS:
        for field in core_schemas.fields(node, config):
            yield from _leaves(field.schema, f"{path}.{field.key}", field.name, config, defined)
    elif kind in (*CLASSES, *VALIDATORS, "definitions", "default", "nullable"):
        yield from _leaves(node["schema"], path, name, config, defined)
    elif kind == "definition-ref" and not _is_recursive(node, defined):
        yield from _leaves(defined[node["schema_ref"]], path, name, config, defined)
    else:
        _refuse_scored(node, path, defined)
        # Only the outermost of recursive records is opened: the paths among n of them number n factorial.
        if kind == "definition-ref" and name is None:
            yield from _leaves(defined[node["schema_ref"]], path, name, config, defined)
        else:
            yield Leaf(path, name, None, False)


def _is_recursive(reference: Node, defined: Mapping[str, Node]) -> bool:
    ref = reference["schema_ref"]
    return any(each.get("schema_ref") == ref for each in core_schemas.descendants(defined[ref], defined))


def _holds_scored(node: Node, defined: Mapping[str, Node]) -> bool:
    return any(core_schemas.mark(each, SCORED_MARK) for each in core_schemas.descendants(node, defined))


def _refuse_scored(node: Node, path: str, defined: Mapping[str, Node]) -> None:
    if _holds_scored(node, defined):
        raise TaskDefinitionError(
            f"{path} holds a Scored inside a collection, a union or a recursive type, where no figures can "
            "be had for it. Use Scored as the whole result or as a field of a record, and map over the items."
        )


def _label_annotation(node: Node, defined: Mapping[str, Node]) -> Any:
    """The annotation of a schema that is made only of literals, enums and bools, or `None`."""
    kind = node["type"]
    if scored := core_schemas.mark(node, SCORED_MARK):
        return scored
    if kind == "bool":
        return bool
    if kind == "enum":
        return node["cls"]
    if kind == "literal":
        return Literal[tuple(node["expected"])]
    if followed := core_schemas.follow(node, defined):
        return _label_annotation(*followed)
    if kind not in (*VALIDATORS, "default", "nullable", "union", *_COLLECTIONS):
        return None
    inner = [_label_annotation(child, defined) for child in core_schemas.children(node)]
    if not inner or None in inner:
        return None
    if kind in ("union", *_COLLECTIONS) and _holds_scored(node, defined):
        return None
    annotation = reduce(or_, inner)
    if kind in _COLLECTIONS:
        return list[annotation]  # type: ignore[valid-type]
    return annotation | None if kind == "nullable" else annotation
