"""Adding the results of calls to a table, as columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC
from functools import partial
from typing import Any, NamedTuple

import narwhals
from pydantic_core import to_json, to_jsonable_python

from endturn.errors import TaskDefinitionError
from endturn.results.scored import Scored
from endturn.tables.cells import (
    as_cell,
    dtype_of,
    extras_of,
    field_of,
    scored_fields,
    sole_member,
    sole_record,
)
from endturn.tables.reading import Table
from endturn.text import kind_of

# pandas' default types would turn whole numbers into floats, and booleans into objects, at the first gap.
_PANDAS_DTYPES: dict[object, str] = {
    narwhals.Int64(): "Int64",
    narwhals.Boolean(): "boolean",
    narwhals.Float64(): "float64",
    narwhals.Duration(): "timedelta64[us]",
    narwhals.Datetime("us"): "datetime64[us]",
    narwhals.Datetime("us", UTC): "datetime64[us, UTC]",
}


class _Column(NamedTuple):
    """One new column."""

    name: str
    annotation: object
    read: Callable[[object], object]
    """Gives the part of a result that the column holds. A failed row's result is `None`."""

    def cells(self, results: Sequence[object]) -> list[object]:
        return [as_cell(self.read(result)) for result in results]


class ResultColumns:
    """The columns that a function adds to a table. It refuses any that would take another's name."""

    def __init__(self, table: Table, name: str, result_type: object, prefix: str) -> None:
        if not isinstance(prefix, str):
            raise TaskDefinitionError(f"prefix= takes a string, not {kind_of(prefix)}.")
        self._table = table
        self._error = f"{prefix}error"
        self._columns: list[_Column] = []
        if record := sole_record(result_type):
            for field in record.fields.values():
                self._add(prefix + field.name, field.annotation, partial(field_of, name=field.name))
            if record.keeps_extras:
                self._add(f"{prefix}extra", dict, lambda result: extras_of(result, record) or None)
        else:
            self._add(prefix + name, result_type, lambda result: result)
        self._require_free_names()

    def _require_free_names(self) -> None:
        names = [*(column.name for column in self._columns), self._error]
        repeated, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise TaskDefinitionError(
                f"it would add two columns named {repeated!r}. Rename that field of the result."
            )
        if taken := [name for name in names if name in self._table.columns]:
            raise TaskDefinitionError(
                f"the table already has {' and '.join(map(repr, taken))}, which it would overwrite. "
                "Give the new columns a prefix=."
            )

    def _add(self, name: str, annotation: object, read: Callable[[object], object]) -> None:
        member = sole_member(annotation)
        if member and member.cls is Scored:
            label = scored_fields(member)["value"]
            self._add(name, label, lambda result: field_of(read(result), "value"))
            self._add(f"{name}_confidence", float, lambda result: field_of(read(result), "confidence"))
        else:
            self._columns.append(_Column(name, annotation, read))

    def added(self, results: Sequence[object], errors: Sequence[str | None]) -> object:
        """A new table of the same kind: the old columns, then the results, then the errors."""
        columns = [(each.name, each.annotation, each.cells(results)) for each in self._columns]
        # An exception's text may hold a lone surrogate, which no table can.
        texts: list[object] = [error and error.encode(errors="backslashreplace").decode() for error in errors]
        columns.append((self._error, str, texts))
        frame = self._table.frame
        if frame.implementation.is_pandas_like():
            library = narwhals.get_native_namespace(frame)
            native = frame.to_native().copy(deep=False)
            for name, annotation, cells in columns:
                native[name] = _pandas_array(library, annotation, cells)
            return native
        return frame.with_columns(_series(frame, *column) for column in columns).to_native()


def _pandas_array(pandas: Any, annotation: object, cells: list[object]) -> object:
    """An array, which has no index to align: a frame's own may have repeats."""
    dtype = dtype_of(annotation, cells)
    if dtype == narwhals.String:
        text_dtype = pandas.Series([""]).dtype  # it depends on pandas' version and options
        return pandas.Series(cells, dtype=text_dtype).array
    return pandas.Series(_in_one_zone(cells, dtype), dtype=_PANDAS_DTYPES.get(dtype, "object")).array


def _series(
    frame: narwhals.DataFrame[Any], name: str, annotation: object, cells: list[object]
) -> narwhals.Series[Any]:
    dtype = dtype_of(annotation, cells)
    if dtype is None:
        dtype = narwhals.String()
        cells = to_jsonable_python(cells)
        if not all(isinstance(cell, str | None) for cell in cells):
            cells = [None if cell is None else to_json(cell).decode() for cell in cells]
    return narwhals.new_series(name, _in_one_zone(cells, dtype), dtype, backend=frame.implementation)


def _in_one_zone(cells: list[Any], dtype: object) -> list[object]:
    if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
        return [cell and cell.astimezone(UTC) for cell in cells]
    return cells
