import asyncio
import json
import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from http import HTTPStatus
from typing import Annotated, Protocol

import pytest
from pydantic import BaseModel, Field, PlainSerializer, RootModel, SecretStr, field_serializer
from pydantic_ai import BinaryContent, ImageUrl

from endturn import Agent, LimitExceeded, TaskDefinitionError, task, using
from tests.fakes import Fake, answering, success

IMAGE = BinaryContent(b"\x89PNG\xff", media_type="image/png")


@task
def take(value: object, tone: str = "dry") -> str:
    """Describe it."""


def sent(function, *args, **kwargs):
    function.with_options(model=(model := answering("ok")))(*args, **kwargs)
    return model.requests[0]


class Login(BaseModel):
    user: str
    password: SecretStr
    note: str = Field("private", exclude=True)


class Post(BaseModel):
    picture: BinaryContent
    tags: set[str] = set()


@dataclass
class User:
    name: str


def test_arguments_are_data_and_the_docstring_goes_first():
    request = sent(take, {"on": date(2027, 1, 2), "set": {"b", "c", "a"}, "中": "文 <b> & </b>"})
    assert request.instructions == "Describe it."
    assert (
        request.prompt == '<context>{"value":{"on":"2027-01-02","set":["a","b","c"],'
        '"中":"文 <b> & </b>"},"tone":"dry"}</context>'
    )


def test_values_from_data_frames_keep_their_meaning():
    import numpy
    import pandas

    row = next(pandas.DataFrame({"price": [1.5]}).itertuples(index=False))
    values = [
        row,
        pandas.NaT,
        numpy.datetime64("2027-01-02", "ns"),
        numpy.int64(3),
        {"a": 1}.values(),
        range(2),
    ]
    expected = [{"price": 1.5}, None, "2027-01-02T00:00:00.000000000", 3, [1], [0, 1]]
    assert sent(take, values).context["value"] == expected


def test_secrets_stay_masked():
    @task
    def greet(login: Login) -> str:
        """Greet {login.user}, whose password is {login.password}."""

    login = Login(user="al", password="hunter2")
    for request in (sent(take, [login, SecretStr("hunter2")]), sent(greet, login)):
        assert "hunter2" not in request.prompt
        assert "private" not in request.prompt


masked = PlainSerializer(lambda _: "****")


@dataclass
class Account:
    pin: Annotated[str, Field(exclude=True)]
    card: Annotated[str, masked]
    picture: BinaryContent | None = None


class Priority(Enum):
    URGENT = auto()


class Holder(BaseModel):
    plain: Priority = Priority.URGENT
    lower: Priority = Priority.URGENT
    account: Account
    login: Login = Login(user="al", password="hunter2")

    @field_serializer("lower")
    def lower_case(self, priority):
        return priority.name.lower()


def test_exclusions_and_serializers_hold_wherever_they_are_declared():
    @task
    def pay(card: Annotated[str, masked], *others: Annotated[str, masked], account: Account) -> str:
        """Pay with {card}."""

    request = sent(pay, "4111", "4111", account=Account("4111", "4111", IMAGE))
    assert "Pay with ****." in request.prompt
    assert request.context == {"others": ["****"], "account": {"card": "****", "picture": "(attachment 1)"}}
    assert sent(take, Holder(account=Account("4111", "4111"))).context["value"] == {
        "plain": "URGENT",
        "lower": "urgent",
        "account": {"card": "****", "picture": None},
        "login": {"user": "al", "password": "**********"},
    }


def test_a_parameter_may_have_a_type_that_pydantic_does_not_know():
    class Named(Protocol):
        name: str

    @dataclass
    class Box:
        item: Named

    @task
    def show(item: Annotated[Named, "a note"], box: Box, function: Callable[..., int] | None = None) -> str:
        """Show it."""

    assert sent(show, User("Al"), Box(User("Bo"))).context["box"] == {"item": {"name": "Bo"}}


def test_enums_sets_and_missing_values_are_simplified_inside_models():
    import pandas

    class Row(BaseModel):
        first: Priority
        cells: list[object]

    values = [
        HTTPStatus.NOT_FOUND,
        RootModel[set[str]]({"b", "a"}),
        Row(first=1, cells=[pandas.NA, pandas.NaT]),
    ]
    expected = ["NOT_FOUND (404)", ["a", "b"], {"first": "URGENT", "cells": [None, None]}]
    assert sent(take, values).context["value"] == expected


def test_a_reused_array_or_list_is_captured_for_each_row():
    import numpy

    def rows(buffer):
        for buffer[0] in range(3):
            yield buffer

    for buffer in (numpy.zeros(1, int), [0]):
        assert take.with_options(model=echo_as_text()).map(rows(buffer)) == ["[0]", "[1]", "[2]"]


def echo_as_text():
    return Fake(lambda request: success(str(request.context["value"])))


def test_rows_with_a_body_share_one_copy_of_an_array():
    import numpy

    @task
    def where(row: int, table: object) -> int:
        return table.ctypes.data

    table = numpy.zeros(3)
    assert len({*where.map(range(3), table), table.ctypes.data}) == 2
    assert table.flags.writeable


def test_media_become_attachments_wherever_they_are():
    url = ImageUrl("https://example.com/a.png")
    request = sent(take, [IMAGE, {"k": url}, Post(picture=IMAGE, tags={"z", "y"})])
    assert request.contents[0][1:] == [IMAGE, url, IMAGE]
    assert request.context["value"] == [
        "(attachment 1)",
        {"k": "(attachment 2)"},
        {"picture": "(attachment 3)", "tags": ["y", "z"]},
    ]


@pytest.mark.parametrize(
    "value", [object(), [socket.AF_INET, print], b"\xff", iter("ab"), "\ud800"], ids=range(5)
)
def test_what_cannot_be_serialised_is_named(value):
    with pytest.raises(TaskDefinitionError, match=r"take.*argument 'value'"):
        sent(take, value)


def deep():
    value = []
    for _ in range(5000):
        value = [value]
    return value


def circular():
    value = {}
    value["a"] = value["b"] = value
    return value


def exploding():
    value = ["x"] * 10
    for _ in range(30):
        value = [value] * 10
    return value


@pytest.mark.parametrize(
    "make", [deep, circular, exploding, lambda: "x" * 20_000_001, lambda: b"x" * 20_000_001]
)
def test_an_argument_past_the_limits_is_refused(make):
    with pytest.raises(LimitExceeded, match="'value' is too large"):
        sent(take, make())


def test_placeholders_are_filled_once_and_other_braces_stay():
    @task
    def write(text: str, user: User, other: int) -> str:
        """Say {text} to {user.name} as {"a": {"b": 1}}, not {{text}} or { or {0}."""

    request = sent(write, "{other}", User("Al"), 5)
    assert request.instructions == ""
    assert 'Say {other} to Al as {"a": {"b": 1}}, not {text} or { or {0}.' in request.prompt
    assert request.context == {"user": {"name": "Al"}, "other": 5}


def test_a_placeholder_reads_keys_and_objects_with_no_json_form():
    class Row:
        name = "Al"

    @task
    def greet(user: object) -> str:
        """Greet {user.name}."""

    assert sent(greet, Row()).prompt == "Greet Al."
    assert "Greet Bo." in sent(greet, {"name": "Bo"}).prompt
    with pytest.raises(TaskDefinitionError, match=r"\{user.name\}: a int has no 'name'"):
        sent(greet, 5)


def test_everything_is_bound_at_the_call():
    @task
    async def later(value: object) -> str: ...

    model, user, settings = answering("ok"), User("Al"), {"temperature": 0.5}
    data = {"users": [user]}
    with using(model=model, model_settings=settings):
        made, coroutine, rows = take.task(data), later(data), take.imap(["row"], data)
    user.name, data["more"], settings["temperature"] = "changed", 1, 1.0
    assert (made.run(), asyncio.run(coroutine), next(rows).result) == ("ok",) * 3
    assert all('{"users":[{"name":"Al"}]}' in request.prompt for request in model.requests)
    assert model.requests[0].info.model_settings == {"temperature": 0.5}


def test_the_same_call_makes_the_same_bytes(server):
    for _ in range(2):
        take({"中文", "b", "c"})
    first, second = (record["body"] for record in server.records)
    assert first == second
    assert "中文" in json.loads(first)["messages"][-1]["content"]


def test_the_most_specific_model_wins():
    scoped, decorated, changed, agents = (answering(name) for name in "sdca")

    def f() -> str: ...

    with using(model=scoped):
        assert task(f)() == "s"
        assert task(model=decorated)(f)() == "d"
        assert task(model=decorated)(f).with_options(model=changed)() == "c"
        assert task(agent=Agent(model=agents))(f)() == "a"
        assert task(agent=Agent())(f)() == "s"
        assert task(agent=Agent(model=agents), model=decorated)(f)() == "d"
    with using(agent=Agent(model=agents)):
        assert (task(f)(), task(model=decorated)(f)()) == ("a", "d")


def test_some_options_add_up():
    with using(instructions="One.", model_settings={"seed": 1, "top_p": 0.5}):
        request = sent(take.with_options(instructions="Two.", model_settings={"seed": 2}), "x")
    assert request.instructions == "One.\n\nTwo.\n\nDescribe it."
    assert request.info.model_settings == {"seed": 2, "top_p": 0.5}


def test_concurrent_scopes_never_mix():
    async def under(name):
        with using(model=answering(name)):
            await asyncio.sleep(0)
            return await take.task("x").run_async()

    async def main():
        return await asyncio.gather(*map(under, "abc"))

    assert asyncio.run(main()) == ["a", "b", "c"]


def test_a_preview_is_the_request_and_sends_nothing():
    def look(word: str) -> str:
        """Look a word up."""

    function = take.with_options(tools=[look], model=(model := answering("ok")))
    preview = function.preview("x\x9b")
    assert model.requests == []
    function("x\x9b")
    request = model.requests[0]
    assert (preview.instructions, preview.prompt) == (request.instructions, request.prompt)
    assert {t.name: t.parameters_json_schema for t in preview.tools} == {
        n: t.parameters_json_schema for n, t in request.tools.items()
    }
    assert "# Tool look\nLook a word up." in str(preview)
    assert "\x9b" not in str(preview)
