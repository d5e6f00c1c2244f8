"""A closed set of choices, and the names by which a model knows them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from enum import Enum
from numbers import Number
from typing import Any, Generic, Literal, Protocol, TypeAlias, get_args, get_origin, overload

from typing_extensions import TypeForm, TypeVar

from endturn.missing import is_missing

L = TypeVar("L")
R_co = TypeVar("R_co", covariant=True, default=Any)

Name: TypeAlias = str | int | float | bool | None

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LOOKS_LIKE_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)\s*")


class Labels(Generic[R_co]):
    """The choices of a classifier: a list, tuple or set, a `Literal`, an `Enum`, or a dict.

    A dict maps each label to a description of when to pick it. Labels may be any objects, and they
    come back by identity. With `many`, the result is a list of them.
    """

    is_selection = True
    """Whether a list of these labels may hold each only once."""

    # mypy reads no `TypeForm` inside a union, so it has rows of its own.
    @overload
    def __init__(
        self: Labels[L], values: Iterable[L], many: Literal[False] = False, *, allow_empty: bool = False
    ) -> None: ...
    @overload
    def __init__(
        self: Labels[list[L]], values: Iterable[L], many: Literal[True], *, allow_empty: bool = False
    ) -> None: ...
    @overload
    def __init__(
        self: Labels[L | list[L]], values: Iterable[L], many: bool, *, allow_empty: bool = False
    ) -> None: ...
    @overload
    def __init__(
        self: Labels[L], values: TypeForm[L], many: Literal[False] = False, *, allow_empty: bool = False
    ) -> None: ...
    @overload
    def __init__(
        self: Labels[list[L]], values: TypeForm[L], many: Literal[True], *, allow_empty: bool = False
    ) -> None: ...
    @overload
    def __init__(
        self: Labels[L | list[L]], values: TypeForm[L], many: bool, *, allow_empty: bool = False
    ) -> None: ...
    def __init__(self, values: Any, many: bool = False, *, allow_empty: bool = False) -> None:
        self.labels: tuple[Any, ...] = _listed(values)
        self.many = many
        self.allow_empty = allow_empty
        self.descriptions: tuple[str | None, ...] = (
            tuple(values.values()) if isinstance(values, Mapping) else (None,) * len(self.labels)
        )
        self.names = _distinct_names(self.labels)

    def __repr__(self) -> str:
        return f"Labels({list(self.labels)!r}{', many=True' if self.many else ''})"

    def get_type(self) -> Any:
        """`int`, or `list[int]` with `many`: the type that `validate` takes."""
        return list[int] if self.many else int

    def get_indexed_labels(self) -> dict[int, str]:
        """Each index with the name of its label."""
        return {index: name_as_text(name) for index, name in enumerate(self.names)}

    def validate(self, answer: object) -> R_co:
        """The label at an index, or with `many` the labels at a list of them."""
        if not self.many:
            chosen: Any = self._at(answer)
        elif not isinstance(answer, list | tuple):
            raise ValueError(f"Expected a list of indices, got {answer!r}.")
        elif not answer and not self.allow_empty:
            raise ValueError("Choose at least one label.")
        else:
            chosen = [self._at(index) for index in answer]
            if self.is_selection and len(set(answer)) < len(answer):
                raise ValueError("Choose each label at most once.")
        result: R_co = chosen
        return result

    def _at(self, index: object) -> Any:
        if type(index) is not int or not 0 <= index < len(self.labels):
            raise ValueError(f"Expected an index from 0 to {len(self.labels) - 1}, got {index!r}.")
        return self.labels[index]

    def indices_would_mislead(self) -> bool:
        """Whether an answer of 3 could be taken for the label 3."""
        return any(
            isinstance(label, Number) or (isinstance(name, str) and _LOOKS_LIKE_NUMBER.fullmatch(name))
            for label, name in zip(self.labels, self.names, strict=True)
        )


class LabelSequence(Labels[Any]):
    """The labels of `list[Literal[...]]`, which may repeat, as one verdict for each item does."""

    is_selection = False


class _Column(Protocol[R_co]):
    """A data frame's column or an array. Not all fit `Collection`, whose `in` must give a plain bool."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[R_co]: ...


# The ways to give labels as values, for the overload tables of `Task` and the one-liners.
OneLabel: TypeAlias = Labels[L] | Sequence[L] | Set[L] | Mapping[L, str | None] | _Column[L]
ManyLabels: TypeAlias = Labels[list[L]] | Sequence[list[L]] | tuple[tuple[L, ...] | Set[L]]


def name_as_text(name: Name) -> str:
    return name if isinstance(name, str) else json.dumps(name)


def telling_value(member: Enum) -> str | None:
    """A member's value in brackets, if it says more than its name."""
    # The numbers that auto() gives mean nothing, and would read as indices.
    counted = type(member.value) is int and 0 <= member.value <= len(type(member))
    if str(member.value).lower() == member.name.lower() or (counted and not isinstance(member, int)):
        return None
    return f"({member.value})"


def _listed(values: Any) -> tuple[Any, ...]:
    if get_origin(values) is Literal:
        values = get_args(values)
    elif values is bool:
        values = (True, False)
    elif isinstance(values, type) and issubclass(values, Enum):
        if not len(values):
            raise ValueError(f"The enum {values.__name__} has no members, so there is nothing to choose.")
    elif isinstance(values, str | bytes | type) or not isinstance(values, Iterable):
        raise ValueError(f"Labels come as a list, dict, Literal or Enum, not as {values!r}.")
    elif isinstance(values, set | frozenset):
        # A set's own order changes from process to process.
        values = sorted(values, key=lambda label: repr(_name_of(label)))
    elif hasattr(values, "dtype") or hasattr(values, "to_pylist"):
        values = _distinct_cells(values)
    labels = tuple(values)
    if not labels:
        raise ValueError("There are no labels to choose from. Give at least one.")
    seen: set[object] = set()
    for label in labels:
        identity = _identity(label)
        if identity in seen:
            raise ValueError(f"The label {label!r} is given twice. Give each label once.")
        seen.add(identity)
    return labels


def _distinct_cells(column: Any) -> list[object]:
    """The values in a data frame's column or an array, each once, without the missing ones."""
    as_list = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(column, name)), None)
    cells = getattr(column, as_list)() if as_list else column
    return list({_identity(cell): cell for cell in cells if not is_missing(cell)}.values())


def _identity(label: object) -> object:
    try:
        hash(label)
    except TypeError:
        return type(label), repr(label)
    return type(label) is bool, label  # True and 1 are equal, but are two labels


def _name_of(label: Any) -> Name:
    if isinstance(label, Enum):
        return label.name
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, Set):
        return str(sorted(map(str, label)))
    if isinstance(name := getattr(label, "__name__", None), str):
        return name
    text = _model_as_text(label) if hasattr(type(label), "__pydantic_root_model__") else str(label)
    if not _ADDRESS.search(text):
        return text
    # An address tells the model nothing, and would make every request different.
    public = {key: value for key, value in getattr(label, "__dict__", {}).items() if key[0] != "_"}
    return str(public.get("name") or _ADDRESS.sub("", f"{type(label).__name__} {public}"))


def _model_as_text(model: Any) -> str:
    """pydantic's own `str` shows excluded fields, and skips the serializers that mask others."""
    if not type(model).__str__.__module__.startswith("pydantic."):
        return str(model)
    data = model.model_dump(
        exclude={name for name, field in type(model).model_fields.items() if not field.repr},
        mode="json",
        fallback=str,
    )
    return (
        " ".join(f"{key}={value!r}" for key, value in data.items()) if isinstance(data, dict) else str(data)
    )


def _distinct_names(labels: Iterable[object]) -> tuple[Name, ...]:
    names: dict[str, Name] = {}
    for index, label in enumerate(labels):
        name = _name_of(label)
        while name_as_text(name) in names:
            name = f"{name_as_text(name)} ({index})"
        names[name_as_text(name)] = name
    return tuple(names.values())
