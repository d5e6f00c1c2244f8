from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import create_model

from endturn import Labels, Quote, Task, TaskDefinitionError, task
from tests.fakes import Fake, answering, success
from tests.learning.tickets import arguments_in, embedder, route

GOOD = ("my parcel", "delivery")


@task
def is_about(text: str, topic: str, strict: bool = False) -> bool:
    """Say whether the text is about the topic."""
    ...


@pytest.mark.parametrize("method", ["with_examples", "evaluate", "learn"])
@pytest.mark.parametrize(
    ("examples", "says"),
    [
        ([], "there are no examples"),
        ([GOOD, ("an invoice", "biling")], r"example 1, \('an invoice', 'biling'\): 'biling' is no valid"),
        ([GOOD, ("an invoice", 0)], "example 1.* not its index"),
        ([GOOD, ("an invoice", "1")], "example 1.* not its index"),
        ([GOOD, ("an invoice", None)], "example 1.*None is no valid"),
        ([GOOD, (7, "billing")], "example 1.*7 does not fit the parameter ticket"),
        ([GOOD, (None, "billing")], "example 1.*its ticket is missing.$"),
        ([GOOD, (None, "billing"), GOOD, ("a", "b")], "example 1.* Also bad, counting from 0: 3.$"),
        ([(None, "billing")] * 100, "example 0.* 1, 2, .* 20 and perhaps more"),
        ([GOOD, "ab"], r"example 1, 'ab': it is not a \(row, result\) pair"),
        ([(is_about.task("a", "b"), "billing")], "example 0.*another function"),
        (dict([GOOD]), r"not a dict. Pass its \.items"),
        ("my parcel", "not a str"),
        (pd.DataFrame({"ticket": ["a"], "team": ["billing"]}), 'expected="column"'),
    ],
)
def test_bad_examples_are_refused_at_once(method, examples, says):
    model, embed = answering("billing"), embedder()
    options = {"embedder": embed} if method == "learn" else {}
    with pytest.raises(TaskDefinitionError, match=f"route.{method}: .*{says}"):
        getattr(route.with_options(model=model), method)(examples, **options)
    assert not model.requests
    assert not embed.model.batches


def test_a_call_with_several_arguments_is_given_as_a_task_which_is_left_as_it_was():
    model = answering(True)
    row = is_about.task("rain", "weather", strict=True)
    assert is_about.with_options(model=model).evaluate([(row, True)]).accuracy == 1
    assert model.requests[0].context == {"text": "rain", "topic": "weather", "strict": True}
    assert row.is_pending()
    with pytest.raises(TaskDefinitionError, match=r"example 0.*'topic'"):
        is_about.evaluate([("rain", True)])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_columns_of_a_frame_fill_parameters_by_name(frame):
    table = frame({"id": [1, 2], "topic": ["sky", "sea"], "text": ["sky", "rock"], "gold": [1, 1]})
    model = Fake(lambda request: success(request.context["text"] == request.context["topic"]))
    [mistake] = is_about.with_options(model=model).evaluate(table, expected="gold").mistakes
    assert mistake.task.context == {"text": "rock", "topic": "sea", "strict": False}


def test_a_frame_with_a_gap_or_without_the_column_is_refused():
    table = pd.DataFrame({"ticket": ["a", "b"], "team": ["billing", None]})
    with pytest.raises(TaskDefinitionError, match=r"example 1.*None is no valid"):
        route.with_examples(table, expected="team")
    with pytest.raises(TaskDefinitionError, match="no column 'teams'"):
        route.with_examples(table, expected="teams")
    with pytest.raises(TaskDefinitionError, match="no data frame"):
        route.with_examples([GOOD], expected="team")


def test_labels_that_are_numbers_are_no_indices():
    @task(model=answering(2))
    def stars(review: str) -> Literal[1, 2, 3]: ...

    assert stars.evaluate([("fine", 2), ("fine", "2"), (np.str_("fine"), np.int64(2))]).accuracy == 1


def test_an_expected_quote_must_be_in_its_row():
    @task
    def city(text: str) -> Quote: ...

    city.with_examples([("I live in Oslo", "Oslo")])
    with pytest.raises(TaskDefinitionError, match=r"example 0.*'Rome'"):
        city.with_examples([("I live in Oslo", "Rome")])


def test_rows_may_be_records_and_objects_that_only_placeholders_reach():
    @dataclass
    class Mail:
        subject: str

    class User:
        def __init__(self, name):
            self.name = name

    model = answering("x")

    @task(model=model)
    def greet(mail: Mail, user: User) -> str:
        """Greet {user.name}."""

    greet.with_examples([(greet.task(Mail("hi"), User("Ann")), "Hello Ann")])(Mail("yo"), User("Bo"))
    example, call = model.requests[0].prompts
    assert "Greet Ann." in example
    assert arguments_in(example) == {"mail": {"subject": "hi"}}
    assert "Greet Bo." in call


def test_examples_do_not_become_subtasks_of_the_block_around_them():
    with Task("Plan.") as parent:
        taught = route.with_examples([GOOD])
    assert not parent.subtasks
    assert "Plan." not in repr(taught.preview("x"))


@pytest.mark.parametrize("missing", [np.nan, pd.NA])
def test_a_missing_result_in_a_pair_is_none(missing):
    @task(model=answering(None))
    def team(ticket: str) -> Literal["billing"] | None:
        """Name the team, if any."""
        ...

    assert team.evaluate([("hello", missing)]).accuracy == 1


@pytest.mark.parametrize("pairs", [np.array([GOOD]), pd.DataFrame([GOOD]).to_records(index=False)])
def test_the_rows_of_an_array_are_pairs(pairs):
    taught = route.with_options(model=answering("delivery")).with_examples(pairs, shots=np.int64(1))
    assert taught.evaluate(pairs).accuracy == 1


@pytest.mark.parametrize("collection", [set, tuple])
def test_several_labels_may_come_as_a_set_or_a_tuple(collection):
    @task(model=answering(["b", "a"]))
    def tags(text: str) -> list[Literal["a", "b"]]:
        """Tag it."""
        ...

    assert tags.evaluate([("hello", collection("ab"))]).accuracy == 1


@pytest.mark.parametrize(
    ("result_type", "expected", "answer"),
    [
        (list[Literal[1, 2]], [np.int64(2)], [2]),
        (date, np.datetime64("2027-01-01", "ns"), "2027-01-01"),
        (Labels([("a", [1]), ("b", [2])]), ("a", [1]), 0),
    ],
)
def test_numpy_values_and_unhashable_labels_are_graded(result_type, expected, answer):
    @task(model=answering(answer))
    def find(text: str) -> result_type:
        """Find it."""
        ...

    assert find.evaluate([("hello", expected)]).accuracy == 1


def test_a_column_itself_is_not_its_name():
    frame = pd.DataFrame([GOOD, GOOD], columns=["ticket", "team"])
    with pytest.raises(TaskDefinitionError, match="name the column"):
        route.evaluate(frame, expected=frame.team)


def test_a_tuple_of_arguments_is_pointed_to_task():
    with pytest.raises(TaskDefinitionError, match=r"a row is is_about\.task\(\.\.\.\)"):
        is_about.evaluate([(("a parcel", "post"), True)])


async def async_metric(expected, got):
    return True


@pytest.mark.parametrize("metric", [async_metric, lambda got: True])
def test_a_metric_that_cannot_work_is_refused_before_any_request(metric):
    model = answering("delivery")
    with pytest.raises(TaskDefinitionError, match="metric= takes a sync function"):
        route.with_options(model=model).evaluate([GOOD], metric)
    assert not model.requests


def learned_field(label_type, labels):
    record = create_model("Record", label=(label_type, ...))

    def choose(text: str):
        """Choose."""
        ...

    choose.__annotations__["return"] = record
    examples = [(text, record(label=label)) for text, label in zip(["red", "blue"], labels, strict=True)]
    return task(choose).learn(examples, embedder=embedder())


def test_a_field_whose_enum_has_dates_is_learned():
    days = Enum("Day", {"FIRST": date(2027, 1, 1), "SECOND": date(2027, 1, 2)})
    assert learned_field(days, days)("blue").label is days.SECOND


def test_labels_that_a_classifier_cannot_name_apart_are_refused():
    with pytest.raises(TaskDefinitionError, match="both written null"):
        learned_field(Literal["null", "int"] | None, ["null", None])
    sizes = Enum("Size", {"SMALL": (1, 2), "LARGE": (3, 4)})
    with pytest.raises(TaskDefinitionError, match="must be a string or a number"):
        learned_field(sizes, sizes)
