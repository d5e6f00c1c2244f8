"""The application that the tests' callers and workers share."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

from opentelemetry import trace
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PrivateAttr, SecretStr
from pydantic_ai import BinaryContent
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from endturn import Quote, Scored, ask, task

T = TypeVar("T")


class Team(Enum):
    BILLING = "b"
    SUPPORT = "s"


class Order(BaseModel):
    item_name: str = Field(alias="itemName")
    doubled: Annotated[int, AfterValidator(lambda n: n * 2)]
    due: date
    note: str = Field("", exclude=True)
    _seen: int = PrivateAttr(0)


class RushOrder(Order):
    hours: int


class Page(BaseModel, Generic[T]):
    items: list[T]


@dataclass(frozen=True, slots=True)
class Login:
    user: str
    password: SecretStr


class OutOfStock(Exception):
    def __init__(self, item, *, left):
        super().__init__(f"only {left} of {item}")
        self.left = left


@task
def echo(text: str) -> str:
    """Repeat the word."""


@task
async def echo_async(text: str) -> str:
    """Repeat the word."""


@task
def route(ticket: str) -> Team:
    """Choose the team."""


@task
def tag(ticket: str) -> list[Literal["a", "b", "c"]]:
    """Tag it."""


@task
def read_order(text: str) -> Order:
    """Read the order."""


@task
def split(text: str) -> Annotated[list[str], BeforeValidator(lambda text: text.split())]:
    """List the words."""


@task(allow_skip=True, allow_fail=True)
def maybe(text: str) -> int:
    """Count, if you can."""


@task
def names(text: str) -> Iterator[str]:
    """List names."""


@task
async def names_async(text: str) -> AsyncIterator[str]:
    """List names."""


@task(model_settings={"temperature": 0.5, "extra_headers": {"x-key": str(os.getpid())}})
def describe(order: Order, *extras: object, picture: BinaryContent | None = None, **more: object) -> str:
    """Describe {order.item_name}."""


@task
def hand_over(team: Team, others: Iterator[str]) -> str:
    """Write to the team."""
    ask(value=team.value, listed=list(others))


@task
def greet(login: Login) -> str:
    """Greet the user."""


@task
def log_in(login: Login, key: SecretStr = SecretStr("on every machine")) -> str:  # noqa: B008
    return login.user


@task
def key_length(key: SecretStr = SecretStr("on every machine")) -> int:  # noqa: B008
    return len(key.get_secret_value())


@task
def same(value: object) -> list[object]:
    return [value]


@task
def first_page(text: str) -> Page[Order]:
    """Read the orders."""


@task
def process_id() -> int:
    return os.getpid()


@task
def trace_id() -> int:
    return trace.get_current_span().get_span_context().trace_id


@task
def twice(text: str) -> str:
    return echo(text) + echo(text)


@task
def go_wrong(how: str) -> str:
    match how:
        case "custom":
            raise OutOfStock("tea", left=2)
        case "key":
            return {}["missing"]
        case "file":
            return Path("no such file").read_text()
        case "validation":
            Order.model_validate({})
        case "local class":
            raise type("Unnamed", (LookupError,), {})("no luck")
        case "type":
            return 5
        case "exit":
            sys.exit(3)
        case "die":
            os._exit(9)
    return how


@task
async def held(number: int, gate: str) -> int:
    """Says that it has started, and waits for the test to open the gate."""
    Path(f"{gate}.{number}.{os.getpid()}").touch()
    while not Path(gate).exists():
        await asyncio.sleep(0.02)
    return number


def look_up(city: str) -> str:
    return f"sunny in {city}"


@task(tools=[look_up])
def weather(city: str) -> str:
    """Say what the weather is."""


def _with_odds(messages, info):
    odds = {"probabilities": {"result": {"BILLING": 0.25, "SUPPORT": 0.75}}}
    return ModelResponse([ToolCallPart("MarkTaskSuccessful", {"result": 1})], provider_details=odds)


@task(model=FunctionModel(_with_odds))
def weigh(ticket: str) -> Team:
    """Choose the team."""


@task(model=FunctionModel(_with_odds))
def score(ticket: str) -> Scored[Team]:
    """Choose the team."""
    ...


class Triage(BaseModel):
    team: Scored[Team]


@task
def triage(ticket: str) -> Triage:
    """Triage it."""
    ...


@task
def echo_as_taught(text: str) -> str:
    return echo.with_examples([("an example", "an example")])(text)


@task
def find(text: str) -> list[Quote]:
    """List the names."""
    ...


class Desk:
    @task
    def answer(self, question: str) -> str:
        """Answer."""

    @staticmethod
    @task
    def sign(text: str) -> str:
        """Sign it."""
