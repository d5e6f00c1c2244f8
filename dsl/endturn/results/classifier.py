"""Finding the labels in a result type."""

from __future__ import annotations

from collections.abc import Collection, Set
from enum import Enum, Flag
from typing import Any, Literal, NamedTuple, get_args, get_origin

from endturn.results.annotations import is_annotated, peel, union_members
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
    """The labels of a result type, or `None` if it is no choice among labels."""
    if isinstance(result_type, Labels):
        return Classifier(result_type)
    if is_label_collection(result_type):
        return Classifier(_from_shorthand(result_type))

    _, metadata = peel(result_type)
    if any(each is Items for each in metadata):
        return None
    members = union_members(result_type)
    annotated = is_annotated(result_type)
    match [member for member in members if member is not None]:
        case [only] if get_origin(only) is list and get_args(only):
            return _sequence_of(get_args(only)[0], None in members, annotated)
    values = _label_values(members)
    choices = [value for value in values if value is not None]
    if not choices:
        return None
    return Classifier(Labels(choices), optional=len(choices) < len(values), annotated=annotated)


def _sequence_of(item: object, optional: bool, annotated: bool) -> Classifier | None:
    values = _label_values(union_members(item))
    # A list of bools is a sequence of answers, not a selection.
    if not values or any(value is None or isinstance(value, bool) for value in values):
        return None
    labels = LabelSequence(values, many=True, allow_empty=True)
    return Classifier(labels, optional, annotated or is_annotated(item))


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


def _label_values(members: list[Any]) -> list[object]:
    """The values that a union of literals, enums and bools allows. Empty if it allows others."""
    values: list[object] = []
    for member in members:
        if member is None:
            values.append(None)
        elif get_origin(member) is Literal:
            values += get_args(member)
        elif member is bool or _is_plain_enum(member):
            values += Labels(member).labels
        else:
            return []
    return list({(type(value), repr(value)): value for value in values}.values())


def _is_plain_enum(member: object) -> bool:
    """Not a `Flag`, whose members combine."""
    return isinstance(member, type) and issubclass(member, Enum) and not issubclass(member, Flag)
