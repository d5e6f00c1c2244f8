from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel

from endturn import Quote, Scored, task
from tests.local.asking import SMALLEST, ask, refusal, result_of

TEXT = "This is about a blue car."
Colour = Literal["red", "green", "blue"]


class Kind(Enum):
    CAR = "car"
    FRUIT = "fruit"


class Thing(BaseModel):
    colour: Colour
    kind: Kind


class Listing(BaseModel):
    count: Literal[1, 2] | None
    thing: Thing
    is_new: bool = False
    shades: list[Colour]
    similar: "Listing | None" = None


def test_each_label_field_gets_probabilities_under_its_path():
    class Sale(BaseModel):
        thing: Thing
        is_new: bool = False
        shades: list[Colour]

    response = ask(Sale, TEXT)
    probabilities = response.provider_details["probabilities"]
    assert list(probabilities) == [
        "result.thing.colour",
        "result.thing.kind",
        "result.is_new",
        "result.shades",
    ]
    assert list(probabilities["result.is_new"]) == ["true", "false"]
    assert Sale.model_validate(result_of(response)).thing == Thing(colour="blue", kind=Kind.CAR)
    assert all(probabilities["result.shades"][shade] > 0 for shade in result_of(response)["shades"])


def test_the_fields_of_a_recursive_record_are_asked_once():
    response = ask(Listing, TEXT, max_tokens=20)
    assert not any("similar" in path for path in response.provider_details["probabilities"])


def test_a_field_that_the_refusal_names_is_the_one_that_changes():
    first = ask(Thing, TEXT)
    second = ask(Thing, TEXT, then=refusal(first, "result.colour: Not in stock"))
    assert second.provider_details["probabilities"]["result.colour"]["blue"] == 0
    assert second.provider_details["probabilities"]["result.kind"]["car"] > 0


def test_a_refused_record_of_labels_is_not_given_again():
    first = ask(Thing, TEXT)
    assert result_of(ask(Thing, TEXT, then=refusal(first))) != result_of(first)


def test_the_fields_of_a_long_text_share_one_reading_of_it():
    ask(Thing, "The first row estimates the bias. " * 50)
    usage = ask(Thing, "A lorry passed by. " * 90 + TEXT).usage
    assert usage.cache_read_tokens > 0.5 * usage.input_tokens


def test_a_task_gets_scored_fields_and_quotes():
    class Advert(BaseModel):
        colour: Scored[Colour]
        is_vehicle: Scored[bool]
        thing: Quote

    @task(model=f"local:{SMALLEST}")
    def read(text: str) -> Advert:
        """Extract the thing for sale."""
        ...

    advert = read(TEXT)
    assert advert.colour.value == "blue"
    assert sum(advert.is_vehicle.probabilities.values()) == pytest.approx(1)
    assert TEXT[advert.thing.start : advert.thing.end] == advert.thing
