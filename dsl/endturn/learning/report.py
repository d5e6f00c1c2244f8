"""`Report`: how often a task function is right, and where it goes wrong."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, NamedTuple

from typing_extensions import TypeVar

from endturn.errors import TaskDefinitionError
from endturn.usage import Usage

if TYPE_CHECKING:
    from endturn.tasks.task import Task

R_co = TypeVar("R_co", covariant=True, default=object)


@dataclass(frozen=True)
class Mistake(Generic[R_co]):
    """A row that was answered wrongly, or that failed."""

    task: Task[R_co]
    """Its `.context` has the row's arguments, beside its `.result` or `.error`."""
    expected: R_co


class Threshold(NamedTuple):
    """The rows with at least this `confidence`: their share of all rows, and how many of them are right."""

    confidence: float
    coverage: float
    accuracy: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Report(Generic[R_co]):
    """A task function's results on labelled rows. It prints as a table, and draws itself in a notebook."""

    title: str
    rows: int
    accuracy: float
    """The share of rows that were right. A failed row is wrong."""
    interval: tuple[float, float]
    """Wilson's 95% confidence interval for the accuracy."""
    mistakes: Sequence[Mistake[R_co]]
    usage: Usage
    seen: int = 0
    """How many of the rows are also among the function's examples, and so flatter it."""
    precision: Mapping[object, float] = field(default_factory=dict)
    """For each label that was given as an answer, the share of those answers that were right."""
    recall: Mapping[object, float] = field(default_factory=dict)
    """For each label that was expected, the share of its rows that got it."""
    support: Mapping[object, int] = field(default_factory=dict)
    """For each label, the rows that expected it."""
    confusion: Mapping[object, Mapping[object, int]] = field(default_factory=dict)
    """For a choice of one label, `confusion[expected][got]` counts rows. Failed rows are not in it."""
    field_accuracy: Mapping[str, float] = field(default_factory=dict)
    """For a record, the accuracy of each field."""
    thresholds: Sequence[Threshold] = ()
    """One for each confidence that a row had, the highest first."""
    calibration_error: float | None = None
    """For a choice of one label, the mean gap between confidence and accuracy, over ten bins."""
    coverage: float | None = None
    """With `max_error`, the share of rows that the classifier answers."""
    answered_error: float | None = None
    """With `max_error`, the share of those rows that it gets wrong."""
    warnings: Sequence[str] = ()

    def threshold(self, accuracy: float) -> Threshold:
        """The lowest confidence at which the rows kept were this accurate. It is infinite if there is none.

        It describes these rows, and promises nothing of others. `learn(max_error=...)` does.
        """
        if not 0 <= accuracy <= 1:
            raise TaskDefinitionError(f"threshold takes an accuracy from 0 to 1, not {accuracy!r}.")
        if not self.thresholds:
            raise TaskDefinitionError("These results have no confidences. Make the result type a Scored.")
        reaching = (each for each in reversed(self.thresholds) if each.accuracy >= accuracy)
        return next(reaching, Threshold(math.inf, 0.0, math.nan))

    def __repr__(self) -> str:
        from endturn.learning.display.text import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from endturn.learning.display.html import as_html

        return as_html(self)
