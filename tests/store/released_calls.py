"""The calls whose answers endturn 0.1 cached in `format_1_cache.sqlite`.

That file is what users have paid for. It was written once, by `write` under commit 9f78dfd, and is never
written again: a call here that misses it means that an upgrade would ask for every row a second time.
"""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import httpx2
from pydantic import BaseModel, Field
from pydantic_ai import BinaryContent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from typing_extensions import TypedDict

from endturn import Agent, Task, Thread, cast, classify, extract, generate, say, summarize, task, using


class Scripted(FunctionModel):
    """Gives the next of `answers`. With none left, a request fails."""

    def __init__(self, answers, **options):
        super().__init__(self._respond, model_name="scripted", **options)
        self.answers = answers

    def _respond(self, messages, info):
        assert self.answers, "the cache was missed"
        arguments = json.dumps(self.answers.pop(0))
        if not info.output_tools:
            return ModelResponse([TextPart(arguments)])
        return ModelResponse([ToolCallPart("MarkTaskSuccessful", arguments)])


class Embedded(Scripted):
    """Is asked for labels by name, as the embedded model is."""

    system = "local"


def self_hosted(answers):
    def respond(request):
        assert answers, "the cache was missed"
        function = {"name": "MarkTaskSuccessful", "arguments": json.dumps(answers.pop(0))}
        message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "small", "choices": [choice]}
        return httpx2.Response(200, json=reply)

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    provider = OpenAIProvider(base_url="http://models.test/v1", api_key="key", http_client=client)
    return OpenAIChatModel("small", provider=provider)


MODELS = {
    "plain": Scripted,
    "embedded": Embedded,
    "self-hosted": self_hosted,
    "without tools": lambda answers: Scripted(answers, profile={"supports_tools": False}),
    "with settings": lambda answers: Scripted(answers, settings={"temperature": 0.5}),
}


class Team(Enum):
    BILLING = "billing"
    """Charges and refunds."""
    DELIVERY = "delivery"
    """Parcels."""


class Address(BaseModel):
    """Where a parcel goes."""

    city: str
    postcode: str | None = None


class Customer(BaseModel):
    name: str = Field(description="As they sign.")
    team: Team
    addresses: list[Address]


class Topic(BaseModel):
    title: str
    subtopics: list["Topic"] = []


@dataclass
class Meeting:
    topic: str
    day: date


class Score(TypedDict):
    stars: Annotated[int, Field(ge=1, le=5)]
    mood: Literal["glad", "sad"]


def asking(result_type, *arguments, **options):
    def call():
        @task(**options)
        def read(text: str, hint: str = "none") -> result_type:
            """Read the text, and answer."""
            ...

        return read(*arguments or ["A text."])

    return call


@task
def route(ticket: str) -> Literal["billing", "delivery"]:
    """Say which team should take this ticket."""
    ...


@task
def greet(customer: Customer, day: date, prices: dict[str, Decimal]) -> str:
    """Greet {{ customer.name }}."""
    ...


@task
def caption(image: BinaryContent) -> str:
    """Describe the image."""
    ...


def in_thread(*calls):
    def call():
        with Thread() as thread:
            thread.add_user_message("I am Al.")
            thread.add_agent_message("Hello, Al.")
            return [each() for each in calls]

    return call


ANN = {"name": "Ann", "team": "billing", "addresses": [{"city": "Oslo"}]}
TOPIC = {"title": "a", "subtopics": [{"title": "b"}]}
MEETING = {"topic": "tea", "day": "2027-05-04"}
TEAMS = Literal["billing", "delivery"]

# name: (model, call, the model's answers, the call's value)
CALLS = {
    "text": ("plain", asking(str), ["中\0文"], "中\0文"),
    "awkward argument": ("plain", asking(str, 'a "b"\n</context> é 😀', "{{ x }}"), ["ok"], "ok"),
    "int": ("plain", asking(int), [2**70], 2**70),
    "float": ("plain", asking(float), [0.1], 0.1),
    "bool": ("plain", asking(bool), [True], True),
    "optional": ("plain", asking(int | None), [None], None),
    "date": ("plain", asking(date), ["2027-05-04"], date(2027, 5, 4)),
    "literal": ("plain", asking(TEAMS), [1], "delivery"),
    "optional literal": ("plain", asking(TEAMS | None), [0], "billing"),
    "numeric labels": ("plain", asking(Literal[1, 2, 3]), [2], 2),
    "enum": ("plain", asking(Team), [1], Team.DELIVERY),
    "described labels": ("plain", lambda: Task("Pick.", {"a": "first", "b": "second"}).run(), [1], "b"),
    "several labels": ("plain", lambda: Task("Pick.", [["a", "b", "c"]]).run(), [[2, 0]], ["c", "a"]),
    "list of text": ("plain", asking(list[str]), [["a", "a"]], ["a", "a"]),
    "dict": ("plain", asking(dict[str, int]), [{"a": 1}], {"a": 1}),
    "tuple": ("plain", asking(tuple[int, str]), [[1, "a"]], (1, "a")),
    "nested models": ("plain", asking(Customer), [ANN], Customer(**ANN)),
    "list of models": ("plain", asking(list[Customer]), [[ANN]], [Customer(**ANN)]),
    "recursive model": ("plain", asking(Topic), [TOPIC], Topic(**TOPIC)),
    "dataclasses": ("plain", asking(list[Meeting]), [[MEETING]], [Meeting("tea", date(2027, 5, 4))]),
    "typed dict": ("plain", asking(Score), [{"stars": 4, "mood": "sad"}], {"stars": 4, "mood": "sad"}),
    "union": ("plain", asking(Address | Topic), [TOPIC], Topic(**TOPIC)),
    "model argument": (
        "plain",
        lambda: greet(Customer(**ANN), date(2027, 5, 4), {"tea": Decimal("1.50")}),
        ["Hello."],
        "Hello.",
    ),
    "image": ("plain", lambda: caption(BinaryContent(b"\x89PNG", media_type="image/png")), ["Red."], "Red."),
    "context": ("plain", lambda: Task("Add.", int, context={"terms": [1, 2]}).run(), [3], 3),
    "may fail or skip": ("plain", lambda: Task("Go.", int, allow_fail=True, allow_skip=True).run(), [1], 1),
    "instructions": ("plain", asking(str, instructions="Be brief."), ["Yes."], "Yes."),
    "agent": ("plain", asking(str, agent=Agent("Mo", instructions="Be kind.")), ["Dear."], "Dear."),
    "settings": ("plain", asking(str, model_settings={"temperature": 0, "seed": 7}), ["cold"], "cold"),
    "timeout": ("plain", asking(str, model_settings={"timeout": 30, "max_tokens": 9}), ["slow"], "slow"),
    "retries": ("plain", asking(str, model_settings={"max_retries": 1}), ["again"], "again"),
    "the model's settings": ("with settings", asking(str, model_settings={"seed": 1}), ["warm"], "warm"),
    "map": (
        "plain",
        lambda: route.with_options(concurrency=1).map(["x", "y"]),
        [1, 0],
        ["delivery", "billing"],
    ),
    "packed map": ("plain", lambda: route.with_options(batch_size=4).map(["z"]), [1], ["delivery"]),
    "say": ("plain", lambda: say("Hello."), ["Hi."], "Hi."),
    "classify": ("plain", lambda: classify("Great!", ["good", "bad"]), [0], "good"),
    "extract": ("plain", lambda: extract("1 and 2", int), [[1, 2]], [1, 2]),
    "cast": ("plain", lambda: cast("Oslo", Address), [{"city": "Oslo"}], Address(city="Oslo")),
    "generate": ("plain", lambda: generate(str, 2), [["a", "b"]], ["a", "b"]),
    "summarize": ("plain", lambda: summarize("A long text."), ["Short."], "Short."),
    "thread": ("plain", in_thread(asking(TEAMS)), [1], ["delivery"]),
    "chat": ("plain", in_thread(lambda: say("Who?"), lambda: say("Sure?")), ["Al.", "Yes."], ["Al.", "Yes."]),
    "embedded label": ("embedded", asking(TEAMS), ["delivery"], "delivery"),
    "embedded enum": ("embedded", asking(Team), ["BILLING"], Team.BILLING),
    "embedded record": ("embedded", asking(Customer), [ANN], Customer(**ANN)),
    "self-hosted label": ("self-hosted", asking(TEAMS), [1], "delivery"),
    "self-hosted record": ("self-hosted", asking(list[Customer]), [[ANN]], [Customer(**ANN)]),
    "label without tools": ("without tools", asking(TEAMS, "Another text."), [1], "delivery"),
}


def run(name, cache, *, model_answers=False):
    model, call, answers, _ = CALLS[name]
    replies = [{"result": answer} for answer in answers if model_answers]
    with using(model=MODELS[model](replies), cache=cache, retries=0):
        return call()


def write(cache):
    for name, (*_, value) in CALLS.items():
        assert run(name, cache, model_answers=True) == value, name
