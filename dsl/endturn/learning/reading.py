"""Reading what a user gives as examples or rows, and refusing a bad one by its position and value."""

from __future__ import annotations

import random
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from inspect import BoundArguments, Parameter
from numbers import Number
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from pydantic import ConfigDict, JsonValue, PydanticUserError, TypeAdapter

from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.learning.rows import Row, read_row
from endturn.missing import is_missing
from endturn.results.result_type import ResultType, explain
from endturn.tables.reading import Table, is_frame
from endturn.tasks.task import Task
from endturn.text import kind_of, one_line

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction

T = TypeVar("T")

_MOST_POSITIONS_TOLD = 20


class Labelled(NamedTuple):
    """An example: a call that has not run, and its right result."""

    task: Task[object]
    row: Row
    expected: object
    answer: JsonValue
    """`expected` as a model would send it."""


class Unlabelled(NamedTuple):
    """A call that has not run."""

    task: Task[object]
    row: Row


class _MissingArgument(ValueError):
    """An empty cell, where the parameter admits no `None`."""


class _Cells(NamedTuple):
    """A row of a data frame, by parameter."""

    arguments: Mapping[str, object]


def call_with(function: TaskFunction, arguments: Mapping[str, object]) -> Task[object]:
    """A task for these arguments, which is no subtask of any `with` block's task."""
    call = BoundArguments(function.__signature__, dict(arguments))
    call.apply_defaults()
    task: Task[object] = function.task(*call.args, **call.kwargs)
    task.parent = None
    return task


class Reader:
    """Reads the examples or rows of one call of a method, such as `learn`."""

    def __init__(self, function: TaskFunction, method: str) -> None:
        self._function = function
        self._method = method
        self._result = function.definition.result_type
        self._checkers = _checkers(function)

    def error(self, reason: str) -> TaskDefinitionError:
        return TaskDefinitionError(f"{self._function.definition.inner.__qualname__}.{self._method}: {reason}")

    def examples(
        self,
        examples: object,
        column: str | None,
        *,
        allow_skip: bool = False,
        allow_attachments: bool = True,
    ) -> list[Labelled]:
        """At least one example. With `allow_skip`, `None` is expected where the task may be skipped."""
        allow_skip = allow_skip and self._function.definition.own.get("allow_skip", False)

        def read(pair: object) -> Labelled:
            pair = _without_numpy(pair)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ValueError("it is not a (row, result) pair")
            task = self._task(pair[0])
            row = read_row(task) if allow_attachments else _text_row(task)
            given = None if is_missing(pair[1]) else pair[1]
            if given is None and allow_skip:
                return Labelled(task, row, None, None)
            expected = _as_result(given, self._result, task)
            return Labelled(task, row, expected, self._result.to_raw(expected))

        pairs = self._pairs(examples, column)
        if not pairs:
            raise self.error("there are no examples. Give (row, result) pairs.")
        return self._read_each("example", enumerate(pairs), read)

    def sample(self, rows: object, most: int) -> list[Unlabelled]:
        """At least one of the rows and at most `most`, in a random order that is the same in every run.

        A row with an empty cell is left out. In a map, it would fail by itself.
        """

        def read(row: object) -> Unlabelled | None:
            try:
                task = self._task(row)
            except _MissingArgument:
                return None
            return Unlabelled(task, _text_row(task))

        given = self._frame_rows(Table(rows)) if is_frame(rows) else self._listed(rows, "rows")
        positions = random.Random(0).sample(range(len(given)), min(most, len(given)))
        sample = list(filter(None, self._read_each("row", ((at, given[at]) for at in positions), read)))
        if not sample:
            raise self.error("there are no rows, or none with every argument.")
        return sample

    def _read_each(
        self, what: str, by_position: Iterable[tuple[int, object]], read: Callable[[object], T]
    ) -> list[T]:
        """All of them, or an error that names the first bad one and says where the others are."""
        results = []
        reasons = {}
        for position, given in by_position:
            try:
                results.append(read(given))
            except (ValueError, TypeError, TaskDefinitionError, LimitExceeded) as error:
                reasons[position] = f"{what} {position}, {_shown(given)}: {str(error).rstrip('.')}."
            if len(reasons) > _MOST_POSITIONS_TOLD:
                break
        if not reasons:
            return results
        first, *others = sorted(reasons)
        if not others:
            raise self.error(reasons[first])
        more = " and perhaps more" if len(reasons) > _MOST_POSITIONS_TOLD else ""
        raise self.error(f"{reasons[first]} Also bad, counting from 0: {', '.join(map(str, others))}{more}.")

    def _pairs(self, examples: object, column: str | None) -> Sequence[object]:
        if not is_frame(examples):
            if column is not None:
                raise self.error("expected= names a column, but the examples are no data frame.")
            return self._listed(examples, "(row, result) pairs")
        if column is None or not isinstance(column, Hashable):
            raise self.error('name the column that has the right results: expected="column".')
        table = Table(examples)
        results = table.cells(column)
        return list(zip(self._frame_rows(table, column), results, strict=True))

    def _frame_rows(self, table: Table, *without: str) -> Sequence[object]:
        function = self._function
        rows = table.arguments(function.__signature__, without=without, declared=function.definition.declared)
        return [_Cells(cells) for cells in rows]

    def _listed(self, given: object, what: str) -> Sequence[object]:
        if isinstance(given, Mapping):
            raise self.error(f"it takes a list of {what}, not a dict. Pass its .items() or .values().")
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            raise self.error(f"it takes a list of {what} or a data frame, not {kind_of(given)}.")
        # Iterating over an Arrow column gives Arrow's own scalars.
        return list(given.to_pylist() if hasattr(given, "to_pylist") else given)

    def _task(self, row: object) -> Task[object]:
        """A new task, even for a row that is one: it must have this function's options and examples."""
        if isinstance(row, _Cells):
            task = call_with(self._function, row.arguments)
        elif not isinstance(row, Task):
            task = self._task_of_first_argument(row)
        elif row.spec.call and row.spec.call.definition is self._function.definition:
            task = call_with(self._function, row.spec.inputs.values)
        else:
            raise ValueError("its task was made by another function")

        if not all(link.task.is_successful() for link in task.spec.inputs.links):
            raise ValueError("one of its arguments is a task that has no result yet")
        for name, value in task.spec.arguments.items():
            self._check_argument(name, value)
        return task

    def _task_of_first_argument(self, argument: object) -> Task[object]:
        try:
            self._function.__signature__.bind(argument)
        except TypeError as error:
            name = self._function.definition.name
            raise ValueError(f"{error}. For several arguments, a row is {name}.task(...)") from None
        task: Task[object] = self._function.task(argument)
        task.parent = None
        return task

    def _check_argument(self, name: str, value: object) -> None:
        checker = self._checkers.get(name)
        if checker is None or value is self._function.__signature__.parameters[name].default:
            return
        try:
            checker.validate_python((value,))
        except ValueError as error:
            if is_missing(value):
                raise _MissingArgument(f"its {name} is missing") from None
            reason = explain(error, name).replace(f"{name}.0", name)
            raise ValueError(f"{_shown(value)} does not fit the parameter {reason}") from None


def _text_row(task: Task[object]) -> Row:
    row = read_row(task)
    if row.attachments:
        raise ValueError("it has an attachment, and a classifier reads only text")
    return row


def _checkers(function: TaskFunction) -> dict[str, TypeAdapter[tuple[object]]]:
    """A validator for each ordinary parameter whose annotation pydantic understands."""
    checkers = {}
    config = ConfigDict(arbitrary_types_allowed=True)
    for name, parameter in function.__signature__.parameters.items():
        if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            continue
        # Only through a tuple does the config reach a dataclass.
        annotation = tuple[function.definition.annotations[name]]  # type: ignore[name-defined]
        with suppress(PydanticUserError, TypeError, NameError):
            checker = TypeAdapter(annotation, config=config)
            checker.rebuild()
            checkers[name] = checker
    return checkers


def _as_result(given: object, result: ResultType, task: Task[object]) -> object:
    """A value of the result type, from one or from its JSON form, as a file or a frame would have it."""
    given = _without_numpy(given)
    if result.labels and result.labels.many:
        if isinstance(given, Set):
            given = sorted(given, key=repr)  # a set's own order changes from process to process
        if isinstance(given, list | tuple):
            given = list(map(_without_numpy, given))
    is_bool = result.labels and all(isinstance(name, bool) for name in result.labels.names)
    if is_bool and isinstance(given, int | float) and given in (0, 1):
        given = bool(given)  # as tables often spell it
    with suppress(ValueError):
        return result.check(given, task.spec.call_context())
    try:
        if result.labels and not result.labels.indices_would_mislead() and _has_index(given):
            raise ValueError("give a label, not its index")
        return result.coerce(given, task.spec.call_context())
    except ValueError as error:
        reason = explain(error)
        if result.labels and "index" in reason and not _has_index(given):
            reason = "it is none of the labels"
        raise ValueError(f"{_shown(given)} is no valid {one_line(str(result), 300)}: {reason}") from None


def _without_numpy(value: object) -> object:
    if type(value).__module__ != "numpy" or not hasattr(value, "tolist"):
        return value
    if type(value).__name__ == "datetime64":  # `tolist` would give nanoseconds as an int
        return str(value)
    return value.tolist()


def _has_index(given: object) -> bool:
    if isinstance(given, list):
        return any(map(_has_index, given))
    return isinstance(given, Number) or (isinstance(given, str) and given.replace(".", "").isdecimal())


def _shown(value: object) -> str:
    if isinstance(value, _Cells):
        return _shown(value.arguments)
    if type(value) is tuple and len(value) == 2:
        return f"({_shown(value[0])}, {_shown(value[1])})"
    return one_line(repr(value) if isinstance(value, str | Task) else reprlib.repr(value), 80)
