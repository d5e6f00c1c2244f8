"""Finding the labels in a result type."""

from __future__ import annotations

from collections.abc import Collection, Set
from enum import Enum, Flag
from typing import Any, Literal, NamedTuple, get_args, get_origin

from endturn.results.annotations import members_of, peel
from endturn.results.labels import Labels, LabelSequence

_COLLECTIONS = (list, tuple, Set, range)


class Classifier(NamedTuple):
    """The labels that a result type offers."""

    labels: Labels
    optional: bool = False
    annotated: bool = False
    """Whether `Annotated` adds constraints or validators of its own."""


class Items:
    """`Annotated` metadata: this is a list of items, to be asked for as such even if they are labels."""


def is_classifier(result_type: object) -> bool:
    """Whether a result type is a choice among labels."""
    return find_classifier(result_type) is not None


def as_classifier(result_type: object) -> Labels:
    """The `Labels` of a list, `Literal`, `Enum` or `bool`, or of a list of one of those."""
    found = find_classifier(result_type)
    if found is None:
        raise ValueError(f"{result_type!r} is not a set of labels. Use a list, a Literal or an Enum.")
    return found.labels


def is_label_collection(result_type: object) -> bool:
    """Whether labels are given as values, not as a type."""
    if isinstance(result_type, type | str | bytes):  # an Enum class has a length too
        return False
    return isinstance(result_type, Labels | Collection)


def find_classifier(result_type: object) -> Classifier | None:
    if isinstance(result_type, Labels):
        return Classifier(result_type)
    if is_label_collection(result_type):
        return Classifier(_from_shorthand(result_type))

    if any(each is Items for each in peel(result_type)[1]):
        return None
    members, annotated = members_of(result_type)
    if len(others := [member for member in members if member is not None]) == 1:
        only = others[0]
        if get_origin(only) is list and get_args(only):
            item, metadata = peel(get_args(only)[0])
            values = _label_values(members_of(item)[0])
            # A list of bools is a sequence of answers, not a selection.
            if not values or any(value is None or isinstance(value, bool) for value in values):
                return None
            labels = LabelSequence(values, many=True, allow_empty=True)
            return Classifier(labels, None in members, annotated or bool(metadata))
    values = _label_values(members)
    choices = [value for value in values or () if value is not None]
    return Classifier(Labels(choices), len(choices) < len(values or ()), annotated) if choices else None


def _from_shorthand(values: Any) -> Labels:
    if isinstance(values, list | tuple):
        if len(values) == 1 and isinstance(values[0], _COLLECTIONS):
            if any(isinstance(value, list) for value in values[0]):
                raise ValueError('Labels are nested too deeply. Write [["a", "b"]] to choose several.')
            return Labels(values[0], many=True)
        if any(isinstance(value, list) for value in values):
            raise ValueError(
                f'{values!r} is neither ["a", "b"], to choose one label, nor [["a", "b"]], to choose several.'
            )
    return Labels(values)


def _label_values(members: list[object]) -> list[Any] | None:
    """The values that a union of literals, enums and bools allows. `None` if it allows others."""
    values: list[Any] = []
    for member in members:
        if member is None:
            values.append(None)
        elif get_origin(member) is Literal:
            values += get_args(member)
        elif member is bool or (
            isinstance(member, type) and issubclass(member, Enum) and not issubclass(member, Flag)
        ):
            values += Labels(member).labels
        else:
            return None
    return list({(type(value), repr(value)): value for value in values}.values())
