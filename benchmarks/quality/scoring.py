"""Figures from raw answers. A row that failed counts as wrong."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from benchmarks.quality.results import Result, ResultFile
from benchmarks.quality.suite import Answer, Field, Suite, Value

_Z = 1.96  # of a 95% interval
_FEWEST_ROWS = 10


class Answered(NamedTuple):
    """A row's right answer, and what was given."""

    expected: Answer
    result: Result

    @property
    def is_right(self) -> bool:
        return not self.result.error and self.result.answer == self.expected


class Share(NamedTuple):
    """So many of a total."""

    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        middle = self.hits + _Z**2 / 2
        spread = _Z * math.sqrt(self.hits * (1 - self.value) + _Z**2 / 4)
        return (middle - spread) / (self.total + _Z**2), (middle + spread) / (self.total + _Z**2)

    def __str__(self) -> str:
        if not self.total:
            return "none"
        return f"{self.hits} of {self.total} ({self.value:.0%})"


class Slots(NamedTuple):
    """Counts of the slots that were wanted, filled, and filled rightly."""

    wanted: int
    filled: int
    right: int

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.wanted + self.filled, 1)


def answered(suite: Suite, file: ResultFile) -> list[Answered]:
    results = file.read()
    return [Answered(row.expected, results[row.text]) for row in suite.rows if row.text in results]


def share(outcomes: Iterable[bool]) -> Share:
    listed = list(outcomes)
    return Share(sum(listed), len(listed))


def accuracy(rows: Iterable[Answered]) -> Share:
    return share(row.is_right for row in rows)


def _fields(row: Answered) -> list[tuple[Value, Value]]:
    """The wanted and the given value of each field of a record."""
    assert isinstance(row.expected, Mapping)
    given = row.result.answer or {}
    assert isinstance(given, Mapping)
    return [(wanted, given.get(name)) for name, wanted in row.expected.items()]


def field_accuracy(rows: Iterable[Answered]) -> Share:
    return share(wanted == given for row in rows for wanted, given in _fields(row))


def _words(value: Value) -> str:
    return " ".join(str(value).casefold().split()).strip(" .,!?")


def same_text(wanted: Value, given: Value) -> bool:
    """Whether they differ only in case, spacing and the punctuation at their ends."""
    return _words(wanted) == _words(given)


def overlapping_text(wanted: Value, given: Value) -> bool:
    """Whether the words of one are a run of the other's, as "7" is of "7 people"."""
    shorter, longer = sorted((_words(wanted), _words(given)), key=len)
    return f" {shorter} " in f" {longer} "


def slots(rows: Iterable[Answered], matches: Callable[[Value, Value], bool]) -> Slots:
    pairs = [pair for row in rows for pair in _fields(row)]
    return Slots(
        wanted=sum(bool(wanted) for wanted, _ in pairs),
        filled=sum(bool(given) for _, given in pairs),
        right=sum(matches(wanted, given) for wanted, given in pairs if wanted and given),
    )


def left_empty(rows: Iterable[Answered]) -> Share:
    """Of the rows with nothing to extract, those from which nothing was."""
    empty = [row for row in rows if not any(wanted for wanted, _ in _fields(row))]
    return share(not row.result.error and not any(given for _, given in _fields(row)) for row in empty)


def confident(rows: Iterable[Answered], threshold: float) -> list[Answered]:
    return [row for row in rows if (row.result.confidence or 0) >= threshold]


def accuracy_by_coverage(rows: Sequence[Answered]) -> list[tuple[float, float]]:
    """The share of rows that each threshold keeps, and their accuracy. Too few rows to tell are left out."""
    thresholds = sorted({row.result.confidence or 0 for row in rows}, reverse=True)
    kept = (accuracy(confident(rows, threshold)) for threshold in thresholds)
    return [(each.total / len(rows), each.value) for each in kept if each.total >= _FEWEST_ROWS]


def summary(suite: Suite, rows: Sequence[Answered]) -> str:
    """A suite's figures in one line."""
    if suite.group == "extraction":
        exact, loose = slots(rows, same_text), slots(rows, overlapping_text)
        return (
            f"F1 {exact.f1:.0%}, by overlap {loose.f1:.0%}; {exact.filled} filled, {exact.wanted} wanted; "
            f"left empty {left_empty(rows)}"
        )
    if suite.group == "no-label":
        return f"confidence of 0.9 or more: {Share(len(confident(rows, 0.9)), len(rows))}"
    if isinstance(suite.result, Field):
        return str(accuracy(rows))
    return f"{accuracy(rows)}; fields {field_accuracy(rows)}"
