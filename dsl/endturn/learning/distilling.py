"""`distill`: training a classifier on the model's own answers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from endturn.errors import MapError
from endturn.learning.classifier import Floats
from endturn.learning.classifier.rounds import Rounds, check_size
from endturn.learning.predictor import with_classifier
from endturn.learning.rows import digest_of_additions
from endturn.learning.trained import KnownRow, Trained
from endturn.learning.training import Training, set_threshold
from endturn.sync import in_thread
from endturn.tasks.task import Task
from endturn.text import one_line
from endturn.usage import Usage

if TYPE_CHECKING:
    from pydantic_ai import Embedder

    from endturn.functions.function import TaskFunction

# A random sample of this size stands for any number of rows.
_MOST_ROWS = 50_000


class Distilling:
    """One call of `distill`. Making it reads and checks the rows, on the caller's thread.

    The same rows and answers always lead to the same next round, which is how a cache resumes it.
    """

    def __init__(
        self,
        function: TaskFunction,
        rows: object,
        max_error: float,
        embedder: Literal["local"] | Embedder,
        run_tasks: Callable[[list[Task[object]]], Awaitable[object]],
    ) -> None:
        teacher = function.variant(learned=function.learned._replace(predictor=None))
        self._training = training = Training(teacher, "distill", max_error, embedder)
        self._max_error = max_error
        self._run_tasks = run_tasks
        # Each stays where it first came, so a row's chance of being checked grows with its repeats.
        distinct = {row.key: (task, row) for task, row in training.reader.sample(rows, _MOST_ROWS)}
        self._tasks = [task for task, _ in distinct.values()]
        self._rows = [row for _, row in distinct.values()]
        self._reading = training.reading(self._rows)
        self._known: dict[int, KnownRow] = {}
        self._failed: list[Task[object]] = []
        self._usage = Usage()

    async def run(self) -> TaskFunction:
        training = self._training
        source, share, notes = self._reading
        features, embeddings = await training.features([source.text(row) for row in self._rows], share)
        hints = await training.hints(features, share)
        size = check_size(len(features), self._max_error)
        checked = await self._ask(range(size), must_succeed=size > 0)

        rounds = Rounds(training.columns.heads, hints, features[size:], size, self._max_error)
        while len(rounds.wanted):
            answered = await self._ask((rounds.wanted + size).tolist(), must_succeed=not len(rounds.trained))
            await in_thread(
                partial(rounds.learn, np.array(answered, np.intp) - size, self._targets(answered))
            )

        confidence: Floats = np.zeros(0)
        wrong = np.ones(size, bool)  # where the model failed, the classifier may be wrong
        validation = rounds.validation.probabilities
        if size:
            guesses = await in_thread(partial(rounds.classifier.guess, features[:size]))
            confidence = guesses.confidence
            validation = guesses.probabilities[checked]
            wrong[checked] = rounds.classifier.choose(validation).differ_from(self._targets(checked))
        least, warnings = set_threshold(confidence, wrong, self._max_error)
        if self._failed:
            first = one_line(self._failed[0].error or "", 200)
            warnings.append(f"The model failed on {len(self._failed):,} rows. The first: {first}")

        trained = Trained(
            method="distill",
            purpose=training.purpose,
            source=source,
            spelling_share=share,
            classifier=rounds.classifier,
            max_error=self._max_error,
            threshold=least,
            rows=list(self._known.values()),
            validation=validation,
            embeddings=embeddings[:0].copy(),
            warnings=warnings + notes,
        )
        arguments = [self._tasks[at].spec.inputs.resolved() for at in self._known]
        return with_classifier(training.function, trained, training.embedder, arguments, self._usage)

    async def _ask(self, positions: Sequence[int], must_succeed: bool) -> list[int]:
        """Have the model label these rows, and return those that it did."""
        tasks = [self._tasks[at] for at in positions]
        if tasks:
            await self._run_tasks(tasks)
        for at, task in zip(positions, tasks, strict=True):
            self._usage.add(task.usage)
            if task.is_successful():
                self._known[at] = self._as_known(at, task)
            elif task.is_failed():
                self._failed.append(task)
        answered = [at for at in positions if at in self._known]
        if must_succeed and not answered:
            reason = tasks[0].error or "it was skipped"
            name = self._training.function.definition.name
            raise MapError(
                f"{name}.distill: the model labelled none of {len(tasks)} rows. The first: {reason}", tasks
            )
        return answered

    def _targets(self, positions: Sequence[int]) -> Floats:
        return self._training.targets([self._known[at].answer for at in positions])

    def _as_known(self, position: int, task: Task[object]) -> KnownRow:
        assert task.outcome is not None
        result, value, given = task.spec.result, task.outcome.value, task.outcome.answer
        if given and task.spec.result_validator:  # it will run again on whatever is answered from this
            value = result.decode(given.data, True, task.spec.call_context(given.probabilities))
        answer = result.to_raw(value)
        figures = given and given.probabilities
        if not figures and result.scored_paths:  # a body or a fake answered
            [certain] = self._training.targets([answer])
            figures = self._training.columns.answer(certain > 0, certain).probabilities
        probabilities = {path: dict(each) for path, each in figures.items()} if figures else None
        return KnownRow(self._rows[position].data, answer, probabilities, additions=digest_of_additions(task))
