"""`evaluate`: running a function on labelled rows."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import TYPE_CHECKING

from endturn.learning.grading import Metric, grade
from endturn.learning.reading import Reader
from endturn.learning.report import Report

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction


class Evaluation:
    """One call of `evaluate`. Making it reads and checks the examples, on the caller's thread."""

    def __init__(
        self,
        function: TaskFunction,
        examples: object,
        column: str | None,
        metric: Metric | None,
    ) -> None:
        reader = Reader(function, "evaluate")
        if metric is not None and not _is_metric(metric):
            raise reader.error(f"metric= takes a sync function of (expected, got), not {metric!r}.")
        self._function = function
        self._examples = reader.examples(examples, column, allow_skip=True)
        self._metric = metric
        self.tasks = [example.task for example in self._examples]

    def report(self) -> Report[object]:
        """Once `tasks` have run. It is no coroutine, since a metric may block or call a task function."""
        tasks = self.tasks
        expected = [example.expected for example in self._examples]
        report = grade(
            f"{self._function.definition.name}: {len(tasks):,} rows", tasks, expected, self._metric
        )
        known = {row.loose_key for part in self._function.learned for row in getattr(part, "rows", ())}
        return replace(report, seen=sum(example.row.loose_key in known for example in self._examples))


def _is_metric(metric: Metric) -> bool:
    """Found out before any row is paid for."""
    try:
        inspect.signature(metric).bind("expected", "got")
    except TypeError:
        return False
    except ValueError:  # a builtin may have no signature
        return True
    return not inspect.iscoroutinefunction(metric)
