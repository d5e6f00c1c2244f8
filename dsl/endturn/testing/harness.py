"""`Harness`: what stands between the engine and real models for the length of one test."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pydantic_ai.models import Model, override_allow_model_requests

from endturn.models.overrides import Resolve
from endturn.options import ModelChoice
from endturn.tasks.outcome import Outcome
from endturn.tasks.task import Task
from endturn.testing.blocking import Blocker
from endturn.testing.fakes import FakeRegistry, FakeTasks
from endturn.testing.player import Player
from endturn.testing.problems import Problems
from endturn.testing.recorder import Recorder
from endturn.testing.takeover import taken_over_by


class Harness:
    """Fakes answer first. Any other request is blocked, unless `record` or `replay` is called."""

    def __init__(self) -> None:
        self.problems = Problems()
        self._registry = FakeRegistry()
        self.fakes = FakeTasks(self._registry, self.problems)
        self._models: Blocker | Player | Recorder = Blocker(self.problems)
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        self._undo.enter_context(taken_over_by(self))
        self._undo.enter_context(override_allow_model_requests(False))  # embedders and plain pydantic-ai too
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def replay(self, path: Path, command: str) -> None:
        """`command` is what a person is told to run if the recording is missing or stale."""
        self._models = Player(path, command, self.problems)

    def record(self, path: Path) -> None:
        self._models = recorder = Recorder(path, self.problems)
        self._undo.enter_context(override_allow_model_requests(True))
        self._undo.callback(recorder.finish)

    def answer(self, task: Task[object]) -> Outcome | None:
        self.problems.watch(task)
        outcome = self._registry.answer(task)
        if outcome is None and task.spec.settings.runner:
            raise self.problems.add(
                "it would run on a worker, where its requests can be neither blocked nor recorded.\n"
                "Give it a fake with fake_tasks.returns(function, value), or call it outside `workers(...)`."
            )
        return outcome

    async def resolve(self, choice: ModelChoice, usual: Resolve) -> Model:
        return await self._models.resolve(choice, usual)
