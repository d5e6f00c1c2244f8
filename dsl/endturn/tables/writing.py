"""Adding the results of calls to a table, as columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from typing import Any, NamedTuple, get_args

import narwhals
from pydantic_core import to_json, to_jsonable_python

from endturn.errors import TaskDefinitionError
from endturn.results.scored import Scored
from endturn.tables.cells import as_cell, dtype_of, field_of, record_fields, sole_member
from endturn.tables.reading import Table

# pandas' default types would turn whole numbers into floats, and booleans into objects, at the first gap.
_PANDAS_DTYPES = {narwhals.Int64: "Int64", narwhals.Boolean: "boolean", narwhals.Float64: "float64"}


class _Column(NamedTuple):
    """One new column, and the attributes that lead from a result to its cell."""

    name: str
    annotation: object
    path: tuple[str, ...]

    def cell(self, result: object) -> object:
        for name in self.path:
            result = field_of(result, name)
        return as_cell(result)


class ResultColumns:
    """The columns that a function adds to a table. It refuses any that would take another's name."""

    def __init__(self, table: Table, name: str, result_type: object, prefix: str) -> None:
        if not isinstance(prefix, str):
            raise TaskDefinitionError(f"prefix= takes a string, not a {type(prefix).__name__}.")
        self._table = table
        self._error = f"{prefix}error"
        self._columns: list[_Column] = []
        fields = record_fields(result_type)
        for field, annotation in fields.items():
            self._add(prefix + field, annotation, (field,))
        if not fields:
            self._add(prefix + name, result_type, ())

        names = [*(column.name for column in self._columns), self._error]
        repeated, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise TaskDefinitionError(
                f"it would add two columns named {repeated!r}. Rename that field of the result."
            )
        if taken := [name for name in names if name in table.columns]:
            raise TaskDefinitionError(
                f"the table already has {' and '.join(map(repr, taken))}, which it would overwrite. "
                "Give the new columns a prefix=."
            )

    def _add(self, name: str, annotation: object, path: tuple[str, ...]) -> None:
        member = sole_member(annotation)
        if member and member.cls is Scored:
            self._columns.append(_Column(name, get_args(member.annotation)[0], (*path, "value")))
            self._columns.append(_Column(f"{name}_confidence", float, (*path, "confidence")))
        else:
            self._columns.append(_Column(name, annotation, path))

    def added(self, results: Sequence[object], errors: Sequence[str | None]) -> object:
        """A new table of the same kind: the old columns, then the results, then the errors."""
        columns = [(each.name, each.annotation, list(map(each.cell, results))) for each in self._columns]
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
    if dtype is not None and dtype in (narwhals.String, narwhals.Datetime, narwhals.Duration):
        return pandas.Series(_in_one_zone(cells, dtype)).array
    name = next((name for kind, name in _PANDAS_DTYPES.items() if dtype == kind), "object")
    return pandas.Series(cells, dtype=name).array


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
