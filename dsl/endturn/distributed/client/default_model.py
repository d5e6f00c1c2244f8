"""Keeping the answers of two models apart, when the workers' `ENDTURN_MODEL` changes under a `run_id`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from endturn.distributed.worker_table import WorkerInfo
from endturn.errors import SetupError


def is_current(outcome: Mapping[str, object], workers: Sequence[WorkerInfo]) -> bool:
    """Whether a kept outcome is of a model that the workers still have, as far as can be told."""
    model = outcome.get("default_model")
    return model is None or not workers or any(worker.default_model in (model, None) for worker in workers)


class DefaultModel:
    """The default model behind the rows that one `workers` block has been given so far."""

    def __init__(self) -> None:
        self._name: object = None

    def conflict(self, outcome: Mapping[str, object]) -> SetupError | None:
        """The error for an outcome of another model than the first one's."""
        name = outcome.get("default_model")
        self._name = self._name or name
        if name is None or name == self._name:
            return None
        return SetupError(
            f"The rows of this run_id come from two models, {self._name} and {name}. "
            "Give every worker the same ENDTURN_MODEL, start them, and run it again."
        )
