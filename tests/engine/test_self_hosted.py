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


def test_a_record_of_optional_fields_is_shown_empty(server):
    Task("Extract.", Booking, context={"text": "For two."}).run()
    assert said_by("assistant", server) == ['{"result":{"date":null,"people":null}}'] * 2


@pytest.mark.parametrize("mode", ["json", "text"])
def test_quoting_is_shown_on_another_task_only_where_the_schema_is_enforced(server, mode):
    class Party(BaseModel):
        people: Quote | None

    server.reset(default={"value": {"result": {"people": "two"}}})
    assert Task("Extract.", Party, context={"text": "For two."}, output_mode=mode).run().people == "two"
    *earlier, last = said_by("assistant", server)
    assert any("quantity" in answer for answer in earlier) is (mode == "json")
    assert last == '{"result":{"people":null}}'


@pytest.mark.parametrize("result_type", [Guest, str, list[Booking], dict[str, int | None]])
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
