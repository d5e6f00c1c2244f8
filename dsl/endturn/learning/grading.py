"""Making a `Report` from finished tasks and the results that were expected of them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import NormalDist, fmean
from typing import Any, NamedTuple, SupportsFloat, TypeAlias

from endturn.errors import TaskDefinitionError
from endturn.learning.comparison import Equality, bare, confidences_in, fields_of
from endturn.learning.report import Mistake, Report, Threshold
from endturn.results.label_type import LabelType, is_hashable
from endturn.results.result_type import ResultType
from endturn.tasks.outcome import Outcome
from endturn.tasks.task import Task
from endturn.usage import Usage

Metric: TypeAlias = Callable[[Any, Any], object]

_Z = NormalDist().inv_cdf(0.975)
_CALIBRATION_BINS = 10


class _Graded(NamedTuple):
    """One row. A failed row has no `got` and no confidence."""

    expected: object
    got: object
    failed: bool
    score: float
    confidence: float | None


def grade(
    title: str, tasks: Sequence[Task[object]], expected: Sequence[object], metric: Metric | None = None
) -> Report[object]:
    """The report on one or more finished tasks of one function."""
    result = tasks[0].spec.result
    equal = Equality(result)
    rows = [_grade_row(task, wanted, metric or equal) for task, wanted in zip(tasks, expected, strict=True)]
    usage = Usage()
    for task in tasks:
        usage.add(task.usage)
    accuracy = fmean(row.score for row in rows)
    answered = [row.score for task, row in zip(tasks, rows, strict=True) if task.source == "classifier"]
    report = Report[object](
        title=title,
        rows=len(rows),
        accuracy=accuracy,
        interval=wilson_interval(accuracy, len(rows)),
        mistakes=[Mistake(tasks[at], expected[at]) for at, row in enumerate(rows) if row.score < 1],
        usage=usage,
        thresholds=list(_thresholds(rows)),
    )
    predictor = tasks[0].spec.learned.predictor
    if predictor and predictor.defers:
        report = with_coverage(report, answered)
    if isinstance(result, LabelType):
        return _with_labels(report, rows, result)
    return replace(report, field_accuracy=_field_accuracy(rows, result, equal))


def with_coverage(report: Report[object], scores: Sequence[float]) -> Report[object]:
    """The report, given the scores of the rows that a classifier answered."""
    error = 1 - fmean(scores) if scores else None
    return replace(report, coverage=len(scores) / report.rows, answered_error=error)


def wilson_interval(share: float, rows: int) -> tuple[float, float]:
    centre = (share * rows + _Z**2 / 2) / (rows + _Z**2)
    radius = _Z * math.sqrt(share * (1 - share) * rows + _Z**2 / 4) / (rows + _Z**2)
    # Rounding must not leave an accuracy of 0 or 1 outside its own interval.
    return min(share, max(0.0, centre - radius)), max(share, min(1.0, centre + radius))


def _grade_row(task: Task[object], expected: object, metric: Metric) -> _Graded:
    outcome = task.outcome
    if outcome is None or outcome.failure:
        return _Graded(bare(expected), None, True, 0.0, None)
    score = metric(bare(expected), bare(outcome.value))
    if not isinstance(score, SupportsFloat) or not 0 <= float(score) <= 1:
        raise TaskDefinitionError(f"metric= must return a bool or a number from 0 to 1, not {score!r}.")
    confidence = _confidence(outcome, task.spec.result)
    return _Graded(bare(expected), bare(outcome.value), False, float(score), confidence)


def _confidence(outcome: Outcome, result: ResultType) -> float | None:
    """That of the least sure `Scored`. Without one, that of the least sure label, where there are figures."""
    if result.scored_paths:
        return min(confidences_in(outcome.value), default=None)
    figures = (outcome.answer and outcome.answer.probabilities) or {}
    if not result.is_only_labels or not all(figures.get(path) for path in result.label_fields):
        return None
    if isinstance(result, LabelType) and not result.labels.many:
        return (result.probabilities(figures["result"]) or {}).get(_key(outcome.value, result))
    return min(_of_likeliest(figures[path], field.labels.many) for path, field in result.label_fields.items())


def _of_likeliest(probabilities: Mapping[str, float], many: bool) -> float:
    if many:
        return min(max(each, 1 - each) for each in probabilities.values())
    return max(probabilities.values())


def _thresholds(rows: Sequence[_Graded]) -> Iterator[Threshold]:
    ranked = sorted(((row.confidence, row.score) for row in rows if row.confidence is not None), reverse=True)
    kept = 0
    right = 0.0
    for confidence, tied in groupby(ranked, key=lambda pair: pair[0]):
        for _, score in tied:
            kept += 1
            right += score
        yield Threshold(confidence, kept / len(rows), right / kept)


def _calibration_error(rows: Sequence[_Graded]) -> float | None:
    pairs = [(row.confidence, row.score) for row in rows if row.confidence is not None]
    gaps: defaultdict[int, float] = defaultdict(float)
    for confidence, score in pairs:
        gaps[min(int(confidence * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)] += confidence - score
    return sum(map(abs, gaps.values())) / len(pairs) if pairs else None


def _with_labels(report: Report[object], rows: Sequence[_Graded], result: LabelType) -> Report[object]:
    wanted: Counter[object] = Counter()
    given: Counter[object] = Counter()
    right: Counter[object] = Counter()
    for row in rows:
        expected = _keys(row.expected, result)
        got = set() if row.failed else _keys(row.got, result)
        wanted.update(expected)
        given.update(got)
        right.update(expected & got)

    # None is among them too where a task may be skipped.
    every = dict.fromkeys([*(_key(label, result) for label in result.choices), *wanted, *given])
    report = replace(
        report,
        precision={label: right[label] / given[label] for label in every if given[label]},
        recall={label: right[label] / wanted[label] for label in every if wanted[label]},
        support={label: wanted[label] for label in every},
    )
    if result.labels.many:
        return report
    confusion: dict[object, Counter[object]] = {label: Counter() for label in every}
    for row in rows:
        if not row.failed:
            confusion[_key(row.expected, result)][_key(row.got, result)] += 1
    return replace(report, confusion=confusion, calibration_error=_calibration_error(rows))


def _keys(value: object, result: LabelType) -> set[object]:
    labels = value if result.labels.many and isinstance(value, list) else [value]
    return {_key(label, result) for label in labels}


def _key(label: object, result: LabelType) -> object:
    return label if is_hashable(label) else result.key_of(label)


def _field_accuracy(rows: Sequence[_Graded], result: ResultType, equal: Equality) -> dict[str, float]:
    scores: defaultdict[str, list[bool]] = defaultdict(list)
    schema = result.schema()
    is_plain_dict = schema.get("type") == "object" and "properties" not in schema
    for row in () if is_plain_dict else rows:
        expected, got = fields_of(row.expected), fields_of(row.got)
        for name in expected | got:  # type: ignore[operator]
            scores[name].append(name in expected and name in got and equal(expected[name], got[name]))
    return {name: fmean(each) for name, each in scores.items()}
