"""Reading the arguments of calls from a pandas, polars or Arrow table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime, time
from difflib import get_close_matches
from enum import Enum
from inspect import Parameter, Signature
from types import NoneType
from typing import TYPE_CHECKING, Any

from endturn.errors import TaskDefinitionError
from endturn.missing import is_missing
from endturn.text import one_line
from endturn.values.walk import copy_of

if TYPE_CHECKING:
    import narwhals

    from endturn.values.declared import Declared

_GATHERING = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def is_frame(value: object) -> bool:
    """Whether a value is a table of any library, eager or lazy. It imports nothing."""
    kind = type(value)
    return hasattr(kind, "columns") and (hasattr(kind, "shape") or hasattr(kind, "collect"))


class Table:
    """A user's data frame. Whatever is wrong with it raises `TaskDefinitionError`, naming the column."""

    def __init__(self, native: object) -> None:
        self.frame = _as_eager_frame(native)
        self.columns: list[str] = self.frame.columns

    def __len__(self) -> int:
        return len(self.frame)

    def cells(self, column: str) -> list[object]:
        """A column as Python values, with `None` for each missing one."""
        if column not in self.columns:
            raise TaskDefinitionError(f"the table has no column {column!r}. {self._hint(column)}")
        return [None if is_missing(cell) else cell for cell in self.frame.get_column(column).to_list()]

    def arguments(
        self,
        signature: Signature,
        *,
        given: Collection[str] = (),
        without: Collection[str] = (),
        declared: Mapping[str, Declared] | None = None,
    ) -> list[dict[str, object]]:
        """For each row, a copy of the cell of each column that is named as a parameter."""
        names = self.parameters(signature, given=given, without=without)
        columns = [self.cells(name) for name in names]
        if declared:
            columns = [
                [_as_declared(cell, declared[name]) for cell in cells]
                for name, cells in zip(names, columns, strict=True)
            ]
        return [dict(zip(names, map(copy_of, row), strict=True)) for row in zip(*columns, strict=True)]

    def parameters(
        self, signature: Signature, *, given: Collection[str] = (), without: Collection[str] = ()
    ) -> list[str]:
        """The parameters that columns fill: not those `given` some other way, nor those in `without`."""
        names = []
        for name, parameter in signature.parameters.items():
            if parameter.kind in _GATHERING:
                continue
            has_column = name in self.columns and name not in without
            if has_column and name in given:
                raise TaskDefinitionError(f"{name!r} is both a column and a keyword. Drop one of them.")
            if has_column:
                names.append(name)
            elif name not in given and parameter.default is Parameter.empty:
                raise TaskDefinitionError(
                    f"the table has no column for the parameter {name!r}. {self._hint(name)}"
                )
        if not names:
            raise TaskDefinitionError(
                f"no column is named as a parameter ({', '.join(signature.parameters)}), "
                f"so every row would make the same call. {self._listing()}"
            )
        return names

    def _hint(self, wanted: str) -> str:
        spellings = {str(column).strip().casefold(): column for column in self.columns if column != wanted}
        if close := get_close_matches(str(wanted).casefold(), spellings, 1):
            return f"Is it {spellings[close[0]]!r}? Rename that column."
        return self._listing()

    def _listing(self) -> str:
        return f"Its columns are {one_line(repr(self.columns), 300)}."


def _as_declared(cell: object, declared: Declared) -> object:
    """A cell in its parameter's type, where the table holds the same value in another."""
    classes = declared.classes
    if cell is None or type(cell) in classes or declared.is_open:
        return cell
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        cell = int(cell)  # pandas turns a column of whole numbers into floats at the first gap
    if type(cell) in (int, float) and classes - {NoneType} == {str}:  # a text cell that holds only digits
        return str(cell)
    if isinstance(cell, datetime) and date in classes and datetime not in classes and cell.time() == time.min:
        return cell.date()  # pandas has no type for dates
    if isinstance(cell, str | int) and type(cell) not in classes:
        return next(_enum_members(cell, classes), cell)
    return cell


def _enum_members(cell: str | int, classes: Collection[type]) -> Iterator[Enum]:
    """The members that have a cell as their value, and then those that have it as their name."""
    members = [member for cls in classes if issubclass(cls, Enum) for member in cls]
    yield from (each for each in members if type(each.value) is type(cell) and each.value == cell)
    yield from (each for each in members if each.name == cell)


def as_call(
    signature: Signature, arguments: Mapping[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """Arguments by name as `args` and `kwargs`, since a positional-only parameter takes no keyword."""
    keywords = dict(arguments)
    positional = [
        keywords.pop(name, parameter.default)
        for name, parameter in signature.parameters.items()
        if parameter.kind is Parameter.POSITIONAL_ONLY
    ]
    return tuple(positional), keywords


def _as_eager_frame(native: Any) -> narwhals.DataFrame[Any]:
    import narwhals
    from narwhals.exceptions import DuplicateError

    try:
        frame = narwhals.from_native(native, pass_through=True)
    except DuplicateError:
        names = getattr(type(native), "column_names", None) and native.column_names
        repeated, _ = Counter(names or list(native.columns)).most_common(1)[0]
        raise TaskDefinitionError(f"the table has two columns named {repeated!r}. Rename one.") from None
    if isinstance(frame, narwhals.LazyFrame):
        raise TaskDefinitionError("the table is lazy, so its rows are not known yet. Collect it first.")
    if not isinstance(frame, narwhals.DataFrame):
        raise TaskDefinitionError(
            f"a {type(native).__name__} is no table. Pass a pandas or polars DataFrame, or a pyarrow Table."
        )
    return frame
