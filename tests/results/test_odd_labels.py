"""Labels whose names or values are easily misread."""

from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, SecretStr, create_model

from endturn import InvalidResult, Scored, Task, TaskDefinitionError
from endturn.results.compiler import compile_result
from tests.fakes import Fake, answering

Stars = Literal["1 star", "2 stars", "3 stars"]
Day = Enum("Day", {"FIRST": date(2027, 1, 1), "SECOND": date(2027, 1, 2)})
Price = Enum("Price", {"LOW": Decimal("1.5"), "HIGH": Decimal("9")})
Size = Enum("Size", {"SMALL": (1, 2), "LARGE": (3, 4)})


@pytest.mark.parametrize(("labels", "number"), [(Stars, 2), (Stars, "1"), (Literal["yes", "no"], 0)])
def test_a_number_that_may_be_short_for_another_name_is_an_index_only_if_one_was_asked_for(labels, number):
    result = compile_result(labels)
    assert result.decode(number, by_name=False) == labels.__args__[int(number)]
    with pytest.raises(ValueError, match="is no label"):
        result.decode(number, by_name=True)


def test_an_index_that_agrees_with_the_name_is_read():
    assert compile_result(Literal["no", "yes"]).decode(1, by_name=True) == "yes"


@pytest.mark.parametrize(
    ("labels", "text", "meant"),
    [
        (bool, "Yes.", True),
        (bool, "**No.**", False),
        (["spam", "ham"], "```\nham\n```", "ham"),
        (["U.S", "U.S."], "U.S.", "U.S."),
        (["C", "C*"], "**C***", "C*"),
        (["1.1", "1.10"], "1.10", "1.10"),
    ],
)
def test_a_label_that_is_the_whole_text_is_read(labels, text, meant):
    assert Task("Choose.", labels, model=Fake(text), retries=0).run() == meant


@pytest.mark.parametrize("text", ["Not spam.", "**spam** or **ham**", "spam?", "spam..."])
def test_text_that_only_mentions_a_label_is_sent_back(text):
    with pytest.raises(InvalidResult):
        Task("Choose.", ["spam", "ham"], model=Fake(text), retries=0).run()


@pytest.mark.parametrize(
    ("field", "sent", "meant"),
    [
        (Day, "2027-01-02", Day.SECOND),
        (Price | None, "1.5", Price.LOW),
        (list[Size], [[3, 4]], [Size.LARGE]),
        (Literal[Day.FIRST], "2027-01-01", Day.FIRST),
        (dict[Day, int], {"2027-01-01": 1}, {Day.FIRST: 1}),
    ],
)
def test_a_field_takes_an_enums_value_as_its_schema_shows_it(field, sent, meant):
    record = create_model("Record", chosen=(field, ...))
    assert Task("Choose.", record, model=answering({"chosen": sent}), retries=0).run().chosen == meant


def test_a_scored_field_takes_it_too():
    record = create_model("Record", day=(Scored[Day], ...))
    result = Task("Choose.", record, model=answering({"day": "2027-01-02"}), votes=2, retries=0).run()
    assert result.day.probabilities == {Day.FIRST: 0, Day.SECOND: 1}


def test_a_field_whose_enum_has_no_json_form_is_refused():
    record = create_model("Record", tool=(Enum("Tool", {"SAW": object()}), ...))
    with pytest.raises(TaskDefinitionError, match="Tool has a value that JSON cannot hold"):
        Task("Choose.", record)


def test_votes_differ_in_fields_that_are_masked_or_excluded():
    class Login(BaseModel):
        password: SecretStr
        pin: int = Field(exclude=True)

    rare, common = {"password": "a", "pin": 1}, {"password": "b", "pin": 2}
    assert Task("Find it.", Login, model=answering(rare, common, common), votes=3).run().pin == 2
