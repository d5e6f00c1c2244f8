"""`ClassifierPredictor`: a trained classifier at work in a task function."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from endturn.errors import InvalidResult, TaskDefinitionError
from endturn.learning.batching import Batcher
from endturn.learning.classifier.features import features_of
from endturn.learning.classifier.model import Guesses
from endturn.learning.embedding import TextEmbedder
from endturn.learning.fields import Columns
from endturn.learning.grading import grade, with_coverage
from endturn.learning.reading import call_with
from endturn.learning.report import Report
from endturn.learning.retrieval import Examples, example_prompt
from endturn.learning.rows import Row, digest_of_additions, read_row
from endturn.learning.scripts import LATIN, script_of
from endturn.learning.trained import KnownRow, Trained
from endturn.learning.vector_index import VectorIndex
from endturn.results.result_type import explain
from endturn.sync import in_thread
from endturn.tasks.inputs import Inputs
from endturn.tasks.learned import Learned, Prediction
from endturn.tasks.outcome import Answer, Outcome
from endturn.tasks.prompt import Prompt
from endturn.tasks.task import Task
from endturn.text import one_line
from endturn.usage import Usage

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction

_SHOTS = 8


def with_classifier(
    function: TaskFunction,
    trained: Trained,
    embedder: TextEmbedder,
    arguments: Sequence[Mapping[str, object]],
    usage: Usage | None = None,
) -> TaskFunction:
    """The function, answered by this classifier. `arguments` are those of `trained.rows`."""
    predictor = ClassifierPredictor(function.variant(learned=Learned()), trained, embedder, arguments, usage)
    examples = function.learned.examples
    if len(trained.embeddings):
        answers = [row.answer for row in trained.rows]
        index = partial(VectorIndex, embedder=embedder, vectors=trained.embeddings)
        examples = Examples(predictor.rows, answers, predictor.prompt_at, _SHOTS, index)
    return function.variant(learned=Learned(examples, predictor))


class ClassifierPredictor:
    """Answers the calls that it is sure enough of. Rows that arrive together are embedded together."""

    def __init__(
        self,
        function: TaskFunction,
        trained: Trained,
        embedder: TextEmbedder,
        arguments: Sequence[Mapping[str, object]],
        usage: Usage | None,
    ) -> None:
        self.trained = trained
        self.defers = trained.max_error is not None
        self.rows = [Row(known.data) for known in trained.rows]
        self._function = function
        self._embedder = embedder
        self._arguments = arguments
        self._usage = usage or Usage()
        self._columns = Columns(trained.purpose.fields)
        self._guess = Batcher(self._guess_all)
        self._scripts = {script_of(trained.source.text(row)) for row in self.rows}
        self._held: dict[str, KnownRow] = {}
        self._taught: dict[str, KnownRow] = {}
        for row, known in zip(self.rows, trained.rows, strict=True):
            if trained.method == "distill":
                self._held[row.key] = known
            elif self.defers:
                self._taught[row.loose_key] = known

    async def predict(self, task: Task[object]) -> Prediction | None:
        row = read_row(task)
        if held := self._held.get(row.key):
            if held.additions != digest_of_additions(task):
                return None
            return Prediction(held.answer, held.probabilities or {}, "cache")
        if reason := self._unlike_the_examples(row):
            if self.defers:
                return None
            raise TaskDefinitionError(f"{reason}. With max_error=, such a call would go to the model.")
        if self.trained.threshold == math.inf:
            return None
        answer, confidence = await self._guess(self.trained.source.text(row))
        if confidence < self.trained.threshold or self._contradicts_an_example(row, answer):
            return None
        return Prediction(answer.data, answer.probabilities or {}, "classifier")

    def _unlike_the_examples(self, row: Row) -> str | None:
        if row.attachments:
            return "the classifier reads only text, and this call has an attachment"
        script = script_of(self.trained.source.text(row))
        if self._embedder.knows_only_english and script not in (LATIN, *self._scripts):
            return (
                f"the local embedder knows only English, and no example was in this text's script, {script}"
            )
        for name, value in self.trained.source.fixed.items():
            if row.data.get(name) != value:
                return (
                    f"every example had {name}={one_line(repr(value), 60)}, so the classifier cannot know "
                    f"what {one_line(repr(row.data.get(name)), 60)} changes"
                )
        return None

    def _contradicts_an_example(self, row: Row, answer: Answer) -> bool:
        """The promise counts a repeated row once, which is sound only if no known row is answered wrongly."""
        known = self._taught.get(row.loose_key) if self._taught else None
        if known is None:
            return False
        taught, guessed = self._columns.targets([known.answer, answer.data])
        return known.is_disputed or bool((taught != guessed).any())

    async def _guess_all(self, texts: Sequence[str]) -> list[tuple[Answer, float]]:
        classifier, share = self.trained.classifier, self.trained.spelling_share
        embeddings = await self._embedder.embed(texts)
        guesses = await in_thread(lambda: classifier.guess(features_of(texts, embeddings, share)))
        return list(zip(self._answers(guesses), guesses.confidence.tolist(), strict=True))

    def _answers(self, guesses: Guesses) -> list[Answer]:
        return list(map(self._columns.answer, guesses.chosen, guesses.probabilities))

    def prompt_at(self, position: int) -> Prompt:
        spec = call_with(self._function, self._arguments[position]).spec
        assert spec.call is not None
        # The data is serialised already, which only values that are given to `ask` may be.
        call = spec.call._replace(asked=Inputs(self.rows[position].data))
        return example_prompt(spec._replace(call=call))

    @cached_property
    def report(self) -> Report[object]:
        """The classifier's results on rows that it was not trained on."""
        trained = self.trained
        guesses = trained.classifier.choose(trained.validation)
        tasks = []
        expected = []
        for position, answer in enumerate(self._answers(guesses)):
            task = call_with(self._function, self._arguments[position])
            task.finish(_outcome(task, answer))
            tasks.append(task)
            expected.append(task.spec.result.coerce(trained.rows[position].answer, task.spec.call_context()))

        title = (
            f"{self._function.definition.name}: {len(tasks):,} rows that the classifier was not trained on"
        )
        if trained.method == "distill":
            title += f", of {len(trained.rows):,} that the model labelled"
        report = grade(title, tasks, expected)
        if self.defers:
            wrong = {mistake.task for mistake in report.mistakes}
            is_answered = guesses.confidence >= trained.threshold
            scores = [task not in wrong for task, kept in zip(tasks, is_answered, strict=True) if kept]
            report = with_coverage(report, scores)
        return replace(report, usage=self._usage, warnings=trained.warnings)


def _outcome(task: Task[object], answer: Answer) -> Outcome:
    try:
        value = task.spec.result.decode(answer.data, True, task.spec.call_context(answer.probabilities))
    except ValueError as error:
        return Outcome.failed(InvalidResult(f"the classifier's answer was rejected: {explain(error)}"))
    return Outcome.success(value, "classifier", answer=answer)
