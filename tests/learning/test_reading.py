from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from endturn import Quote, Task, TaskDefinitionError, task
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
