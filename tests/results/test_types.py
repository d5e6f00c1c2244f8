import json
import socket
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, NotRequired, TypedDict, TypeVar

import pytest
import typing_extensions
from pydantic import BaseModel, ConfigDict, Field, create_model
from typing_extensions import ReadOnly, TypeAliasType

from endturn import InvalidResult, Task, TaskDefinitionError
from endturn.results.compiler import compile_result
from tests.fakes import Fake, answering, python, raw

T = TypeVar("T")


@dataclass
class Point:
    x: int
    y: int


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date
    pair: tuple[int, str]


class Aliased(BaseModel):
    full_name: str = Field(alias="fullName")


class Partial(TypedDict, total=False):
    a: int
    b: int


class Branch(TypedDict):
    name: str
    twigs: NotRequired[list["Branch"]]


class Wrapped(TypedDict, Generic[T]):
    items: list[T]


@dataclass
class HoldsTypedDict:
    inner: Partial


class Tree(BaseModel):
    children: list["Tree"] = []


class Box(BaseModel, Generic[T]):
    item: T


class Pair(NamedTuple):
    left: int
    right: list[int]


@dataclass
class Server:
    connections: list[socket.socket]


class Job(BaseModel):
    hook: Callable[[], None]


Either = TypeAliasType("Either", int | Point)

CASES = [
    (None, None, None),
    (int | None, None, None),
    (Decimal, "19.90", Decimal("19.90")),
    (date, "2027-01-02", date(2027, 1, 2)),
    (set[str], ["a", "b"], {"a", "b"}),
    (tuple[int, str], [1, "a"], (1, "a")),
    (dict[str, int], {"a": 1}, {"a": 1}),
    (dict[str, Any], {"a": "[1]"}, {"a": "[1]"}),
    (Point, {"x": 1, "y": 2}, Point(1, 2)),
    (Strict, {"day": "2027-01-02", "pair": [1, "a"]}, Strict(day=date(2027, 1, 2), pair=(1, "a"))),
    (Aliased, {"fullName": "A"}, Aliased(fullName="A")),
    (Partial, {"a": 1}, {"a": 1}),
    (Branch, {"name": "a", "twigs": [{"name": "b"}]}, {"name": "a", "twigs": [{"name": "b"}]}),
    (Wrapped[date], {"items": ["2027-01-02"]}, {"items": [date(2027, 1, 2)]}),
    (list[HoldsTypedDict], [{"inner": {}}], [HoldsTypedDict({})]),
    (Tree, {"children": [{"children": []}]}, Tree(children=[Tree()])),
    (Box[Point], {"item": {"x": 1, "y": 2}}, Box[Point](item=Point(1, 2))),
    (Either, {"x": 1, "y": 2}, Point(1, 2)),
    # Containers sent as strings
    (list[int], "[1, 2]", [1, 2]),
    (str, "[1, 2]", "[1, 2]"),
    (str | list[int], "[1, 2]", "[1, 2]"),
    (list[Point], ['{"x": 1, "y": 2}'], [Point(1, 2)]),
    (dict[str, list[str]] | None, json.dumps({"a": '["[1]"]'}), {"a": ["[1]"]}),
    (Pair, [1, "[2]"], Pair(1, [2])),
    (Tree, {"children": '[{"children": "[]"}]'}, Tree(children=[Tree()])),
]


@pytest.mark.parametrize("tools", [[], [lambda: 1]], ids=["direct", "agent"])
@pytest.mark.parametrize(("result_type", "answer", "expected"), CASES)
def test_a_json_answer_becomes_the_python_value(result_type, answer, expected, tools):
    result = Task("Do it.", result_type, model=answering(answer), retries=0, tools=tools).run()
    assert result == expected
    assert type(result) is type(expected)


@pytest.mark.parametrize(
    ("result_type", "arguments"),
    [
        (int, '{"result": null}'),
        (None, '{"result": 0}'),
        (int | None, "{}"),
        (float, '{"result": NaN}'),
        (list[int], '{"result": "[1, 2"}'),
        (list[int], '{"result": [1, 2'),
        (str, '{"result": "\\ud800"}'),
        (Tree, '{"result":' + '{"children":[' * 5000 + "]}" * 5000 + "}"),
        (Wrapped[date], '{"result": {"items": ["soon"]}}'),
    ],
    ids=range(9),
)
def test_an_answer_of_another_type_is_refused(result_type, arguments):
    with pytest.raises(InvalidResult):
        Task("Do it.", result_type, model=Fake(raw(arguments)), retries=1).run()


@pytest.mark.parametrize(
    ("result_type", "says"),
    [
        (Any, "says nothing"),
        (Any | None, "says nothing"),
        (list[T], "type variable T"),
        (Box[T], "type variable T"),
        (Server, r"result\.connections\[\] is socket"),
        (list[Job], r"result\[\]\.hook is Callable"),
        (Iterable[int], "Use list"),
        (dict[str, Iterable[int]], r"result\[\] is Iterable"),
        ("int", "is the string 'int'"),
        (5, "no JSON schema|not a type"),
    ],
)
def test_an_unusable_type_is_refused_with_its_path(result_type, says):
    with pytest.raises(TaskDefinitionError, match=says):
        Task("Do it.", result_type)


def test_a_type_is_compiled_once():
    assert compile_result(list[Tree]) is compile_result(list[Tree])


def test_a_rebuilt_model_is_compiled_again():
    class Note(BaseModel):
        text: str

    for result_type in (Note, list[Note]):
        Task("Do it.", result_type)
    Note.model_fields["text"].description = "In French"
    Note.model_rebuild(force=True)
    for result_type in (Note, list[Note]):
        assert "In French" in Task("Do it.", result_type).get_result_type_str()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("base", [TypedDict, typing_extensions.TypedDict], ids=["typing", "extensions"])
def test_a_typed_dict_is_left_as_it_was_and_may_have_read_only_keys(base):
    class Row(base):
        id: ReadOnly[int]
        note: ReadOnly[NotRequired[str]]

    assert list(Row.__annotations__) == ["id", "note"]  # Python 3.14 keeps them once they are read
    before = dict(vars(Row))
    assert Task("Do it.", Row, model=answering({"id": 1}), result_validator=dict).run() == {"id": 1}
    assert vars(Row) == before


def test_a_recursive_generic_alias_is_a_result_type():
    code = """
        from endturn.results.compiler import compile_result
        type Nested[T] = T | list[Nested[T]]
        print(compile_result(Nested[int]).decode([1, ["2"]]))
    """
    if sys.version_info < (3, 12):
        pytest.skip("needs the type statement")
    assert python(code).stdout == "[1, [2]]\n"


def test_a_dict_is_not_sent_as_a_strict_schema(server):
    server.reset(default={"value": {"result": {"a": 1}}})
    assert Task("Count.", dict[str, int], output_mode="tool").run() == {"a": 1}
    function = json.loads(server.records[0]["body"])["tools"][0]["function"]
    assert not function.get("strict")
    assert function["parameters"]["properties"]["result"]["additionalProperties"] == {"type": "integer"}


def test_a_nested_enum_tells_the_names_that_its_values_hide():
    class Priority(Enum):
        URGENT = auto()
        """Drop everything."""
        LOW = auto()

    class Country(Enum):
        GERMANY = "DE"
        US = "United States"

    model = answering([1, "DE"])
    assert Task("Go.", tuple[Priority, Country], model=model).run() == (Priority.URGENT, Country.GERMANY)
    priority, country = model.requests[0].schema["prefixItems"]
    assert priority["description"] == "1=URGENT: Drop everything.\n2=LOW"
    assert country["description"] == '"DE"=GERMANY'


def test_a_model_as_a_label_hides_what_it_excludes():
    class Person(BaseModel):
        name: str
        pin: str = Field("4111", exclude=True)
        note: str = Field("4111", repr=False)

    people, model = [Person(name="Al"), Person(name="Bo")], answering(1)
    assert Task("Who?", people, model=model).run() is people[1]
    assert model.requests[0].schema["description"] == """Index of: 0="name='Al'" 1="name='Bo'\""""


def test_records_that_all_refer_to_each_other_are_opened_only_once():
    names = [f"Node{number}" for number in range(6)]
    fields = {name.lower(): (f"{name} | None", None) for name in names}
    classes = {name: create_model(name, is_open=(bool, False), **fields) for name in names}
    classes["Node0"].model_rebuild(_types_namespace=classes)
    assert list(compile_result(classes["Node0"]).label_fields) == ["result.is_open"]
