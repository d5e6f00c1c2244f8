from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import Field, TypeAdapter

from endturn.label_turns import label_turns


class Team(Enum):
    CARDS = "card_arrival"
    SALES = "sales"
    LEGAL = "legal"


def turns_of(kind):
    return label_turns(TypeAdapter(kind).json_schema())


def test_each_label_gets_a_text_in_plain_words():
    assert dict(turns_of(Team | None)) == {
        "This is about card arrival.": "card_arrival",
        "This is about sales.": "sales",
        "This is about legal.": "legal",
        "This is about something else.": None,
    }


def test_a_list_is_shown_with_none_one_and_two_labels():
    assert {len(answer) for _, answer in turns_of(list[Team])} == {0, 1, 2}


@pytest.mark.parametrize("bounds", [{"min_length": 1}, {"max_length": 1}, {"min_length": 2}])
def test_no_answer_breaks_the_bounds_of_a_list(bounds):
    kind = Annotated[list[Team], Field(**bounds)]
    turns = turns_of(kind)
    assert turns
    for _, answer in turns:
        TypeAdapter(kind).validate_python(answer)


@pytest.mark.parametrize(
    "kind", [str, bool, Literal[1, 2], list[str], Literal[tuple(f"label {n}" for n in range(200))]]
)
def test_other_results_get_no_turns(kind):
    assert turns_of(kind) == []
