"""`EarlyStop`: telling when the rest of a map's rows would only fail too."""

from __future__ import annotations

from pydantic_ai.exceptions import ModelHTTPError, ModelRequestRejectedError

from endturn.errors import InvalidResult, LimitExceeded, TaskFailed
from endturn.models.errors import dooms_every_row, may_be_an_outage
from endturn.tasks.task import Task

_FAILURES_IN_A_ROW = 20


class EarlyStop:
    """Watches the rows of a map as they end.

    With `counts_invalid` off, invalid results are the very thing that is being measured, and stop nothing.
    """

    def __init__(self, counts_invalid: bool = True) -> None:
        self.error: BaseException | None = None
        """What every further row would meet."""
        self._counts_invalid = counts_invalid
        self._outages = 0
        self._alike = 0
        self._kind: object = None
        self._any_answered = False

    def stop(self, error: BaseException) -> None:
        self.error = self.error or error

    def note(self, task: Task[object]) -> None:
        outcome = task.outcome
        if outcome is None:
            return
        if outcome.failure is None:
            self._outages = 0
            self._any_answered |= outcome.source in ("model", "cache")
        elif self._is_fatal(task, outcome.failure):
            self.stop(outcome.raised or outcome.failure)

    def _is_fatal(self, task: Task[object], failure: TaskFailed) -> bool:
        cause = failure.__cause__
        if dooms_every_row(cause):
            return True
        if isinstance(failure, LimitExceeded) and any(
            each.why_spent() for each in task.spec.settings.budgets
        ):
            return True
        self._outages = self._outages + 1 if may_be_an_outage(cause) else 0

        # Once a row has been answered, a run of such failures may be about those rows alone.
        if not self._any_answered and (kind := self._kind_of(task, failure)):
            self._alike = self._alike + 1 if kind == self._kind else 1
            self._kind = kind
        return max(self._outages, self._alike) >= _FAILURES_IN_A_ROW

    def _kind_of(self, task: Task[object], failure: TaskFailed) -> type | None:
        """The class of a failure that a wrong model, setting or result type gives for every row."""
        if isinstance(failure, InvalidResult) and task.attempts and self._counts_invalid:
            return InvalidResult
        if isinstance(failure.__cause__, ModelRequestRejectedError | ModelHTTPError):
            return type(failure.__cause__)
        return None
