"""A value shows a model what its declared type has, and no more."""

import json
import typing
from collections import deque
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence, ValuesView
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import IntEnum
from functools import partial
from types import MappingProxyType
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, Protocol, TypeVar

import pandas
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    RootModel,
    SecretStr,
    SerializeAsAny,
    TypeAdapter,
    computed_field,
    field_serializer,
    model_serializer,
)
from pydantic.alias_generators import to_camel
from pydantic_ai import BinaryContent
from typing_extensions import TypeAliasType, TypedDict

from endturn import TaskDefinitionError
from endturn.values.attributes import attribute_of
from endturn.values.declared import declare, declared_result
from endturn.values.hints import resolve
from endturn.values.serialise import Serialiser
from endturn.values.tool_results import tool_result_data
from endturn.values.typed import Typed

T = TypeVar("T")
masked = PlainSerializer(lambda _: "****")


def sent(value, annotation=object):
    return json.loads(Serialiser().as_json("it", Typed(value, declare(annotation))))


class Priority(IntEnum):
    HIGH = 1


class User(BaseModel, frozen=True):
    name: str


class UserInDB(User):
    hashed_password: str = "hash"


@dataclass
class Person:
    name: str


@dataclass
class PersonInDB(Person):
    hashed_password: str = "hash"


@pydantic.dataclasses.dataclass
class Member:
    name: str


@dataclass
class MemberInDB(Member):
    hashed_password: str = "hash"


class Entry(typing.TypedDict):
    name: str


class Named(Protocol):
    name: str


class Pair(NamedTuple):
    user: User


@dataclass
class Box(Generic[T]):
    user: T


@dataclass
class UserBox(Box[User]):
    pass


class Page(BaseModel, Generic[T]):
    user: T


class Slot(typing.TypedDict, Generic[T]):
    user: NotRequired[T]


class Users(list[User]):
    pass


ANN, ROW, SHOWN = UserInDB(name="Ann"), {"name": "Ann", "hashed_password": "hash"}, {"name": "Ann"}
Many = TypeAliasType("Many", list[T], type_params=(T,))


@pytest.mark.parametrize(
    "annotation",
    [
        User,
        User | None,
        int | Pair | User,
        Annotated[User, AfterValidator(lambda user: user)],
        NewType("Admin", User),
        TypeVar("U", bound=User),
        Person,
        Member,
        Entry,
        Named,
    ],
)
@pytest.mark.parametrize("value", [ANN, PersonInDB("Ann"), MemberInDB("Ann"), ROW], ids=type)
def test_only_the_declared_fields_are_sent(annotation, value):
    assert sent(value, annotation) == SHOWN


@pytest.mark.parametrize(
    "annotation",
    [
        list[User],
        Sequence[User],
        Collection[User],
        Iterable[User],
        ValuesView[User],
        tuple[User, ...],
        tuple[User],
        frozenset[User],
        list[int] | list[User] | None,
        Many[User],
        Users,
    ],
)
@pytest.mark.parametrize("value", [[ANN], (ANN,), {ANN}, deque([ANN]), {1: ANN}.values()], ids=type)
def test_items_are_sent_as_declared_in_any_collection(annotation, value):
    assert sent(value, annotation) == [SHOWN]


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        ({"user": ANN}, dict[str, User]),
        (MappingProxyType({"user": ANN}), Mapping[str, User]),
        (Pair(ANN), object),
        (Box(ANN), Box[User]),
        (UserBox(ANN), object),
        (Page(user=ANN), Page[User]),
        (Page[UserInDB](user=ANN), Page[User]),
        ({"user": ANN, "token": "t"}, Slot[User]),
        (RootModel[dict[str, User]]({"user": ANN}), object),
    ],
)
def test_fields_and_entries_are_sent_as_declared(value, annotation):
    assert sent(value, annotation) == {"user": SHOWN}


def test_self_and_typed_extras_are_declarations_too():
    class Employee(BaseModel, extra="allow"):
        __pydantic_extra__: dict[str, User]
        reports: list[typing.Self] | None = None

    class Paid(Employee):
        salary: int = 1

    assert sent(Employee(reports=[Paid()], guest=ANN)) == {"reports": [{"reports": None}], "guest": SHOWN}


def test_keys_are_sent_as_declared():
    assert sent({ANN: 1}, dict[User, int]) == {'{"name":"Ann"}': 1}
    assert sent({Priority.HIGH: 3}) == {"HIGH (1)": 3}
    assert sent(Page[dict[Priority, int]](user={1: 3})) == {"user": {"HIGH (1)": 3}}
    with pytest.raises(TaskDefinitionError, match="one entry lost"):
        sent({Priority.HIGH: 1, "HIGH (1)": 2})


@pytest.mark.parametrize("written", ["Account", "models.Account | None", "Sequence[Account]"])
def test_a_type_that_is_imported_only_for_checkers_still_holds(written):
    account = pydantic.create_model("Account", name=str)
    stored = pydantic.create_model("Stored", __base__=account, hashed_password=str)(**ROW)
    value = [stored] if "[" in written else stored
    assert sent(value, resolve(written, {}, {})) in (SHOWN, [SHOWN])


@pytest.mark.parametrize("annotation", [SerializeAsAny[User], object, Any, BaseModel, User | UserInDB, T])
def test_a_type_can_ask_for_all_fields(annotation):
    assert sent(ANN, annotation) == ROW


def test_a_dict_keeps_its_keys_where_the_type_admits_them():
    class Open(BaseModel, extra="allow"):
        name: str

    assert sent(ROW, Entry | dict[str, str]) == ROW
    assert sent(ROW, Open) == ROW
    assert sent(Open(**ROW), Open) == ROW
    assert sent(Open(**ROW), User) == SHOWN
    assert sent({"error": "not found"}, User) == {"error": "not found"}


def test_a_tag_chooses_among_typed_dicts():
    class Public(TypedDict):
        kind: Literal["public"]

    class Full(TypedDict):
        kind: Literal["full"]
        salary: int

    assert sent({"kind": "public", "salary": 1}, Full | Public) == {"kind": "public"}
    assert sent({"kind": "full", "salary": 1}, Full | Public) == {"kind": "full", "salary": 1}


class Card(BaseModel):
    number: str = "4111"
    pin: str = Field("4111", exclude=True)
    code: Annotated[str, masked] = "4111"
    note: str = Field("4111", exclude_if=lambda note: note == "4111")
    key: SecretStr = SecretStr("4111")
    owner: User = ANN
    level: Priority = Priority.HIGH

    @field_serializer("number")
    def hide(self, number):
        return "****"

    @computed_field
    def digits(self) -> int:
        return len(self.number)

    @property
    def holder(self) -> User:
        return self.owner


class StoredCard(Card):
    token: str = "4111"

    @computed_field
    def secret(self) -> str:
        return "4111"


CARD = {"number": "****", "code": "****", "key": "**********", "owner": SHOWN, "level": "HIGH (1)"}


def test_serializers_and_exclusions_hold_for_subclasses_and_dicts():
    assert sent(StoredCard(), Card) == CARD | {"digits": 4}
    assert sent(dict(StoredCard()), Card) == CARD


def test_a_subclass_may_hide_what_its_base_shows():
    class Excluding(User):
        name: str = Field(exclude=True)

    class Annotating(User):
        name: Annotated[str, masked]

    class Decorating(UserInDB):
        hide = field_serializer("*")(lambda self, value: "****")

    class Rewriting(UserInDB):
        @model_serializer(mode="wrap")
        def hide(self, handler):
            return handler(self) | {"name": "****"}

    assert sent(Excluding(name="Ann"), User) == {}
    for cls in (Annotating, Decorating, Rewriting):
        assert sent(cls(name="Ann"), User) == {"name": "****"}


def test_what_a_model_serializer_leaves_alone_is_still_simplified():
    class Post(BaseModel):
        level: Priority
        picture: BinaryContent
        cells: list[object]

        @model_serializer(mode="wrap")
        def versioned(self, handler):
            return {"version": 2, **handler(self)}

    class Draft(Post):
        token: str = "t"

    draft = Draft(level=1, picture=BinaryContent(b"\xff", media_type="image/png"), cells=[pandas.NaT])
    expected = {"version": 2, "level": "HIGH (1)", "picture": "(attachment 1)", "cells": [None]}
    assert sent(draft, Post) == expected


def test_masked_media_is_not_attached():
    serialiser = Serialiser()
    picture = BinaryContent(b"\xff", media_type="image/png")
    assert serialiser.as_json("it", Typed(picture, declare(Annotated[BinaryContent, masked]))) == '"****"'
    assert serialiser.attachments == []


def test_standard_classes_keep_their_pydantic_declarations():
    @dataclass
    class Login:
        user: str
        pin: str = field(default=Field("1", exclude=True))

        @field_serializer("user")
        def hide(self, user):
            return "****"

    class Row(typing.TypedDict):
        pin: Annotated[NotRequired[str], Field(exclude=True)]
        cards: list[Annotated[str, masked]]

    assert sent(Login("al", "1")) == {"user": "****"}
    assert sent({"pin": "1", "cards": ["4111"]}, Row) == {"cards": ["****"]}


def test_a_models_settings_for_leaves_hold():
    class Timed(BaseModel, ser_json_timedelta="float", ser_json_bytes="hex"):
        spans: list[timedelta]
        data: bytes
        level: Priority

    timed = Timed(spans=[timedelta(seconds=2)], data=b"\xff", level=1)
    assert sent(timed) == {"spans": [2.0], "data": "ff", "level": "HIGH (1)"}


def test_a_rebuilt_model_is_read_again():
    model = pydantic.create_model("Model", name=str)
    assert sent(model(name="Ann")) == SHOWN
    model.model_fields["name"].exclude = True
    model.model_rebuild(force=True)
    assert sent(model(name="Ann")) == {}


@dataclass
class Street:
    house_number: int = 1


class Customer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)
    first_name: str = "Ann"
    home_street: Street = Street()
    zip_code: str = Field("1", validation_alias=AliasChoices("zip", "code"), serialization_alias="ZIP")


def test_a_prompt_spells_fields_as_the_schema_does_and_a_tool_as_pydantic_ai_does():
    data = sent(Customer())
    schema = Customer.model_json_schema()
    assert list(data) == list(schema["properties"])
    assert list(data["homeStreet"]) == list(schema["$defs"]["Street"]["properties"])
    assert tool_result_data(Customer(), declare(Customer)) == Customer().model_dump(by_alias=True)


def test_nan_is_null_unless_a_float_is_declared():
    nan = float("nan")
    assert sent([nan, pandas.NA, {"a": nan}]) == [None, None, {"a": None}]
    assert sent(Person(nan)) == {"name": None}
    assert sent(nan, float | None) is None
    assert Serialiser().as_json("it", Typed(nan, declare(float))) == "NaN"


def test_a_tools_return_annotation_is_found_through_its_wrappers():
    def find(name: str) -> "User | None": ...

    async def find_all() -> AsyncIterator[User]: ...

    class Finder:
        def __call__(self) -> User: ...

    for tool in (find, partial(find, "Ann"), Finder(), Finder().__call__):
        assert tool_result_data(ANN, declared_result(tool)) == SHOWN
    assert tool_result_data([ANN], declared_result(find_all)) == [SHOWN]
    assert tool_result_data(ANN, declared_result(lambda: ANN)) == ROW


def read(path, value, annotation):
    typed = Typed(value, declare(annotation))
    for name in path.split("."):
        typed = attribute_of(typed, name)
    return sent(typed)


@pytest.mark.parametrize("value", [StoredCard(), dict(StoredCard())], ids=type)
def test_an_attribute_is_read_as_it_would_be_sent(value):
    for name, expected in CARD.items():
        assert read(name, value, Card) == expected
    for path in ("pin", "note", "token", "owner.hashed_password", "code.real"):
        with pytest.raises(ValueError, match=path.rpartition(".")[2]):
            read(path, value, Card)


def test_a_property_is_read_as_its_annotation_says():
    assert read("holder", StoredCard(), Card) == SHOWN
    assert read("digits", StoredCard(), Card) == 4


@st.composite
def typed_values(draw, depth=3):
    leaves = [
        (int, 1),
        (str, "é<"),
        (date, date(2027, 1, 2)),
        (float, 1e-7),
        (User, ANN),
        (SecretStr, SecretStr("s")),
    ]
    leaves += [(Person, PersonInDB("Al")), (Annotated[str, masked], "4111"), (SerializeAsAny[User], ANN)]
    if depth == 0:
        return draw(st.sampled_from(leaves))
    inner, value = draw(typed_values(draw(st.integers(0, depth - 1))))
    base = pydantic.create_model("Base", it=inner)
    stored = pydantic.create_model("Stored", __base__=base, secret=(str, "s"))
    shapes = [
        (list[inner], [value]),
        (dict[str, inner], {"k": value}),
        (tuple[int, inner], (1, value)),
        (inner | None, value),
        (Box[inner], Box(value)),
        (base, stored.model_construct(it=value)),
        (TypedDict("Keys", {"it": inner}), {"it": value, "secret": "s"}),
    ]
    return draw(st.sampled_from(shapes))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(typed_values())
def test_a_value_that_matches_its_type_is_sent_as_pydantic_would(pair):
    annotation, value = pair
    assert sent(value, annotation) == TypeAdapter(annotation).dump_python(value, mode="json")
