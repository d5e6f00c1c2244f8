"""Refusing every request that would reach a real model."""

from __future__ import annotations

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.models.wrapper import WrapperModel

from endturn.models.overrides import Resolve
from endturn.models.request import Request
from endturn.options import ModelChoice
from endturn.testing.problems import Problems
from endturn.testing.stand_in import ModelFacts, StandInModel

_BLOCKED = (
    "fake_tasks blocked a request to a real model.\n"
    "Give the task function a fake with fake_tasks.returns(function, value), "
    'use endturn.testing.override(model="test"), or mark the test @pytest.mark.endturn_replay.'
)


class Blocker:
    """Stands in for every real model. It objects only to a request, so `preview` still works."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._stand_in = StandInModel(ModelFacts("blocked", "blocked"), self._refuse, "blocked://")

    async def resolve(self, choice: ModelChoice, usual: Resolve) -> Model:
        return await usual(choice) if _is_scripted(choice) else self._stand_in

    async def _refuse(self, _: Request) -> ModelResponse:
        raise self._problems.add(_BLOCKED)


def _is_scripted(choice: ModelChoice) -> bool:
    if isinstance(choice, FallbackModel):
        return all(map(_is_scripted, choice.models))
    if isinstance(choice, WrapperModel):
        return _is_scripted(choice.wrapped)
    return choice == "test" or isinstance(choice, TestModel | FunctionModel)
