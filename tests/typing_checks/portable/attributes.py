"""The attributes and methods of what the library hands out."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, Literal, assert_type

from endturn import (
    ApprovalNeeded,
    Memory,
    Quote,
    RateLimit,
    Report,
    Scored,
    Task,
    Thread,
    events,
    split,
    using,
)

Team = Literal["a", "b"]


class Colour(Enum):
    RED = 1
    BLUE = 2


def scores(team: Scored[Team], urgent: Scored[bool], colours: Scored[list[Colour]]) -> None:
    assert_type(team.value, Team)
    assert_type(team.confidence, float)
    assert_type(team.probabilities, Mapping[Team, float])
    assert_type(urgent.probabilities, Mapping[bool, float])
    assert_type(colours.value, list[Colour])
    assert_type(colours.probabilities, Mapping[Colour, float])
    assert_type(Scored.certain(colours.value[0]), Scored[Colour])


def quotes(text: str) -> None:
    assert_type(split(text, max_chars=100), list[Quote])
    quote = split(text)[0]
    assert_type(quote.start, int)
    assert_type(quote.end, int)
    assert_type(quote.argument, str)
    assert_type(split(quote), list[Quote])


def reports(report: Report[Team]) -> None:
    assert_type(report.accuracy, float)
    assert_type(report.interval, tuple[float, float])
    assert_type(report.seen, int)
    assert_type(report.mistakes[0].task, Task[Team])
    assert_type(report.mistakes[0].expected, Team)
    assert_type(report.usage.cache_read_tokens, int)
    assert_type(report.precision["a"], float)
    assert_type(report.recall["a"], float)
    assert_type(report.confusion["a"]["b"], int)
    assert_type(report.field_accuracy, Mapping[str, float])
    assert_type(report.threshold(0.9).confidence, float)
    assert_type(report.threshold(accuracy=0.9).coverage, float)
    assert_type(report.coverage, float | None)
    assert_type(report.answered_error, float | None)
    assert_type(report.warnings, Sequence[str])


def tasks(call: Task[Team]) -> None:
    assert_type(call.model_name, str | None)
    assert_type(call.source, Literal["model", "cache", "body", "classifier", "fake"] | None)


def streams(event: events.Event) -> None:
    if isinstance(event, events.PartialResultEvent):
        assert_type(event.value, Any)  # JSON data, typed as `json.loads` types it
    if isinstance(event, events.HistoryTrimmedEvent):
        assert_type(event.omitted, int)
        assert_type(event.kept, int)


async def conversations() -> None:
    thread = Thread(window=3)
    assert_type(thread.delete(), None)
    assert_type(await thread.delete_async(), None)
    memory = Memory("facts", embedder="local")
    assert_type(memory.list(), dict[int, str])
    assert_type(await memory.list_async(), dict[int, str])
    assert_type(memory.clear(), None)
    assert_type(await memory.clear_async(), None)


def approvals(paused: ApprovalNeeded) -> None:
    for call in paused.calls:
        assert_type(call.id, str)
        assert_type(call.tool, str)
        assert_type(call.arguments, dict[str, Any])


async def allow(call: object) -> bool:
    return True


def options() -> None:
    limit = RateLimit(requests_per_minute=60, tokens_per_minute=1000)
    with using(model=["a:b", "c:d"], rate_limit=limit, batch_api=True, approve=allow):
        assert_type(Task("x", int, votes=3, output_mode="text"), Task[int])
