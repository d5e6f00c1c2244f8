"""What a task function may have learned from its user's rows, as the engine sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from pydantic import JsonValue

    from endturn.tasks.outcome import Probabilities
    from endturn.tasks.prompt import Prompt
    from endturn.tasks.task import Task


class Example(NamedTuple):
    """A call and its right answer, which the model is shown as an earlier turn."""

    prompt: Prompt
    answer: JsonValue
    """With labels by name."""


class ExampleSource(Protocol):
    """Chooses the examples for each call."""

    @property
    def digest(self) -> str:
        """Stands for all the examples and the way of choosing, in the cache key."""

    @property
    def static(self) -> bool:
        """Whether every call gets the same examples."""

    async def select(self, task: Task[object]) -> Sequence[Example]:
        """The examples, in the order in which they are shown."""


class Prediction(NamedTuple):
    """An answer that needed no request."""

    answer: JsonValue
    probabilities: Probabilities
    source: Literal["classifier", "cache"]


class Predictor(Protocol):
    """Answers calls in the model's place."""

    @property
    def defers(self) -> bool:
        """Whether the model is asked when a validator rejects a prediction. If not, the task fails."""

    async def predict(self, task: Task[object]) -> Prediction | None:
        """The answer, or `None` to leave the call to the model."""


class Learned(NamedTuple):
    """The examples and the predictor of a task function. Most have neither."""

    examples: ExampleSource | None = None
    predictor: Predictor | None = None
