"""Taking over the engine's seams for the length of one test."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from pydantic_ai.models import override_allow_model_requests

from endturn.models import overrides
from endturn.tasks.task import Task
from endturn.testing.blocking import Blocker
from endturn.testing.fakes import FakeTasks
from endturn.testing.player import Player
from endturn.testing.problems import Problems
from endturn.testing.recorder import Recorder


class Harness:
    """Fakes answer first. Any other request is blocked, unless `record` or `replay` is called."""

    def __init__(self) -> None:
        self.problems = Problems()
        self.fakes = FakeTasks(self.problems)
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        self._before = overrides.stand_in, overrides.resolver
        overrides.stand_in, overrides.resolver = self._stand_in, Blocker(self.problems).resolve
        self._undo.enter_context(override_allow_model_requests(False))  # embedders and plain pydantic-ai too
        return self

    def __exit__(self, *_: object) -> None:
        overrides.stand_in, overrides.resolver = self._before
        self._undo.close()

    def replay(self, path: Path, command: str) -> None:
        """`command` is what a person is told to run if the recording is missing or stale."""
        overrides.resolver = Player(path, command, self.problems).resolve

    def record(self, path: Path) -> None:
        recorder = Recorder(path, self.problems)
        overrides.resolver = recorder.resolve
        self._undo.enter_context(override_allow_model_requests(True))
        self._undo.callback(recorder.finish)

    def _stand_in(self, task: Task[Any]) -> None:
        self.problems.watch(task)
        self.fakes._stand_in(task)
        if task.is_incomplete() and task._settings.runner:
            raise self.problems.add(
                "it would run on a worker, where its requests can be neither blocked nor recorded.\n"
                "Give it a fake with fake_tasks.returns(function, value), or call it outside `workers(...)`."
            )
