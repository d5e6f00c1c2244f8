"""The methods by which a task function takes examples, is evaluated, and learns."""

from __future__ import annotations

import os
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from endturn.errors import SetupError
from endturn.sync import run_sync

if TYPE_CHECKING:
    from pydantic_ai import Embedder

    from endturn.functions.function import TaskFunction
    from endturn.learning.grading import Metric
    from endturn.learning.predictor import ClassifierPredictor
    from endturn.learning.report import Report
    from endturn.learning.retrieval import Index
    from endturn.tasks.task import Task

T = TypeVar("T")


class LearningMethods:
    """The part of `TaskFunction` that `endturn.learning` carries out.

    Examples are `(row, result)` pairs, where a row is the first argument or a `.task(...)`.
    They may also be a data frame, whose column `expected` has the results.
    """

    @property
    def _function(self) -> TaskFunction:
        return cast("TaskFunction", self)

    def with_examples(
        self,
        examples: object,
        shots: int = 8,
        embedder: Literal["local"] | Embedder | None = None,
        *,
        expected: str | None = None,
    ) -> TaskFunction:
        """The same function, which shows the model these examples, or the `shots` nearest to each call.

        Nearness is by meaning if there is an `embedder`, and else by words.
        """
        from endturn.learning.retrieval import WordIndex, read_examples

        make_index: Callable[[Sequence[str]], Index] = WordIndex
        if embedder is not None:
            with _extra_for("with_examples(embedder=...)"):
                from endturn.learning.embedding import TextEmbedder
                from endturn.learning.vector_index import VectorIndex
            make_index = partial(VectorIndex, embedder=TextEmbedder(embedder))
        function = self._function
        read = read_examples(function, examples, expected, shots, make_index)
        return function.variant(learned=function.learned._replace(examples=read))

    def evaluate(
        self, examples: object, metric: Metric | None = None, *, expected: str | None = None
    ) -> Report[object] | Coroutine[object, None, Report[object]]:
        """Run the function on each example's row, and report how often it gave that example's result.

        `metric(expected, got)` replaces equality. For an `async def` task, await it.
        """
        from endturn.learning.evaluation import Evaluation

        evaluation = Evaluation(self._function, examples, expected, metric)
        if self._function.definition.is_async:

            async def run() -> Report[object]:
                await self._run_tasks("evaluate", evaluation.tasks)
                return evaluation.report()

            return run()
        run_sync(self._run_tasks("evaluate", evaluation.tasks))
        return evaluation.report()

    def learn(
        self,
        examples: object,
        max_error: float | None = None,
        *,
        embedder: Literal["local"] | Embedder = "local",
        expected: str | None = None,
    ) -> TaskFunction | Coroutine[object, None, TaskFunction]:
        """The same function, answered by a classifier that is trained on these examples.

        With `max_error`, it answers only where it is sure enough to be wrong on at most that share of
        all rows, and the model gets the rest. For an `async def` task, await it.
        """
        with _extra_for("learn"):
            from endturn.learning.supervised import Learning

        return self._result_of(Learning(self._function, examples, expected, max_error, embedder).run())

    def distill(
        self, rows: object, max_error: float = 0.05, *, embedder: Literal["local"] | Embedder = "local"
    ) -> TaskFunction | Coroutine[object, None, TaskFunction]:
        """The same function, answered where it can be by a classifier that the model has taught.

        The model labels as few of the rows as it can. The classifier differs from it on at most
        `max_error` of all rows. For an `async def` task, await it.
        """
        with _extra_for("distill"):
            from endturn.learning.distilling import Distilling

        run_tasks = partial(self._run_tasks, "distill")
        return self._result_of(Distilling(self._function, rows, max_error, embedder, run_tasks).run())

    @property
    def report(self) -> Report[object]:
        """The classifier's results on rows that it was not trained on."""
        if self._classifier is None:
            raise AttributeError("Only what learn, distill or load returns has a report. Use evaluate.")
        return self._classifier.report

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier to one file, which holds the texts of its examples too."""
        if self._classifier is None:
            raise self._function.definition.refusal("it has no classifier to save. Save what learn returns.")
        from endturn.learning import file

        file.write(self._classifier.trained, path)

    def load(
        self, path: str | os.PathLike[str], *, embedder: Literal["local"] | Embedder = "local"
    ) -> TaskFunction:
        """The same function, with the classifier that `save` wrote for its labels and instructions."""
        with _extra_for("load"):
            from endturn.learning.loading import load

        return load(self._function, path, embedder)

    @property
    def _classifier(self) -> ClassifierPredictor | None:
        return cast("ClassifierPredictor | None", self._function.learned.predictor)

    def _result_of(self, work: Coroutine[object, None, T]) -> T | Coroutine[object, None, T]:
        return work if self._function.definition.is_async else run_sync(work)

    async def _run_tasks(self, method: str, tasks: list[Task[object]]) -> None:
        """Run tasks as the rows of a map. Only an early stop raises, and invalid results cause none."""
        from endturn.engine.early_stop import EarlyStop
        from endturn.functions.mapping import MapRun

        name = f"{self._function.definition.name}.{method}"
        await MapRun(name, tasks[0].spec.settings, EarlyStop(counts_invalid=False)).finish(tasks)


@contextmanager
def _extra_for(feature: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(f"{feature} needs {error.name}: install endturn's `learn` extra.") from error
