"""Asking in each output mode, and reading an ending in whichever form it comes."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Literal

import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from endturn import InvalidResult, Task, TaskDefinitionError, TaskFailed, events, task
from tests.fakes import Fake, success

_names = count()


@dataclass
class Meeting:
    topic: str
    room: Literal["north", "south"]


@task
def meetings(text: str) -> list[Meeting]:
    """List the meetings."""


def refusal(message):
    return {"action": "400", "error": {"message": message}}


def new_model():
    """Refusals are remembered by endpoint and model, so each test has its own."""
    return f"openai-chat:model-{next(_names)}"


def asked_by(server):
    bodies = [json.loads(record["body"]) for record in server.records]
    return [body.get("tool_choice") or body.get("response_format", {}).get("type", "text") for body in bodies]


@pytest.mark.parametrize("mode", ["auto", "tool", "json", "text"])
def test_every_field_and_label_is_in_sight_in_every_mode(server, mode):
    server.reset(default={"value": {"result": [{"topic": "Budget", "room": "south"}]}})
    assert meetings.with_options(output_mode=mode)("x") == [Meeting("Budget", "south")]
    [record] = server.records
    assert "north" in record["body"]
    assert "$ref" not in record["body"]


@pytest.mark.parametrize(
    ("refusals", "ways"),
    [
        (["response_format is not supported"], ["json_schema", "required"]),
        (["no json_schema here", "tool_choice must be auto"], ["json_schema", "required", "auto"]),
        (
            ["no json_schema here", "gemma3 does not support tools"],
            ["json_schema", "required", "json_object"],
        ),
    ],
)
def test_a_refused_mode_gives_way_to_the_next_and_is_remembered(server, refusals, ways):
    server.reset(script=[refusal(each) for each in refusals], default={"value": {"result": 3}})
    model = new_model()
    for _ in range(2):
        assert Task("Count.", int, model=model, retries=0, max_turns=1).run() == 3
    assert asked_by(server) == [*ways, ways[-1]]


def test_a_complaint_about_one_schema_is_not_held_against_the_endpoint(server):
    server.reset(script=[refusal("Invalid schema for response_format 'EndTurn'")])
    model = new_model()
    Task("Count.", int, model=model).run(), Task("Count.", int, model=model).run()
    assert asked_by(server) == ["json_schema", "required", "json_schema"]


@pytest.mark.parametrize(
    ("mode", "message"), [("json", "response_format is not supported"), ("auto", "The prompt is rude")]
)
def test_a_chosen_mode_or_another_complaint_is_not_worked_around(server, mode, message):
    server.reset(default=refusal(message))
    with pytest.raises(TaskFailed, match=message):
        Task("Count.", int, model=new_model(), output_mode=mode).run()
    assert server.stats.requests == 1


def test_a_users_own_tool_choice_of_auto_works(server):
    assert Task("Count.", int, output_mode="tool", model_settings={"tool_choice": "auto"}).run() == 1
    assert "Finish by calling MarkTaskSuccessful" in server.records[0]["body"]


@pytest.mark.parametrize(
    ("name", "settings", "is_told"),
    [
        ("claude-sonnet-4-6", {}, False),
        ("claude-sonnet-4-6", {"thinking": "high"}, True),
        ("claude-opus-5-5", {}, True),
    ],
)
def test_a_claude_that_cannot_be_forced_is_told(name, settings, is_told):
    model = AnthropicModel(name, provider=AnthropicProvider(api_key="unused"))
    preview = meetings.with_options(model=model, model_settings=settings).preview("x")
    assert ("Finish by calling" in preview.output_instructions) is is_told


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "MarkTaskSuccessful", "arguments": {"result": "b"}}',
        '<tool_call>[{"name": "MarkTaskSuccessful", "arguments": "{\\"result\\": 1}"}]</tool_call>',
        '{"MarkTaskSuccessful": {"result": "b"}}',
        'Here it is: {"result": "b"} I hope that helps.',
        '```json\n{"result": 1}\n```',
        "b",
    ],
)
@pytest.mark.parametrize("mode", ["tool", "text"])
def test_an_ending_is_accepted_in_any_form(text, mode):
    assert Task("Pick.", ["a", "b"], model=Fake(text), output_mode=mode, retries=0).run() == "b"


@pytest.mark.parametrize(
    ("result_type", "text"),
    [
        (["a", "b"], 'Either {"result": "a"} or {"result": "b"}'),
        (["a", "b"], "It is not a."),
        (str, "Hello."),
        (str, 'MarkTaskFailed({"message": "no"})'),
    ],
)
def test_a_reply_in_doubt_goes_back(result_type, text):
    with pytest.raises(InvalidResult):
        Task("Pick.", result_type, model=Fake(text), allow_fail=True, retries=0).run()


def test_prose_is_a_result_only_where_text_was_asked_for():
    assert Task("Greet.", model=Fake("Hello {you}."), output_mode="text").run() == "Hello {you}."
    assert Task("Greet.", model=Fake('{"result": "Hello."}'), output_mode="text").run() == "Hello."


@pytest.mark.parametrize("count", [250, 251])
def test_the_schema_holds_a_model_to_the_labels_however_many(server, count):
    labels = [f"label_{number}" for number in range(count)]
    assert Task("Pick.", labels, retries=0).run() in labels


def test_an_unknown_mode_is_refused():
    with pytest.raises(TaskDefinitionError, match='"auto", "tool", "json" or "text"'):
        Task("Go.", output_mode="native")


# Partial results


def partials(stream):
    return [event.value for event in stream if isinstance(event, events.PartialResultEvent)]


@pytest.mark.parametrize("mode", ["tool", "json", "text"])
def test_a_result_fills_in_every_mode(server, mode):
    whole = [{"topic": "A long review of the budget for the next year", "room": "south"}] * 2
    server.reset(default={"value": {"result": whole}})
    values = partials(meetings.with_options(output_mode=mode).stream("x"))
    assert values[-1] == whole
    assert any(value and len(value) == 1 for value in values)


def test_a_partial_text_is_the_text_so_far_and_starts_afresh_after_a_retry():
    def short(text):
        if len(text) > 20:
            raise ValueError("Too long.")
        return text

    model = Fake(success("x" * 30), success("Hello there"), chunk=4)
    seen = list(Task("Greet.", model=model, result_validator=short).stream())
    retry = next(at for at, event in enumerate(seen) if isinstance(event, events.ToolRetryEvent))
    assert partials(seen[:retry])[-1] == "x" * 30
    assert all("Hello there".startswith(value or "") for value in partials(seen[retry:]))
    assert len(partials(seen)) == sum(isinstance(event, events.ToolCallDeltaEvent) for event in seen)
    assert partials(Task("Greet.", model=Fake("Hi you", chunk=3), output_mode="text").stream()) == [
        "Hi ",
        "Hi you",
    ]


def test_a_partial_label_is_its_name():
    assert partials(Task("Pick.", ["a", "b"], model=Fake(success(1))).stream())[-1] == "b"


@pytest.mark.parametrize(("mode", "title"), [("tool", "# Tool"), ("text", "# JSON for")])
def test_a_preview_tells_whether_an_ending_is_sent_as_a_tool(mode, title):
    @task(model="test", output_mode=mode)
    def count(text: str) -> int:
        """Count the words."""

    assert f"{title} MarkTaskSuccessful" in repr(count.preview("a b"))
