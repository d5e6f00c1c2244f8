"""Handing over the items of an `Iterator` result while the reply arrives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from endturn.errors import InvalidResult
from endturn.results.partial import ItemScanner
from endturn.results.repair import parse_json
from endturn.results.result_type import explain
from endturn.tasks.task import Task


class ItemFeed:
    """Once an item is with the caller there is no going back, so from then on any fault raises."""

    def __init__(self, task: Task[Any], deliver: Callable[[Any], object]) -> None:
        self.task = task
        self._yielded: list[Any] = []
        self._deliver = deliver
        self._source: object = None
        self._scanner: ItemScanner | None = None

    @property
    def delivered(self) -> int:
        return len(self._yielded)

    def read(self, source: object, chunk: str) -> None:
        """Take more of the arguments of the call `source`. Only a reply's first such call is read."""
        if self._source is None:
            self._source, self._scanner = source, ItemScanner()
        if source is not self._source or self._scanner is None or self.task._type.item is None:
            return
        for text in self._scanner.feed(chunk):
            try:
                raw = parse_json(text)
                item = self.task._type.item.decode(raw)
            except ValueError as error:
                self.start_over(explain(error, f"result.{self.delivered}"))
                self._source, self._scanner = source, None  # the whole reply will be refused
                return
            self._yielded.append(raw)
            self._deliver(item)

    def start_over(self, reason: str) -> None:
        if self.delivered:
            raise InvalidResult(f"after {self.delivered} items had been yielded: {reason}")
        self._source = None

    def confirm(self, raw: Any) -> None:
        """Check that the accepted result begins with what was yielded: JSON may repeat a key."""
        if self.delivered and not (isinstance(raw, list) and raw[: self.delivered] == self._yielded):
            self.start_over("the reply gave a second, different result")

    def finish(self) -> None:
        if self.task.is_successful():
            for item in self.task._value[self.delivered :]:
                self._deliver(item)
