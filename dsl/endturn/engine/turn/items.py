"""`ItemStream`: handing over the items of an `Iterator` result while the reply arrives."""

from __future__ import annotations

from collections.abc import Callable

from endturn.engine.turn.output_tools import SUCCESS
from endturn.errors import InvalidResult
from endturn.results.context import CallContext
from endturn.results.item_scanner import ItemScanner
from endturn.results.iterator_type import IteratorType
from endturn.results.json_text import parse_json
from endturn.results.result_type import explain
from endturn.tasks.task import Task


class ItemStream:
    """Delivers each item once it is whole and valid. After the first, a fault can only raise."""

    def __init__(self, task: Task[object], deliver: Callable[[object], object]) -> None:
        self.task = task
        self._delivered: list[object] = []
        self._values: list[object] = []
        self._deliver = deliver
        self._source: object = None
        self._scanner: ItemScanner | None = None
        self._context: CallContext | None = None

    @property
    def delivered(self) -> int:
        return len(self._delivered)

    def read(self, source: object, chunk: str) -> None:
        """Take more of the arguments of the call `source`. Only a reply's first such call is read."""
        spec = self.task.spec
        if self._source is None:
            self._source = source
            self._scanner = ItemScanner([SUCCESS])
            self._context = spec.call_context()
        if source is not self._source or self._scanner is None or spec.result.item is None:
            return
        for text in self._scanner.feed(chunk):
            try:
                raw = parse_json(text)
                item = spec.result.item.decode(raw, context=self._context)
            except ValueError as error:
                self.start_over(explain(error, f"result.{self.delivered}"))
                self._source, self._scanner = source, None  # the whole reply will be rejected
                return
            self._delivered.append(raw)
            self._deliver(item)
            self._values.append(item)

    def start_over(self, reason: str) -> None:
        if self.delivered:
            raise InvalidResult(f"after {self.delivered} items had been yielded: {reason}")
        self._source = None

    def decode(self, raw: object) -> object:
        """The whole result of a reply whose first items are delivered. Their validators do not run again."""
        result = self.task.spec.result
        # JSON may repeat a key.
        if not (
            isinstance(result, IteratorType)
            and isinstance(raw, list)
            and raw[: self.delivered] == self._delivered
        ):
            raise ValueError("the reply gave a second, different result")
        return result.decode_rest(raw, self._values, self._context)

    def finish(self) -> None:
        """Deliver the items that did not come in a stream."""
        if self.task.outcome is not None and self.task.is_successful():
            for item in self.task.outcome.value[self.delivered :]:
                self._deliver(item)
