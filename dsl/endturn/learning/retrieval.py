"""Choosing the examples that a model is shown for a call."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from hashlib import sha256
from numbers import Integral
from typing import TYPE_CHECKING, Protocol

from pydantic import JsonValue

from endturn.learning.reading import Reader
from endturn.learning.rows import Row, TextSource, read_row
from endturn.options import Settings
from endturn.results.json_text import dump_json
from endturn.store import word_search
from endturn.sync import in_thread
from endturn.tasks.learned import Example
from endturn.tasks.prompt import Prompt, wire_prompt
from endturn.tasks.spec import TaskSpec
from endturn.tasks.task import Task

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction

# A search reads about this many postings, those of its rarest words, however many examples there are.
_MOST_POSTINGS = 5000


class Index(Protocol):
    """Finds the examples whose text is nearest to another."""

    @property
    def name(self) -> str:
        """Tells it from other ways of searching, in the cache key."""

    async def nearest(self, text: str, count: int) -> Sequence[int]:
        """The positions of up to `count` examples, the nearest first."""


class WordIndex:
    """Nearness by shared words, as BM25 ranks it."""

    name = "words"

    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        self._postings: dict[int, list[word_search.Posting]] = defaultdict(list)
        for position, text in enumerate(texts):
            for posting in word_search.postings("", position, text):
                self._postings[posting.term].append(posting)

    async def nearest(self, text: str, count: int) -> Sequence[int]:
        return await in_thread(lambda: self._search(text, count))

    def _search(self, text: str, count: int) -> list[int]:
        found: list[word_search.Posting] = []
        for postings in sorted(
            (self._postings.get(term, []) for term in word_search.terms("", text)), key=len
        ):
            if found and len(found) + len(postings) > _MOST_POSTINGS:
                break
            found += postings[:_MOST_POSTINGS]
        return word_search.best_matches(found, self._count, count)


class Examples:
    """A function's examples. All are shown if there are no more than `shots`, and else the nearest."""

    def __init__(
        self,
        rows: Sequence[Row],
        answers: Sequence[JsonValue],
        prompt_at: Callable[[int], Prompt],
        shots: int,
        make_index: Callable[[Sequence[str]], Index],
    ) -> None:
        self.rows = rows
        self.static = len(rows) <= shots
        self._answers = answers
        self._prompt_at = prompt_at
        self._shots = shots
        self._source = TextSource.of(rows)
        self._index = None if self.static else make_index([self._source.text(row) for row in rows])

    @cached_property
    def digest(self) -> str:
        way = self._index and [self._index.name, self._shots]
        examples = [
            (row.key, dump_json(answer)) for row, answer in zip(self.rows, self._answers, strict=True)
        ]
        return sha256(json.dumps([way, examples]).encode()).hexdigest()

    async def select(self, task: Task[object]) -> Sequence[Example]:
        positions: Sequence[int] = range(len(self.rows))
        if self._index is not None:
            nearest = await self._index.nearest(self._source.text(read_row(task)), self._shots)
            # Where few share a word, others from all over the list still show the form of an answer.
            others = range(0, len(self.rows), len(self.rows) // self._shots)
            chosen = list(dict.fromkeys([*nearest, *others]))[: self._shots]
            positions = chosen[::-1]  # a model heeds the last one most
        return [Example(self._prompt_at(position), self._answers[position]) for position in positions]


def read_examples(
    function: TaskFunction,
    examples: object,
    column: str | None,
    shots: int,
    make_index: Callable[[Sequence[str]], Index],
) -> Examples:
    """What `with_examples` was given, with no example twice."""
    reader = Reader(function, "with_examples")
    if isinstance(shots, bool) or not isinstance(shots, Integral) or shots < 1:
        raise reader.error(f"shots is a whole number from 1 up, not {shots!r}.")
    distinct = {(each.row.key, dump_json(each.answer)): each for each in reader.examples(examples, column)}
    rows = [each.row for each in distinct.values()]
    answers = [each.answer for each in distinct.values()]
    prompts = [example_prompt(each.task.spec) for each in distinct.values()]
    return Examples(rows, answers, prompts.__getitem__, int(shots), make_index)


def example_prompt(spec: TaskSpec) -> Prompt:
    """The prompt of a call, whatever options and blocks it was made under."""
    return wire_prompt(Task.from_spec(spec._replace(settings=Settings())))
