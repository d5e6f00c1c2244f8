"""What a call sends of its arguments: the declared fields, and no missing value that the type forbids."""

from typing import Annotated, Literal

import numpy
import pandas
import pytest
from pydantic import BaseModel, Field, PlainSerializer
from pydantic.alias_generators import to_camel
from pydantic_ai import Tool

from endturn import (
    ApprovalNeeded,
    MapError,
    Scored,
    Task,
    TaskDefinitionError,
    TaskFailed,
    Thread,
    ask,
    task,
    using,
)
from tests.fakes import Fake, answering, call, echo, success


class User(BaseModel):
    name: str = "Ann"
    pin: str = Field("SECRET", exclude=True)
    card: Annotated[str, PlainSerializer(lambda _: "****")] = "SECRET"


class UserInDB(User):
    hashed_password: str = "SECRET"


@pytest.fixture
def model():
    with using(model=(model := answering("ok"))):
        yield model


@task
def greet(user: User) -> str: ...


@task
def load() -> User:
    return UserInDB()


@task
def load_all() -> UserInDB:
    return UserInDB()


def test_no_way_of_passing_a_subclass_sends_its_fields(model):
    @task
    def gather(*users: User, **named: "list[User]") -> str: ...

    @task
    def quote(user: User) -> str:
        """Greet {user}, who pays by {user.card}."""

    @task
    def narrow(users: list[User]) -> str:
        ask(users=users[:1])

    @task
    def anything(value: object) -> str: ...

    greet(UserInDB())
    greet.map([UserInDB()])
    gather(UserInDB(), more=[UserInDB()])
    quote(UserInDB())
    narrow([UserInDB()])
    greet(load_all.task())
    quote(load_all.task())
    anything([load.task()])
    Task("Greet.", context={"user": load.task()}).run()
    Task("Greet.", depends_on=[load.task()]).run()
    assert len(model.requests) == 10
    for request in model.requests:
        assert "Ann" in request.prompt
        assert "SECRET" not in request.prompt


def find() -> User:
    return UserInDB()


@pytest.mark.parametrize("tool", [find, load], ids=["function", "task"])
def test_a_tools_result_is_sent_and_stored_as_declared(tool):
    with Thread() as thread:
        greet.with_options(model=Fake(call(tool.__name__), success("ok")), tools=[tool])(User())
    assert str(thread.get_messages()).count("Ann") == 2
    assert "SECRET" not in str(thread.get_messages())


@pytest.mark.parametrize("field", ["pin", "hashed_password"])
def test_a_placeholder_for_a_field_that_is_not_sent_is_refused(model, field):
    @task(instructions=f"Use {{user.{field}}}.")
    def use(user: User) -> str: ...

    with pytest.raises(TaskDefinitionError, match=f"User does not send '{field}'"):
        use(UserInDB())
    with pytest.raises(TaskFailed, match=f"User does not send '{field}'"):
        use(load_all.task())
    assert model.requests == []


def test_a_model_that_copies_the_prompts_keys_gives_the_same_record():
    class Name(BaseModel, alias_generator=to_camel):
        first_name: str = ""

    @task(model=(model := echo()))
    def copy(name: Name) -> Name: ...

    assert copy(Name(firstName="Ann")).first_name == "Ann"
    assert model.requests[0].context["name"] == {"firstName": "Ann"}


def test_a_scored_label_is_sent_with_its_confidence(model):
    @task
    def act(team: Scored[Literal["a"]]) -> str: ...

    act(Scored("a", 0.5, {"a": 0.5}))
    assert model.requests[0].context == {"team": {"value": "a", "confidence": 0.5}}


GAPS = [None, float("nan"), pandas.NA, pandas.NaT, numpy.float32("nan"), numpy.datetime64("NaT", "s")]


def test_a_missing_row_fails_alone_with_no_request(model):
    @task
    def label(text: str) -> str:
        """Label {text.title}."""
        ask(size=len(text))

    @task
    def plain(text: str) -> str: ...

    with pytest.raises(MapError, match=r"6 of 7 rows failed.*'text' is missing"):
        plain.map([*GAPS, "a"])
    with pytest.raises(MapError, match=r"6 of 6 rows failed.*'text' is missing"):
        label.map(GAPS)
    with pytest.raises(TaskDefinitionError, match=r"the argument 'text' is missing \(nan\)"):
        plain(float("nan"))
    assert len(model.requests) == 1


@pytest.mark.parametrize("annotation", [str | None, float | None, object])
def test_a_missing_row_is_null_where_none_is_admitted(model, annotation):
    @task
    def label(text: annotation, note: str = None) -> str: ...  # noqa: RUF013

    label.map(GAPS)
    nulls = [request.context for request in model.requests if "NaN" not in request.prompt]
    assert nulls == [{"text": None, "note": None}] * len(GAPS)


def test_a_body_gets_none_for_a_nan():
    @task
    def is_none(text: str | None) -> bool:
        return text is None

    assert all(is_none.map(GAPS))


def test_a_rebuilt_result_model_gives_its_new_schema(model):
    class Answer(BaseModel):
        text: str

    @task
    def answer() -> Answer: ...

    answer.preview()
    Answer.model_fields["text"].description = "In French."
    Answer.model_rebuild(force=True)
    assert "In French." in str(answer.preview())


@pytest.mark.parametrize("validator", [lambda result, arguments: result, lambda: None, "strip"])
def test_a_validator_that_cannot_take_the_result_is_refused_at_once(validator):
    def it() -> str: ...

    with pytest.raises(TaskDefinitionError, match="result_validator="):
        task(result_validator=validator)(it)
    with pytest.raises(TaskDefinitionError, match="result_validator="):
        Task("Go.", result_validator=validator)


@pytest.mark.parametrize("validator", [int, sorted, str.strip, lambda result, limit=3: result])
def test_any_callable_of_one_argument_is_a_validator(validator):
    assert Task("Go.", result_validator=validator).result_validator is validator


def test_a_call_with_placeholders_and_extra_context_can_be_resumed():
    model = Fake(call("find"), success("ok"))

    @task(model=model, tools=[Tool(find, requires_approval=True)])
    def act(user: User) -> str:
        """Act for {user.name}."""
        ask(note=None)

    with (thread := Thread()), pytest.raises(ApprovalNeeded) as paused:
        act(UserInDB())
    assert act.resume(thread, approved=[paused.value.calls[0].id]) == "ok"
