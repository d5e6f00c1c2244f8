import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Literal, TypedDict
from uuid import UUID

import narwhals
import pandas
import polars
import pyarrow
import pytest
from pydantic import BaseModel, FutureDate
from pydantic_ai import Tool

from endturn import MapError, Quote, Scored, TaskDefinitionError, Thread, ask, budget, task, using
from tests.fakes import Fake, answering, call, echo, success


@pytest.fixture(params=[pandas.DataFrame, polars.DataFrame, pyarrow.table], ids=["pandas", "polars", "arrow"])
def make(request):
    return request.param


def cells(frame, column):
    series = narwhals.from_native(frame)[column]
    return [None if is_null else cell for cell, is_null in zip(series, series.is_null(), strict=True)]


def schema(frame):
    return narwhals.from_native(frame).schema


@task
def same(text: str, tone: str = "dry") -> str:
    """Repeat it."""
    ...


class Level(Enum):
    LOW = 1


class Triage(BaseModel):
    team: Literal["billing", "delivery"]
    urgent: bool
    count: int
    level: Level


@task
def triage(text: str) -> Triage:
    """Sort it."""
    ...


TRIAGE = {"team": "billing", "urgent": True, "count": 2**60 + 1, "level": 1}


def test_it_adds_a_column_named_after_the_function_and_leaves_the_table_alone(make):
    frame = make({"id": [1, 2], "text": ["a", "b"]})
    labelled = same.with_options(model=(model := echo())).map_frame(frame, tone="warm")
    assert type(labelled) is type(frame)
    assert list(schema(labelled)) == ["id", "text", "same", "error"]
    assert cells(labelled, "same") == ["a", "b"]
    assert cells(labelled, "error") == [None, None]
    assert list(schema(frame)) == ["id", "text"]
    assert model.requests[0].context == {"text": "a", "tone": "warm"}


def test_a_missing_cell_fails_only_its_row_and_the_columns_keep_their_types(make):
    with using(model=(model := answering(TRIAGE))):
        labelled = triage.map_frame(make({"text": [None, "a"]}), prefix="new_")
    assert len(model.requests) == 1
    assert cells(labelled, "new_team") == [None, "billing"]
    assert cells(labelled, "new_count") == [None, 2**60 + 1]
    assert cells(labelled, "new_level") == [None, "LOW"]
    assert "'text' is missing" in cells(labelled, "new_error")[0]
    assert schema(labelled)["new_urgent"] == narwhals.Boolean


def test_many_missing_cells_do_not_stop_the_rest(make):
    labelled = same.with_options(model=echo()).map_frame(make({"text": [None] * 100 + ["a"]}))
    assert cells(labelled, "same")[-1] == "a"


def test_an_empty_table_gets_the_same_columns(make):
    frame = make({"text": ["a"]})
    with using(model=answering(TRIAGE)):
        assert schema(triage.map_frame(frame[:0])) == schema(triage.map_frame(frame))


@pytest.mark.parametrize(
    ("annotation", "reply"),
    [
        (str, "a"),
        (datetime, "2027-01-02T01:00"),
        (timedelta, "PT1H"),
        (list[UUID], [str(UUID(int=1))]),
        (FutureDate, "2999-01-01"),
    ],
    ids=str,
)
def test_a_column_has_its_type_though_every_row_failed(make, annotation, reply):
    @task(model=answering(reply))
    def it(text: str) -> annotation: ...

    frame = narwhals.from_native(make({"text": ["a", None]}))
    answered, failed = (it.map_frame(frame[row : row + 1].to_native()) for row in (0, 1))
    if make is pandas.DataFrame:
        assert answered.dtypes.equals(failed.dtypes)
    else:
        assert schema(answered) == schema(failed)


def test_a_pandas_index_is_kept_even_with_repeats():
    frame = pandas.DataFrame({"text": ["a", "b", "c"], 7: [1, 2, 3]}, index=["y", "x", "y"])
    labelled = same.with_options(model=echo()).map_frame(frame)
    assert labelled.index.equals(frame.index)
    assert labelled["same"].tolist() == ["a", "b", "c"]


def test_a_scored_label_gets_a_confidence_column(make):
    class Scores(TypedDict):
        team: Scored[Literal["billing", "delivery"]]

    @task(votes=4, concurrency=1)
    def urgent(text: str) -> Scored[bool]: ...

    @task
    def score(text: str) -> Scores:
        return {"team": Scored("billing", 0.5, {})}

    with using(model=answering(True, True, True, False)):
        labelled = urgent.map_frame(score.map_frame(make({"text": ["a"]}), prefix="x_"))
    assert cells(labelled, "x_team") == ["billing"]
    assert cells(labelled, "x_team_confidence") == [0.5]
    assert cells(labelled, "urgent") == [True]
    assert cells(labelled, "urgent_confidence") == [0.75]


@dataclass
class Line:
    item: str
    price: float


@pytest.mark.parametrize(
    ("annotation", "replies", "expected"),
    [
        (list[Literal["a", "b"]], [[], ["b"]], [[], ["b"]]),
        (list[Line], [[], [{"item": "a", "price": 1}]], [[], [{"item": "a", "price": 1.0}]]),
        (Iterator[int], [[1], [2, 3]], [[1], [2, 3]]),
        (Quote | None, ["a", None], ["a", None]),
        (time, ["10:30"], [time(10, 30)]),
        (date, ["2027-01-02"], [date(2027, 1, 2)]),
        (datetime, ["2027-01-02T01:00+01:00", "2027-01-02T00:00Z"], [datetime(2027, 1, 2, tzinfo=UTC)] * 2),
        (Decimal, ["12345678901234567.89", "0.001"], [Decimal("12345678901234567.89"), Decimal("0.001")]),
        (UUID, [str(UUID(int=1))], [str(UUID(int=1))]),
    ],
    ids=str,
)
def test_results_keep_their_values(make, annotation, replies, expected):
    @task(model=answering(*replies), concurrency=1)
    def it(text: str) -> annotation: ...

    labelled = narwhals.from_native(it.map_frame(make({"text": ["a"] * len(replies) + [None]})))
    found = labelled.head(len(replies))["it"]
    assert found.drop_nulls().to_list() == [each for each in expected if each is not None]
    assert labelled["it"].is_null().to_list() == [each is None for each in (*expected, None)]


@pytest.mark.parametrize(
    ("annotation", "replies"), [(int, [1, 10**30]), (int | str, [1, "1"]), (dict[str, int], [{"a": 1}, {}])]
)
def test_what_no_column_type_holds_is_an_object_in_pandas_and_json_elsewhere(make, annotation, replies):
    @task(model=answering(*replies), concurrency=1)
    def it(text: str) -> annotation: ...

    found = narwhals.from_native(it.map_frame(make({"text": ["a", "b"]})))["it"].to_list()
    assert (found if make is pandas.DataFrame else list(map(json.loads, found))) == replies


@pytest.mark.parametrize(
    ("columns", "keywords", "reason"),
    [
        (["body"], {}, "same: .*no column for the parameter 'text'"),
        (["text", "same"], {}, "already has 'same'.*prefix="),
        (["text", "x_error"], {"prefix": "x_"}, "already has 'x_error'"),
        (["text", "tone"], {"tone": "warm"}, "'tone' is both a column and a keyword"),
        (["body"], {"text": "a"}, "every row would make the same call"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_before_any_request(make, columns, keywords, reason):
    with using(model=(model := echo())), pytest.raises(TaskDefinitionError, match=reason):
        same.map_frame(make({column: ["a"] for column in columns}), **keywords)
    assert model.requests == []


def test_a_wrong_keyword_and_a_field_named_error_are_refused():
    class Report(BaseModel):
        error: str

    @task
    def report(text: str) -> Report: ...

    with pytest.raises(TypeError, match="with_options"):
        same.map_frame(pandas.DataFrame({"text": []}), concurrency=2)
    with pytest.raises(TaskDefinitionError, match="two columns named 'error'"):
        report.map_frame(pandas.DataFrame({"text": ["a"]}))


def test_a_failed_row_has_its_reason_and_an_early_stop_raises(make):
    frame = make({"text": ["good", "bad", "good"]})
    model = Fake(lambda request: success(TRIAGE if request.context["text"] == "good" else 5))
    with using(model=model, retries=0, concurrency=1):
        labelled = triage.map_frame(frame)
        with budget(requests=1), pytest.raises(MapError, match=r"triage\.map_frame.*stopped early") as raised:
            triage.map_frame(frame)
    assert cells(labelled, "team") == ["billing", None, "billing"]
    assert [error is not None for error in cells(labelled, "error")] == [False, True, False]
    assert raised.value.tasks[0].result.team == "billing"


def test_an_async_method_with_a_body_and_positional_parameters(make):
    class Desk:
        @task(model=echo())
        async def answer(self, text: str, /, *, price: float | None) -> str:
            if price is not None:
                ask()
            return "free"

    frame = make({"price": [1.5, None], "text": ["a", "b"]})
    assert cells(asyncio.run(Desk().answer.map_frame(frame)), "answer") == ["a", "free"]


def test_whole_numbers_stay_whole_though_pandas_made_them_floats():
    @task
    def kind(count: int | None) -> str:
        return repr(count)

    assert cells(kind.map_frame(pandas.DataFrame({"count": [3, None]})), "kind") == ["3", "None"]


def test_it_shares_the_cache_with_map(tmp_path):
    frame = polars.DataFrame({"text": ["a", "b"]})
    with using(model=(model := echo()), cache=tmp_path / "cache.db"):
        same.map(["a", "b"])
        assert cells(same.map_frame(frame), "same") == ["a", "b"]
    assert len(model.requests) == 2


def test_it_takes_fakes(fake_tasks):
    fake_tasks.returns(same, lambda text, tone: text.upper())
    assert cells(same.map_frame(polars.DataFrame({"text": ["a", "b"]})), "same") == ["A", "B"]


class Tree(BaseModel):
    left: "Tree | None" = None
    middle: "Tree | None" = None
    right: "Tree | None" = None


def test_a_recursive_result_and_an_error_that_is_not_utf8_lose_no_rows(make):
    @task
    def grow(text: str) -> Tree:
        if text == "bad":
            raise OSError("no file \udcff")
        return Tree(left=Tree())

    grown = grow.map_frame(make({"text": ["good", "bad"]}))
    assert "middle" in str(cells(grown, "left")[0])
    assert cells(grown, "error") == [None, "OSError: no file \\udcff"]


@pytest.mark.parametrize(
    ("annotation", "reply", "shown"),
    [(datetime, "9999-12-31T23:00:00-05:00", "9999-12-31"), (timedelta, "P999999999D", "99|2739726")],
)
def test_a_time_past_the_range_of_a_column_loses_no_rows(make, annotation, reply, shown):
    @task(model=answering(reply))
    def it(text: str) -> annotation: ...

    [cell] = cells(it.map_frame(make({"text": ["a"]})), "it")
    assert re.search(shown, str(cell))


def test_fields_that_a_record_does_not_name_are_kept(make):
    class Open(BaseModel, extra="allow"):
        name: str

    class Outer(BaseModel, extra="allow"):
        inner: Open

    @task(model=answering({"inner": {"name": "a", "size": 1}, "note": "b"}))
    def it(text: str) -> Outer: ...

    labelled = it.map_frame(make({"text": ["a"]}))
    assert "size" in cells(labelled, "inner")[0]
    assert "note" in cells(labelled, "extra")[0]


def test_cells_arrive_in_the_type_of_their_parameter():
    @task
    def shown(code: str | None, day: date, level: Level, price: float) -> str:
        return repr((code, day, level.name, price))

    days = pandas.to_datetime(["2027-01-02", "2027-01-03"])
    frame = pandas.DataFrame({"code": [12345, None], "day": days, "level": ["LOW", 1], "price": [1.0, 2.0]})
    assert cells(shown.map_frame(frame), "shown") == [
        "('12345', datetime.date(2027, 1, 2), 'LOW', 1.0)",
        "(None, datetime.date(2027, 1, 3), 'LOW', 2.0)",
    ]


def test_rows_that_wait_for_approval_can_be_resumed():
    def refund() -> str:
        return "Refunded."

    @task(tools=[Tool(refund, requires_approval=True)], thread=(thread := Thread()))
    def settle(text: str) -> str:
        """Settle it."""

    with using(
        model=Fake(lambda request: success(request.returns[0]) if request.returns else call("refund"))
    ):
        with pytest.raises(MapError, match="waits for approval") as caught:
            settle.map_frame(polars.DataFrame({"text": ["a", "b"]}))
        [pending] = caught.value.__cause__.calls
        assert settle.resume(thread, approved=[pending.id]) == "Refunded."
