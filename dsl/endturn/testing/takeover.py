"""What tests have put in the engine's slot for fakes: a test's harness, and any `override`s."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from endturn.errors import SetupError, TaskDefinitionError
from endturn.models import overrides
from endturn.options import ModelChoice, validate_options
from endturn.sync import ProcessLock

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from endturn.tasks.outcome import Outcome
    from endturn.tasks.task import Task

_lock = ProcessLock()
_own_override: ContextVar[ModelChoice] = ContextVar("endturn_model_override", default=None)


class _Takeover(NamedTuple):
    """The `Fakes` that the engine sees."""

    harness: overrides.Fakes | None = None
    models: tuple[str | Model, ...] = ()
    """The overrides in force anywhere, for threads that did not inherit one."""

    def answer(self, task: Task[object]) -> Outcome | None:
        outcome = self.harness.answer(task) if self.harness else None
        if outcome is None and task.spec.settings.runner:
            raise SetupError(
                "A test has taken over the models of this process, and workers would ask real ones. "
                "Fake this function, or call it outside `with workers(...)`."
            )
        return outcome

    async def resolve(self, choice: ModelChoice, usual: overrides.Resolve) -> Model:
        if self.models:
            choice = _own_override.get() or self.models[-1]
        return await (self.harness.resolve(choice, usual) if self.harness else usual(choice))


def _current() -> _Takeover:
    return overrides.fakes if isinstance(overrides.fakes, _Takeover) else _Takeover()


def _install(takeover: _Takeover) -> None:
    overrides.fakes = takeover if takeover.harness or takeover.models else None


@contextmanager
def taken_over_by(harness: overrides.Fakes) -> Iterator[None]:
    with _lock:
        before = _current()
        _install(before._replace(harness=harness))
    try:
        yield
    finally:
        with _lock:
            _install(_current()._replace(harness=before.harness))


@contextmanager
def override(*, model: str | Model) -> Iterator[None]:
    """Send the requests of every task that runs during the `with` to `model`, in every thread."""
    if isinstance(model, list | tuple) or not validate_options({"model": model}).get("model"):
        raise TaskDefinitionError('override() needs a model: a name such as "test", or a pydantic-ai Model.')
    token = _own_override.set(model)
    with _lock:
        _install(_current()._replace(models=(*_current().models, model)))
    try:
        yield
    finally:
        with _lock:
            models = list(_current().models)
            # By identity, since models compare by value; and concurrent overrides end in any order.
            del models[max(at for at, each in enumerate(models) if each is model)]
            _install(_current()._replace(models=tuple(models)))
        _own_override.reset(token)
