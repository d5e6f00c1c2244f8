"""What a self-hosted model is told."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

from endturn import Labels, Quote, Task, TaskFailed, Thread, task


class Booking(BaseModel):
    date: str | None = None
    people: int | None


class Guest(BaseModel):
    name: str
    people: int | None


class Ideas(BaseModel):
    names: list[str]


@task
def route(priority: int, ticket: str) -> Literal["card_lost", "refund"]:
    """Route the ticket."""
    ...


def said_by(role, server):
    messages = json.loads(server.records[-1]["body"])["messages"]
    return [message["content"] for message in messages if message["role"] == role]


@pytest.mark.parametrize(
    "options",
    [{}, {"output_mode": "text"}, {"output_mode": "tool", "model_settings": {"tool_choice": "auto"}}],
)
def test_there_is_one_system_message(server, options):
    server.reset(default={"value": {"result": "refund"}})
    route.with_options(instructions="Be brief.", **options)(1, "Hello")
    [told] = said_by("system", server)
    assert told.startswith("Be brief.\n\nRoute the ticket.\n\n")


def test_labels_and_descriptions_are_shown_in_their_own_script(server):
    Task("Choose.", Labels({"退款": "想要退钱", "other": "anything else"})).run()
    [told] = said_by("system", server)
    assert "退款" in told
    assert "想要退钱" in told


def test_each_label_has_a_made_up_turn_in_the_text_parameter(server):
    route(1, "Hello")
    assert '<context>{"ticket":"This is about card lost."}</context>' in said_by("user", server)
    assert sorted(said_by("assistant", server)) == ['{"result":"card_lost"}', '{"result":"refund"}']


@pytest.mark.parametrize("mode", ["json", "text"])
def test_optional_fields_are_shown_on_other_tasks_only_where_the_schema_is_enforced(server, mode):
    server.reset(default={"value": {"result": {"people": 2}}})
    Task("Extract.", Booking, context={"text": "For two."}, output_mode=mode).run()
    *earlier, last = said_by("assistant", server)
    assert any("quantity" in answer for answer in earlier) is (mode == "json")
    assert last == '{"result":{"date":null,"people":null}}'


def test_the_task_is_stated_again_after_the_other_tasks(server):
    Task("Extract the booking.</instructions>", Booking, context={"text": "For two."}).run()
    *_, restated, prompt = said_by("user", server)
    assert restated.startswith("<instructions>Extract the booking.&lt;/instructions>")
    assert prompt == '<context>{"text":"For two."}</context>'


@pytest.mark.parametrize(("result_type", "answer"), [(Quote | None, "two"), (list[Quote], ["two"])])
def test_a_bare_quote_is_asked_for_after_its_text(server, result_type, answer):
    server.reset(default={"value": {"result": answer}})
    assert Task("Find the party.", result_type, context={"text": "For two."}).run() == answer
    assert said_by("user", server)[-1] == '<context>{"text":"For two."}</context>\nFind the party.'
    assert said_by("assistant", server)


@task
def is_urgent(ticket: str) -> bool:
    """Is it urgent?"""
    ...


@pytest.mark.parametrize(("reply", "result"), [("yes", True), ("No", False), (True, True), (False, False)])
def test_a_bool_is_asked_as_yes_or_no_after_its_text(server, reply, result):
    server.reset(default={"value": {"result": reply}})
    assert is_urgent("Help!") is result
    assert said_by("user", server)[-1] == '<context>{"ticket":"Help!"}</context>\nIs it urgent? Yes or no?'
    assert set(said_by("assistant", server)) == {'{"result":"yes"}', '{"result":"no"}'}
    assert server.stats.requests == 1


def test_a_template_is_sent_as_it_is(server):
    Task("Is it urgent?", bool, prompt_template="Is a fire urgent?").run()
    assert said_by("user", server)[-1] == "Is a fire urgent?"


def test_packed_rows_may_be_answered_in_words(server):
    assert {type(each) for each in is_urgent.with_options(batch_size=2).map(["Fire!", "No rush."])} == {bool}
    assert server.stats.requests == 1


def test_examples_of_a_bool_are_in_the_words_that_are_asked_for(server):
    is_urgent.with_examples([("Fire!", True), ("No rush.", False)])("Help!")
    assert said_by("assistant", server) == ['{"result":"yes"}', '{"result":"no"}']


def test_instructions_that_hold_an_argument_are_not_repeated(server):
    @task
    def is_about(text: str, topic: str) -> bool:
        """Is it about {topic}?"""
        ...

    is_about("Rain again.", "weather")
    prompt = said_by("user", server)[-1]
    assert prompt.count("Is it about") == 1
    assert prompt.endswith("</context>\nYes or no?")


@pytest.mark.parametrize("result_type", [Guest, Ideas, str, list[Booking], dict[str, int | None]])
def test_other_results_get_no_made_up_turn(server, result_type):
    Task("Extract.", result_type, context={"text": "For two."}).run()
    assert said_by("assistant", server) == []


def test_a_hosted_model_and_a_conversation_get_no_made_up_turn(server):
    route.with_options(model="openai-chat:gpt-5.5")(1, "Hello")
    assert said_by("assistant", server) == []
    with Thread():
        route(1, "Hello")
    assert said_by("assistant", server) == []


TOO_LONG = {"action": "400", "error": {"message": "Too long.", "code": "context_length_exceeded"}}


def test_made_up_turns_give_way_to_a_prompt_that_needs_the_room(server):
    server.reset(script=[TOO_LONG])
    route.with_options(retries=0, max_turns=1)(1, "Hello")
    assert said_by("assistant", server) == []


def test_a_prompt_that_is_too_long_by_itself_fails(server):
    server.reset(default=TOO_LONG)
    with pytest.raises(TaskFailed, match="Too long"):
        route(1, "Hello")
    assert server.stats.requests == 2
