"""What a report says, as tables of text that is safe for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import to_jsonable_python

from endturn.learning.comparison import bare
from endturn.learning.rows import as_text
from endturn.text import one_line

if TYPE_CHECKING:
    from endturn.learning.report import Mistake, Report

_MOST_LABELS = 20
_MOST_MISTAKES = 5


class Table(NamedTuple):
    """Rows of cells under a header. In a table of figures, all columns but the first are aligned right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    has_figures: bool = True
    footer: str = ""


def name_of(value: object, limit: int = 40) -> str:
    value = bare(value)
    if isinstance(value, Enum):
        return one_line(str(value.name), limit)
    if isinstance(value, list):
        return one_line(f"[{', '.join(map(name_of, value))}]", limit)
    return one_line(str(value), limit)


def summary(report: Report[object]) -> list[tuple[str, str]]:
    low, high = report.interval
    lines = [("accuracy", f"{report.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})")]
    if failed := sum(mistake.task.is_failed() for mistake in report.mistakes):
        lines.append(("failed", f"{failed:,} of {report.rows:,} rows, counted as wrong"))
    if report.coverage is not None:
        lines.append(("coverage", f"{report.coverage:.1%} of rows are answered by the classifier"))
    if report.answered_error is not None:
        lines.append(("error", f"{report.answered_error:.1%} of those are wrong"))
    if report.calibration_error is not None:
        lines.append(("calibration", f"confidence is off by {report.calibration_error:.3f} on average"))
    if report.usage.requests:
        spent = f"requests: {report.usage.requests:,}, tokens: {report.usage.total_tokens:,}"
        lines.append(("usage", f"{spent}, ${report.usage.cost:.4f}" if report.usage.cost else spent))
    return lines


def warnings(report: Report[object]) -> Iterator[str]:
    if report.seen:
        yield (
            f"{report.seen:,} of these {report.rows:,} rows were seen: they are among the function's own "
            "examples, which flatters it."
        )
    yield from report.warnings


def tables(report: Report[object]) -> Iterator[Table]:
    if report.support:
        yield _labels(report)
    if report.field_accuracy:
        rows = [(name_of(name), f"{accuracy:.1%}") for name, accuracy in report.field_accuracy.items()]
        yield Table(("field", "accuracy"), rows)
    if report.mistakes:
        yield _mistakes(report.mistakes)


def _labels(report: Report[object]) -> Table:
    labels = [label for label in report.support if label in report.recall or label in report.precision]
    footer = ""
    if len(labels) > _MOST_LABELS:
        footer = f"These are the {_MOST_LABELS} of {len(labels)} labels with the lowest precision or recall."
        labels.sort(key=lambda label: min(report.precision.get(label, 1), report.recall.get(label, 1)))
    rows = [
        (
            name_of(label),
            _percent(report.precision.get(label)),
            _percent(report.recall.get(label)),
            f"{report.support[label]:,}",
        )
        for label in labels[:_MOST_LABELS]
    ]
    return Table(("label", "precision", "recall", "rows"), rows, footer=footer)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _mistakes(mistakes: Sequence[Mistake[object]]) -> Table:
    rows = [(_arguments(each), name_of(each.expected), _got(each)) for each in mistakes[:_MOST_MISTAKES]]
    more = len(mistakes) - len(rows)
    footer = f"{more:,} more in .mistakes" if more else ""
    return Table(("mistake", "expected", "got"), rows, has_figures=False, footer=footer)


def _arguments(mistake: Mistake[object]) -> str:
    values = to_jsonable_python(list(mistake.task.context.values()), bytes_mode="base64", fallback=repr)
    # A pickled task keeps no arguments.
    return one_line(", ".join(map(as_text, values)) or mistake.task.friendly_name(), 56)


def _got(mistake: Mistake[object]) -> str:
    outcome = mistake.task.outcome
    assert outcome is not None
    return one_line(f"failed: {outcome.error}", 40) if outcome.failure else name_of(outcome.value)
