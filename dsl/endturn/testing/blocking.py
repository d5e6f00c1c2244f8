"""Refusing every request that would reach a real model."""

from __future__ import annotations

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.models.wrapper import WrapperModel

from endturn.models.overrides import ModelChoice, Resolve
from endturn.testing.double import Double, Likeness
from endturn.testing.problems import Problems

_BLOCKED = (
    "fake_tasks blocked a request to a real model.\n"
    "Give the task function a fake with fake_tasks.returns(function, value), "
    'use endturn.testing.override(model="test"), or mark the test @pytest.mark.endturn_replay.'
)


class Blocker:
    """It objects to a request, not to the choice of a model, so `preview` still works."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._double = Double(Likeness("blocked", "blocked"), self._refuse, "blocked://")

    async def resolve(self, choice: ModelChoice, usual: Resolve) -> Model:
        return await usual(choice) if _is_scripted(choice) else self._double

    async def _refuse(self, *_: object) -> ModelResponse:
        raise self._problems.add(_BLOCKED)


def _is_scripted(choice: ModelChoice) -> bool:
    if isinstance(choice, FallbackModel):
        return all(map(_is_scripted, choice.models))
    if isinstance(choice, WrapperModel):
        return _is_scripted(choice.wrapped)
    return choice == "test" or isinstance(choice, TestModel | FunctionModel)
