from __future__ import annotations

import asyncio
import functools
import inspect
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import pytest
from pydantic import BaseModel

from endturn import TaskDefinitionError, task, using
from tests.fakes import answering, python

if TYPE_CHECKING:
    from decimal import Decimal

T = TypeVar("T")


@task
def cook(dish: str, servings: int = 2) -> Recipe:
    """Write a recipe."""


class Recipe(BaseModel):
    title: str


class Desk:
    def __init__(self):
        self.team, self.password = "billing", "hunter2"

    @task
    def route(self, ticket: str) -> str:
        """Route the ticket."""

    @task
    def greet(self, name: str) -> str:
        """Greet them for {self.team}."""

    @staticmethod
    @task
    def above(x: str) -> str: ...

    @task
    @staticmethod
    def below(x: str) -> str: ...


def test_a_class_defined_further_down_resolves():
    with using(model=answering({"title": "Soup"})):
        assert cook("soup") == Recipe(title="Soup")


def test_local_classes_resolve_after_their_function_has_returned():
    def build():
        @dataclass
        class Before:
            n: int

        @task
        def make() -> After: ...

        @dataclass
        class After:
            inner: Before

        return make, After(Before(1))

    make, expected = build()
    assert make.with_options(model=answering({"inner": {"n": 1}}))() == expected


def test_methods_bind_and_self_stays_home():
    with using(model=(model := answering("ok"))):
        desk = Desk()
        assert [desk.route("t"), Desk.route(desk, "t"), *desk.route.map(["t"]), desk.greet("Al")] == [
            "ok"
        ] * 4
        assert [desk.above("s"), Desk.above("s"), desk.below("s")] == ["ok"] * 3
    assert [r.context for r in model.requests] == [{"ticket": "t"}] * 3 + [{"name": "Al"}] + [{"x": "s"}] * 3
    assert "Greet them for billing." in model.requests[3].prompt
    assert list(inspect.signature(desk.route).parameters) == ["ticket"]


def test_it_looks_like_the_plain_function():
    assert (cook.__name__, Desk.route.__qualname__, cook.__doc__) == ("cook", "Desk.route", "Write a recipe.")
    assert str(inspect.signature(cook)) == "(dish: 'str', servings: 'int' = 2) -> 'Recipe'"
    assert pickle.loads(pickle.dumps(cook)) is cook
    assert pickle.loads(pickle.dumps(cook.with_options(retries=7))).task("x").spec.settings.retries == 7
    assert "billing" in pickle.loads(pickle.dumps(Desk().greet)).task("x").get_prompt()


def test_frameworks_see_an_async_task_as_a_coroutine_function():
    @task(model=answering("ok"))
    async def later(x: str) -> str: ...

    assert inspect.iscoroutinefunction(later)
    assert not inspect.iscoroutinefunction(cook)
    assert asyncio.run(later("x")) == "ok"


def test_wrong_arguments_raise_type_error():
    with pytest.raises(TypeError, match=r"cook\(\) missing .* 'dish'"):
        cook()


def test_a_type_checking_import_is_fine_only_on_a_parameter():
    @task(model=answering("ok"))
    def takes(price: Decimal) -> str: ...

    @task
    def gives() -> Decimal: ...

    assert takes(1) == "ok"
    with pytest.raises(TaskDefinitionError, match=r"gives: .*Decimal.*TYPE_CHECKING"):
        gives()


def no_return(x): ...
def any_return(x) -> Any: ...
def variable_return(x: T) -> T: ...
def unknown_placeholder(x) -> str:
    """Use {y}."""


def f_string(x) -> str:
    f"""Translate {x}."""  # noqa: B021


def constant_f_string(x) -> str:
    f"""Translate."""  # noqa: B021, F541


def f_string_then_more(x) -> str:
    f"""{x}"""  # noqa: B021
    raise NotImplementedError


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (no_return, "no return annotation"),
        (any_return, "says nothing"),
        (variable_return, "type variable T"),
        (unknown_placeholder, r"\{y\} .* no parameter"),
        (f_string, r"\{param\}"),
        (constant_f_string, r"\{param\}"),
        (f_string_then_more, r"\{param\}"),
    ],
)
def test_a_faulty_definition_is_refused_by_name(function, says):
    with pytest.raises(TaskDefinitionError, match=f"{function.__name__}: .*{says}"):
        task(function)("x")


def test_a_classmethod_is_refused():
    with pytest.raises(TaskDefinitionError, match="classmethod"):

        class Bad:
            @classmethod
            @task
            def make(cls) -> str: ...


def test_an_iterator_takes_no_validator():
    @task(result_validator=lambda items: items)
    def numbers() -> Iterator[int]: ...

    with pytest.raises(TaskDefinitionError, match="result_validator"):
        numbers()


def test_stripped_docstrings_are_refused():
    done = python("from endturn import task\n@task\ndef f() -> str:\n    'Doc.'", "-OO")
    assert "TaskDefinitionError: f: `python -OO`" in done.stderr


def test_instructions_come_from_docstring_option_or_signature():
    def both(x: str) -> str:
        """From the docstring."""

    def neither(text: str, key: str = "s3cret") -> Literal["a", "b"]: ...

    assert (
        task(instructions="From the option.")(both).preview("x").instructions
        == "From the docstring.\n\nFrom the option."
    )
    assert task(instructions="Only this.")(neither).preview("x").instructions == "Only this."
    assert task(neither).preview("x").instructions.endswith("neither(text: str, key: str)")


def test_a_decorator_below_task_still_runs():
    seen = []

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            seen.append(args)
            return function(*args)

        return wrapper

    @task(model=answering("ok"))
    @logged
    def f(x: str) -> str:
        """Do it."""

    assert (f("a"), seen) == ("ok", [("a",)])


def test_a_method_of_a_pydantic_model_is_no_field():
    class Ticket(BaseModel):
        text: str

        @task(model=answering("ok"))
        def summary(self) -> str:
            """Summarise {self.text}."""

    assert (Ticket(text="this").summary(), list(Ticket.model_fields)) == ("ok", ["text"])


def test_map_needs_a_positional_parameter():
    @task
    def shorten(*, text: str) -> str:
        """Shorten it."""

    with pytest.raises(TaskDefinitionError, match="shorten: map gives each row as the first positional"):
        shorten.map(["a"])
