"""A reply with one possible meaning is accepted, any other goes back, and none is guessed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    Base64Str,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    OnErrorOmit,
    PlainValidator,
    RootModel,
    StrictInt,
    StringConstraints,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from endturn import InvalidResult, Labels, Task, TaskDefinitionError, task
from endturn.results.compiler import compile_result
from endturn.results.json_text import parse_json
from tests.fakes import Fake, answering, raw


class Contact(BaseModel):
    name: str | None = None
    email: str | None = None


@dataclass
class Order:
    buyer: Contact = field(default_factory=Contact)
    count: int = 1


class Loose(TypedDict, total=False):
    name: str


class Open(BaseModel, extra="allow"):
    name: str | None = None


class Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)
    first_name: str = ""
    last_name: str = ""


class Chosen(BaseModel):
    city: str = Field("", validation_alias=AliasChoices("town", "place"), serialization_alias="CITY")
    zip: str = Field("", validation_alias=AliasPath("post", "code"))


class Priority(IntEnum):
    LOW = 1
    HIGH = 2


class Size(Enum):
    S = "small"
    L = "large"


class Lenient(Enum):
    KNOWN = "known"
    OTHER = "other"

    @classmethod
    def _missing_(cls, value):
        return cls.OTHER


class Review(BaseModel):
    stars: Literal[1, 2, 3] = 1
    kind: Literal["spam", "not_spam"] = "spam"
    priority: Priority = Priority.LOW


class Named(BaseModel):
    name: str


class Priced(BaseModel):
    name: str
    price: Annotated[Decimal, Field(gt=0)]
    day: date | None = None


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: int = 0


class Tidied(BaseModel):
    when: datetime | None = None
    amount: Decimal = Decimal(0)

    @model_validator(mode="before")
    @classmethod
    def copied(cls, data):
        return dict(data)

    @field_validator("*", mode="before")
    @classmethod
    def stripped(cls, value):
        return value.strip() if isinstance(value, str) else value


class Span(NamedTuple):
    start: int
    end: int = 0


class Exam(BaseModel):
    result: str
    score: int = 0


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
Compact = Annotated[date, BeforeValidator(lambda text: datetime.strptime(text, "%Y%m%d").date())]
Minutes = Annotated[timedelta, BeforeValidator(lambda minutes: minutes * 60)]
ANN = Contact(name="Ann")


def ask(result_type, text, **options):
    return Task("Do it.", result_type, model=Fake(raw(f'{{"result": {text}}}')), retries=0, **options).run()


ACCEPTED = [
    (Contact, '{"result": {"name": "Ann"}}', ANN),
    (Contact, '{"Contact": {"name": "Ann"}}', ANN),
    (Contact, '{"type": "object", "properties": {"name": "Ann"}}', ANN),
    (Contact, '{"Name": "Ann"}', ANN),
    (Contact, "{}", Contact()),
    (Contact, '{"name": "Ann", "email": null, "remark": "sure"}', ANN),
    (Contact, '{"name": "Ann", "name": "Ann"}', ANN),
    (Order, '{"buyer": {"contact": {"name": "Ann"}}}', Order(ANN)),
    (list[Loose], '[{"properties": {"name": "Ann"}}]', [{"name": "Ann"}]),
    (Open, '{"result": {"name": "Ann"}}', Open(name="Ann")),
    (Open, '{"age": 3}', Open(age=3)),
    (Camel, '{"first_name": "Ann", "lastName": "Lee"}', Camel(firstName="Ann", lastName="Lee")),
    (Chosen, '{"CITY": "Oslo", "zip": "1"}', Chosen(town="Oslo", post={"code": "1"})),
    (Chosen, '{"place": "Oslo", "post": {"code": "1"}}', Chosen(town="Oslo", post={"code": "1"})),
    (Span, '{"Start": 1, "end": 2}', Span(1, 2)),
    (RootModel[list[Contact]], '[{"NAME": "Ann"}]', RootModel[list[Contact]]([ANN])),
    # Labels
    (list[Literal["yes", "no"]], '["yes", "no", "yes"]', ["yes", "no", "yes"]),
    (list[Size], "[0, 0]", [Size.S, Size.S]),
    (list[Size], '["S", "S"]', [Size.S, Size.S]),
    (Labels(["a", "b"], many=True), '["b", "a", "B"]', ["b", "a"]),
    ([["a", "b"]], '["a", "a"]', ["a"]),
    (set[Literal["yes", "no"]], '["yes", "Yes"]', {"yes"}),
    (["spam", "ham"], '"Spam"', "spam"),
    (["spam", "ham"], '" spam\\n"', "spam"),
    (["spam", "ham"], '"1"', "ham"),
    (["spam", "SPAM"], '"SPAM"', "SPAM"),
    (Literal[1, 2, 3], '"2"', 2),
    (bool, '"True"', True),
    (Size | None, '"null"', None),
    (Review, '{"stars": "2", "kind": "Not spam"}', Review(stars=2, kind="not_spam")),
    (Review, '{"stars": 2.0, "priority": "HIGH"}', Review(stars=2, priority=2)),
    (tuple[Literal["1", "2"], Size], '[2, "Large"]', ("2", Size.L)),
    (tuple[Lenient], '["new"]', (Lenient.OTHER,)),
    (dict[Priority, Size], '{"HIGH": "S", "1": "large"}', {Priority.HIGH: Size.S, Priority.LOW: Size.L}),
    (Literal["a"] | str, '"A"', "A"),
    # Numbers
    (Decimal, "12345678901234567.89", Decimal("12345678901234567.89")),
    (list[Decimal], '"[19.90, 5.0, 7]"', [Decimal("19.90"), Decimal("5.0"), Decimal(7)]),
    (Decimal | str, "19.90", Decimal("19.90")),
    (Json[list[Decimal]], '"[19.90]"', [Decimal("19.90")]),
    (Json[list[int]], "[1]", [1]),
    (Fraction, "0.12345678901234567891", Fraction("0.12345678901234567891")),
    (int, "9007199254740993.0", 9007199254740993),
    (int, "9007199254740992.0", 2**53),
    (int, "1e22", 10**22),
    (int, '"12"', 12),
    (int | bool, "true", True),
    (int | None, '"null"', None),
    (str | None, '"null"', "null"),
    (float, "1.50", 1.5),
    (float, '"1e3"', 1000.0),
    (Annotated[float, Field(allow_inf_nan=True)], '"inf"', float("inf")),
    (dict[int, bool], '{"1": "yes", "02": false}', {1: True, 2: False}),
    (dict[Literal[1, 2], str], '{"2": "b"}', {2: "b"}),
    (list[OnErrorOmit[int]], '[1, "none"]', [1]),
    (Annotated[Decimal, Field(strict=True)] | list[int], "1.10", Decimal("1.10")),
    (dict[str, Any], '{"a": 1.50}', {"a": 1.5}),
    (defaultdict[int, list[Decimal]], '{"1": [1.50]}', defaultdict(list, {1: [Decimal("1.50")]})),
    (Counter[int], '{"1": 2}', Counter({1: 2})),
    (str, '"two\nlines"', "two\nlines"),
    # Times
    (datetime | str, '"2024"', "2024"),
    (datetime | str, '"2024-05-01T10:00:00"', datetime(2024, 5, 1, 10)),
    (date | Decimal, "0", Decimal(0)),
    (datetime | int, '"2024"', 2024),
    (datetime | date, '"2024-05-01"', date(2024, 5, 1)),
    (timedelta, '"PT1M"', timedelta(minutes=1)),
    (timedelta, '"01:30:00"', timedelta(minutes=90)),
    # Unions
    (Named | Priced, '{"name": "a", "price": 1.10}', Priced(name="a", price="1.10")),
    (Named | Priced, '{"name": "a", "remark": "sure"}', Named(name="a")),
    (Cat | Dog, '{"kind": "Dog", "tricks": 2}', Dog(kind="dog", tricks=2)),
    (Cat | Dog, '{"kind": "cat", "lives": 1, "tricks": null}', Cat(kind="cat", lives=1)),
    (Pet, '{"kind": "DOG"}', Dog(kind="dog")),
    # A user's validator sees the answer as it came, and what it makes is trusted.
    (Compact, '"20240501"', date(2024, 5, 1)),
    (Minutes, "2", timedelta(minutes=2)),
    (Annotated[int, BeforeValidator(lambda text: text.replace(",", ""))], '"12"', 12),
    (Tidied, '{"Amount": 12345678901234567.80}', Tidied(amount="12345678901234567.80")),
]

REFUSED = [
    (Contact, '{"full_name": "Ann"}', "no field 'full_name'. The fields are name, email"),
    (Contact, '{"name": "Ann", "mail": "a@b"}', "no field 'mail'"),
    (Contact, '{"spouse": {"name": "Bo"}}', "no field 'spouse'"),
    (Contact, '{"name": null, "email": null, "result": {"name": "Ann"}}', "no field 'result'"),
    (Contact, '{"name": "Ann", "name": "Bo"}', "given twice"),
    (Camel, '{"first_name": "Ann", "firstName": "Bo"}', "given twice"),
    (Order, '{"name": "Ann"}', "no field 'name'"),
    (list[Order], '[{"buyer": {"who": "Ann"}}]', r"result\.0\.buyer: There is no field 'who'"),
    (Loose | None, '{"title": "Ann"}', "no field 'title'"),
    (Named, '{"title": "Ann"}', r"result\.name: Field required"),
    (Span, '{"start": 1, "stop": 2}', "no field 'stop'"),
    (Span, "[1, 2, 3]", "result"),
    (tuple[int, int], "[1, 2, 3]", "at most 2"),
    (Labels(["a", "b", "c"], many=True), "[1, 0, 1]", "at most once"),
    (["spam", "SPAM"], '"Spam"', "Spam"),
    (["-1", "+2"], '"1"', "no label"),
    (Literal[1, 2, 3], '"7"', "no label"),
    (Literal["10", "20"], "1", "no label"),
    (tuple[Literal["spam", "SPAM"]], '["Spam"]', "'spam' or 'SPAM'"),
    (tuple[Literal["spam"] | Annotated[Literal["SPAM"], "loud"]], '["Spam"]', "could mean"),
    (Review, '{"stars": "7"}', "1, 2 or 3"),
    (Review, '{"stars": true}', "stars"),
    (Review, '{"priority": true}', "priority"),
    (datetime, '"20240501"', "such as 2024-05-31T"),
    (datetime, '"2024"', "such as"),
    (datetime | None, "1714521600", "such as"),
    (date, "0", "such as"),
    (time, "1430", "such as 14:30"),
    (dict[date, int], '{"0": 1}', "such as"),
    (timedelta, "90", "duration"),
    (timedelta, "true", "duration"),
    (timedelta, '"P1M"', "duration"),
    (timedelta, '"01:30"', "duration"),
    (float, "1e400", "finite"),
    (float, "1e-400", "finite"),
    (float, "1" + "0" * 400, "finite"),
    (float, '"NaN"', "finite"),
    (float, '"-Infinity"', "finite"),
    (float, "true", "not true or false"),
    (dict[str, Any], '{"a": [1e400]}', "finite"),
    (int, "true", "not true or false"),
    (int | float, "false", "not true or false"),
    (int, "1.0000000000000000001", "fractional"),
    (int, '"1.000"', "plain number"),
    (int, "1e999999999", "finite"),
    (StrictInt, '"1"', "integer"),
    (Decimal, "true", "not true or false"),
    (Decimal, '"NaN"', "finite"),
    (Decimal, "[0, [1], 2]", "number"),
    (IPv4Address, "5", "string"),
    (dict[int, str], '{"1": "a", "01": "b"}', "Two keys"),
    (dict[float, str], '{"1": "a", "1.0": "b"}', "Two keys"),
    (dict[bool, str], '{"yes": "a", "true": "b"}', "Two keys"),
    (dict[Size, int], '{"small": 1, "S": 2}', "Two keys"),
    (dict[Annotated[str, StringConstraints(to_lower=True)], int], '{"a": 1, "A": 2}', "Two keys"),
    (dict[Annotated[str, AfterValidator(str.lower)], int], '{"a": 1, "A": 2}', "Two keys"),
    (Counter[int], '{"1": 1, "+1": 2}', "Two keys"),
    (Named | Priced, '{"name": "a", "price": -1}', "greater than 0"),
    (Named | Priced, '{"name": "a", "price": 1, "day": 0}', "such as"),
    (Named | Priced, '{"name": "a", "price": "free"}', "price"),
    (Priced | Contact, '{"title": "a"}', "no field 'title'"),
    (Tidied, '{"when": "20240501"}', r"result\.when: .*such as"),
    (Tidied, '{"when": " 20240501 "}', "such as"),
    (Tidied, '{"date": "2024-05-01"}', "no field 'date'"),
    (Annotated[int, WrapValidator(lambda value, handler: handler(value))], "true", "not true or false"),
]


@pytest.mark.parametrize(("result_type", "text", "expected"), ACCEPTED)
def test_a_reply_with_one_meaning_is_accepted(result_type, text, expected):
    result = ask(result_type, text)
    assert result == expected
    assert repr(result) == repr(expected)  # types and digits too


@pytest.mark.parametrize(("result_type", "text", "reason"), REFUSED)
def test_any_other_reply_goes_back_with_the_reason(result_type, text, reason):
    with pytest.raises(InvalidResult, match=reason):
        ask(result_type, text)


@pytest.mark.parametrize(
    ("result_type", "sent", "expected"),
    [
        (Contact, '{"name": "Ann"}', ANN),
        (Contact, '{"Contact": {"name": "Ann"}}', ANN),
        (Contact, '{"result": {"name": "Ann", "email": null}, "remark": "sure"}', ANN),
        (Contact | None, '{"result": null}', None),
        (Exam, '{"result": "pass"}', Exam(result="pass")),
        (Exam, '{"result": "pass", "score": 3}', Exam(result="pass", score=3)),
        (Exam, '{"result": {"result": "pass"}}', Exam(result="pass")),
        (dict[str, int], '{"a": 1}', {"a": 1}),
        (dict[str, int], '{"result": 1, "b": 2}', {"result": 1, "b": 2}),
        (dict[str, Any], '{"result": {"a": 1}}', {"a": 1}),
        (list[int], "[1]", [1]),
        (list[int], '{"items": [1]}', [1]),
        (int, '{"Result": 3}', 3),
        (int, '{"result": 3, "remark": "sure"}', 3),
        (int, '{"properties": {"result": 3}}', 3),
        (Size, '{"size": "small"}', Size.S),
        (["a", "b"], '{"label": "b"}', "b"),
        (["a", "b"], '"b"', "b"),
        (None, "{}", None),
    ],
)
def test_the_answer_is_found_in_whatever_was_sent(result_type, sent, expected):
    compiled = compile_result(result_type)
    assert compiled.decode(compiled.unwrap(parse_json(sent))) == expected


@pytest.mark.parametrize(
    ("result_type", "sent"),
    [
        (Contact, "{}"),
        (int | None, "{}"),
        (str, '{"error": "I cannot"}'),
        (Contact, '{"error": "I cannot"}'),
        (Contact, '{"result": {"name": "Ann"}, "email": "a@b"}'),
        (Contact, '{"result": {"name": "Ann"}, "mail": "a@b"}'),
        (Named, '{"result": {"name": "Ann"}, "name": "Bo"}'),
        (Contact | None, '{"result": null, "name": "Ann"}'),
        (list[int], '{"result": [1], "more": [2]}'),
        (dict[str, int], '{"result": {"a": 1}, "b": 2}'),
        (dict[str, Any], '{"answer": {"a": 1}}'),
    ],
)
def test_what_was_sent_is_refused_if_data_would_be_lost_or_invented(result_type, sent):
    compiled = compile_result(result_type)
    with pytest.raises(ValueError, match=r"result|field"):
        compiled.decode(compiled.unwrap(parse_json(sent)))


def reply_gives(result_type, reply, **options):
    return Task("Do it.", result_type, model=Fake(reply), retries=0, **options).run()


@pytest.mark.parametrize("mode", ["tool", "json", "text"])
@pytest.mark.parametrize(
    ("result_type", "text", "expected"),
    [
        (["spam", "ham"], '"Spam"', "spam"),
        (date, '```json\n"2024-05-01"\n```', date(2024, 5, 1)),
        (list[int], "They are: [1, 2]", [1, 2]),
        (list[int], 'As [1] says, {"result": [2]}.', [2]),
        (Contact, 'Sure! {"name": "Ann"} Anything else?', ANN),
        (Decimal, '{"result": 19.90}', Decimal("19.90")),
    ],
)
def test_an_answer_may_come_as_text_in_any_mode(result_type, text, expected, mode):
    assert repr(reply_gives(result_type, text, output_mode=mode)) == repr(expected)


@pytest.mark.parametrize(
    ("result_type", "reply", "reason"),
    [
        (list[int], "I cannot tell, but see [1].", "plain reply"),
        (str | None, '"I cannot tell."', "plain reply"),
        (int, '{"result": 1, "result": 2}', "given twice"),
        (Decimal, [raw(f'{{"result": 12345678901234567.8{n}}}') for n in (1, 2)], "different ways"),
        # The provider's client has parsed these.
        (Decimal, raw({"result": 12345678901234567.89}), "as a string"),
        (int, raw({"result": 9007199254740993.0}), "as a string"),
        (float, raw({"result": float("nan")}), "finite"),
    ],
)
def test_a_reply_that_may_mean_something_else_goes_back(result_type, reply, reason):
    with pytest.raises(InvalidResult, match=reason):
        reply_gives(result_type, reply)


def test_a_decimal_is_asked_for_as_a_string():
    price = compile_result(Priced).schema()["properties"]["price"]
    assert price["type"] == "string"
    assert price["description"] == "A number > 0"


def test_nested_unions_are_read_in_linear_time():
    class Add(BaseModel):
        op: Literal["add"]
        of: "Annotated[Add | Neg, Field(discriminator='op')] | None"

    class Neg(BaseModel):
        op: Literal["neg"]
        of: "Annotated[Add | Neg, Field(discriminator='op')] | None"

    Add.model_rebuild()
    Neg.model_rebuild()
    assert ask(Neg, '{"op": "NEG", "of":' * 60 + "null" + "}" * 60).of.op == "neg"


@pytest.fixture
def cents():
    """A type whose validator converts, with a limit that holds only before it does."""

    def to_cents(dollars):
        seen.append(dollars)
        return dollars * 100

    seen = []
    return Annotated[int, Field(le=50), AfterValidator(to_cents)], seen


def test_a_result_validators_return_is_not_converted_again(cents):
    annotation, seen = cents
    assert ask(list[annotation], "[2, 1]", result_validator=sorted) == [100, 200]
    assert seen == [2, 1]


def test_a_repaired_reply_is_validated_once(cents):
    annotation, seen = cents
    assert ask(tuple[annotation, list[int]], '[2, "[1]"]') == (200, [1])
    assert seen == [2]


def test_an_iterators_items_are_validated_once(cents):
    annotation, seen = cents

    @task(model=answering([2, 1]))
    def prices() -> Iterator[annotation]:
        """List them."""

    assert list(prices()) == [200, 100]
    assert seen == [2, 1]


@pytest.mark.parametrize(
    ("result_type", "text", "expected"),
    [
        (Json[list[int]], '"[1]"', [1]),
        (Base64Str, '"YQ=="', "a"),
        (Compact, '"20240501"', date(2024, 5, 1)),
        (Annotated[int, PlainValidator(len, json_schema_input_type=str)], '"abc"', 3),
        (Annotated[Literal[1, 2], AfterValidator(lambda n: 3 - n)], "1", 2),
        (TypedDict("Aliased", {"a": Annotated[int, Field(alias="A")]}), '{"A": 1}', {"a": 1}),
    ],
)
def test_a_type_that_reads_only_raw_input_works_with_a_result_validator(result_type, text, expected):
    assert ask(result_type, text, result_validator=lambda value: value) == expected


def test_a_models_own_validator_runs_once():
    class Bill(BaseModel):
        total: int

        @model_validator(mode="after")
        def with_tax(self):
            self.total *= 2
            return self

    assert ask(Bill, '{"total": 1}', result_validator=lambda bill: bill).total == 2


def test_a_result_validator_must_still_return_the_type(cents):
    with pytest.raises(TaskDefinitionError, match="result_validator returned"):
        ask(list[cents[0]], "[1]", result_validator=lambda items: [str(each) for each in items])


def test_a_bodys_value_is_tested_but_not_converted():
    def to_cents(dollars):
        if dollars < 0:
            raise ValueError("It is negative.")
        return dollars * 100

    @task
    def price(known: int) -> Annotated[int, AfterValidator(to_cents)]:
        """Say the price."""
        return known

    assert price(500) == 500
    with pytest.raises(InvalidResult, match="negative"):
        price(-1)
