"""From Python 3.14 an annotation is evaluated only when it is read, so it may name what comes later."""

# ruff: noqa: F821

import dataclasses
import sys
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import pytest
from pydantic import BaseModel

from endturn import EndTurn, Task, TaskDefinitionError, task
from endturn.testing import FakeTasks
from tests.fakes import Fake, answering, call, success

if TYPE_CHECKING:
    from decimal import Decimal

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are not deferred")


def test_a_result_may_be_defined_after_its_function():
    @task(model=answering([{"name": "Ann"}]))
    def people(text: str) -> list[Person]:
        """List the people."""
        ...

    class Person(BaseModel):
        name: str

    assert people("Ann") == [Person(name="Ann")]


def test_a_method_may_take_and_return_its_own_class():
    model = answering({"name": "Bob"})

    class Person(BaseModel):
        name: str

        @task(model=model)
        def rival(self, unlike: Person | None = None) -> Person:
            """Make up a rival."""
            ...

    assert Person(name="Ann").rival(Person(name="Cy")) == Person(name="Bob")
    assert "Cy" in model.requests[0].prompt


def test_a_parameter_may_name_an_import_that_is_only_for_checkers():
    model = answering(1)

    @task(model=model)
    def rounded(price: Decimal) -> int: ...

    assert rounded("1.2") == 1
    assert "price: Decimal" in model.requests[0].instructions


def test_a_result_that_is_only_for_checkers_is_named():
    @task(model=answering(1))
    def price(text: str) -> list[Decimal]: ...

    with pytest.raises(TaskDefinitionError, match="Decimal, which is not defined at run time"):
        price("1.2")


def test_the_fields_of_each_kind_of_record_may_name_later_classes():
    @dataclasses.dataclass
    class Tree:
        children: list[Tree]
        row: Row

    class Row(TypedDict):
        point: Point

    class Point(NamedTuple):
        x: int

    model = answering({"children": [], "row": {"point": [1]}})
    assert Task("Draw a tree.", Tree, model=model).run() == Tree([], {"point": Point(1)})


def test_an_argument_is_sent_as_a_declared_type_that_is_defined_later():
    model = answering("Hello")

    @task(model=model)
    def greet(user: User) -> str: ...

    class User(BaseModel):
        name: str

    class Account(User):
        password: str

    greet(Account(name="Ann", password="hunter2"))
    assert "Ann" in model.requests[0].prompt
    assert "hunter2" not in model.requests[0].prompt


def test_a_tool_may_take_a_class_that_is_defined_later():
    def price(product: Product) -> int:
        """Look up a price."""
        return len(product.name)

    class Product(BaseModel):
        name: str

    model = Fake(call("price", name="tea"), success(3))
    assert Task("What does tea cost?", int, tools=[price], model=model).run() == 3
    assert model.requests[1].returns == ["3"]


def test_a_validator_may_name_a_type_that_is_only_for_checkers():
    def doubled(number: Decimal) -> Decimal:
        return number * 2

    @task(result_validator=doubled, model=answering(2))
    def count() -> int: ...

    assert count() == 4


def test_a_fake_may_name_a_type_that_is_only_for_checkers(fake_tasks: FakeTasks):
    @task
    def rounded(price: float) -> int: ...

    def answer(price: Decimal) -> int:
        return round(price)

    fake_tasks.returns(rounded, answer)
    assert rounded(1.2) == 1


def test_the_fields_of_an_end_turn_tool_may_name_later_classes():
    class Escalate(EndTurn):
        reason: Reason

    class Reason(BaseModel):
        text: str

    assert [field.name for field in dataclasses.fields(Escalate)] == ["reason"]
