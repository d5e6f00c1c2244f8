import pytest
from pydantic import BaseModel, Field, TypeAdapter

from endturn import Quote, demonstrations
from endturn.outlines import wrapped


class Trip(BaseModel):
    town: Quote | None = Field(description="Where it ends")
    day: Quote | None


class Fare(BaseModel):
    price: int
    town: str | None


def result(kind):
    return wrapped(TypeAdapter(kind).json_schema())


@pytest.mark.parametrize("kind", [Quote, Quote | None, list[str], int | None])
def test_a_value_or_a_list_of_values_is_bare(kind):
    assert demonstrations.is_bare_value(result(kind))


@pytest.mark.parametrize("kind", [Trip | None, list[Trip], list[Trip | Fare]])
def test_what_holds_records_is_not_bare(kind):
    assert not demonstrations.is_bare_value(result(kind))


def test_made_up_answers_have_the_form_of_the_real_one():
    single = [value for _, _, value in demonstrations.for_bare_value(result(Quote | None))]
    lists = [value for _, _, value in demonstrations.for_bare_value(result(list[Quote]))]
    assert {type(value) for value in single} == {str, type(None)}
    assert {type(value) for value in lists} == {list}
    assert [] in lists


def test_made_up_quotes_are_in_their_texts():
    for text, _, found in demonstrations.for_bare_value(result(list[Quote])):
        assert all(quote in text for quote in found)
    for _, examples in demonstrations.for_record("Extract the trip.", Trip.model_json_schema()):
        for text, answer in examples:
            assert all(quote in text for quote in answer.values() if quote)


def test_a_question_gives_the_form_only_of_what_is_not_text():
    assert demonstrations.bare_value_question("Find it.", result(list[str])) == "Find it."
    assert "integer | null" in demonstrations.bare_value_question("Find it.", result(int | None))


def test_the_real_task_has_an_empty_example_only_if_its_type_allows_one():
    task, [(_, answer)] = demonstrations.for_record("Extract the trip.", Trip.model_json_schema())[-1]
    assert task == "Extract the trip.\nFields:\ntown: Where it ends\nday"
    assert answer == {"town": None, "day": None}
    assert not demonstrations.for_record("Extract the fare.", Fare.model_json_schema())[-1].examples
