"""`Iterator[T]` and `AsyncIterator[T]` as result types."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from typing import Any, get_origin

from pydantic import ValidationError

from endturn.results.annotations import refuse_vague
from endturn.results.context import CallContext
from endturn.results.findings import Problem, as_error
from endturn.results.json_text import parse_if_quoted
from endturn.results.result_type import ResultType


class IteratorType(ResultType):
    """A list on the wire, whose items can be read one by one."""

    item: ResultType

    def __init__(self, annotation: object, item: Any, namespace: Mapping[str, object]) -> None:
        refuse_vague(item)
        super().__init__(list[item], namespace)
        self.item = ResultType(item, namespace)
        self.is_async = get_origin(annotation) is AsyncIterator

    def decode_rest(
        self, raw: object, decoded: Sequence[object], context: CallContext | None
    ) -> list[object]:
        """The value of a whole raw answer, whose first items `item.decode` has read with this context."""
        items = parse_if_quoted(raw, list)
        if not isinstance(items, list):
            raise ValueError("result: Input should be a valid array")
        values = list(decoded)
        for index in range(len(decoded), len(items)):
            try:
                values.append(self.item.decode(items[index], context=context))
            except ValidationError as error:
                problems = [
                    Problem((index, *each["loc"]), each["input"], each["msg"]) for each in error.errors()
                ]
                raise as_error(problems) from None
        return values

    def present(self, value: Iterable[object]) -> Iterator[object] | AsyncIterator[object]:
        return one_by_one(value) if self.is_async else iter(value)

    def coerce(self, given: object, context: CallContext | None = None) -> object:
        return super().coerce(_listed(given), context)

    def check(self, value: object, context: CallContext | None = None) -> object:
        return super().check(_listed(value), context)

    def recheck(self, value: object, context: CallContext | None = None) -> object:
        return super().recheck(_listed(value), context)


def _listed(value: object) -> object:
    return list(value) if isinstance(value, Iterator) else value


async def one_by_one(items: Iterable[object]) -> AsyncIterator[object]:
    for item in items:
        yield item
