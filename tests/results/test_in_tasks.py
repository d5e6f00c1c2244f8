"""`Quote`, `Scored` and `info.context` through each way of running a task."""

import asyncio
import copy
import pickle
from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from typing import Annotated, Literal

import numpy
import polars
import pytest
from pydantic import AfterValidator, BaseModel, PlainSerializer, field_serializer
from pydantic_ai.messages import BinaryContent, ModelResponse

from endturn import (
    InvalidResult,
    MapError,
    Quote,
    Scored,
    SetupError,
    Task,
    TaskDefinitionError,
    ask,
    split,
    task,
)
from tests.fakes import Fake, answering, python, raw, success

Team = Literal["billing", "delivery"]
TEAMS = {"billing": 0.75, "delivery": 0.25}


class Triage(BaseModel):
    team: Scored[Team]
    evidence: Quote


@task
def payer(text: str) -> Quote:
    """Say who pays."""
    ...


@task
def route(ticket: str) -> Scored[Team]:
    """Say which team should take it."""
    ...


@task
def triage(ticket: str) -> Triage:
    """Say which team should take it, and why."""
    ...


def scoring(answer, path="result"):
    details = {"probabilities": {path: TEAMS}}
    return Fake(lambda _: ModelResponse([success(answer)], provider_details=details))


def test_an_invented_quote_goes_back_to_the_model():
    model = answering("Apex", "", "acme")
    assert payer.with_options(model=model)("So Acme pays.").start == 3
    assert "'Apex' is not in the text" in model.requests[1].returns[0]
    assert "cannot be empty" in model.requests[2].returns[1]


def test_a_quote_needs_a_text_argument():
    model = answering("1")
    with pytest.raises(TaskDefinitionError, match="no text argument"):
        Task("Quote it.", Quote, context={"number": 1}, model=model).run()
    assert not model.requests


def test_a_quote_may_come_from_a_placeholder_an_earlier_task_or_the_body():
    @task(model=answering("Acme"))
    def in_instructions(text: str) -> Quote:
        """Say who pays in {text}."""
        ...

    @task(model=answering("Acme"))
    def fetched(number: int) -> Quote:
        """Say who pays."""
        ask(page="So Acme pays.")

    earlier = Task("Write.", str, model=answering("So Acme pays."))
    assert in_instructions("So Acme pays.").start == 3
    assert payer.with_options(model=answering("Acme")).task(earlier.ref).run().start == 3
    assert fetched(1).argument == "page"


def test_a_map_over_a_split_document_has_offsets_in_the_whole():
    document = "😀 Acme pays.\r\n\r\nThen ACME pays."
    quotes = payer.with_options(model=answering("Acme")).map(split(document, 20))
    assert [document[each.start : each.end] for each in quotes] == ["Acme", "ACME"]


def test_the_cache_finds_offsets_again_for_each_row(tmp_path):
    model, document = answering("Acme"), "Acme pays.\n\nAcme pays."
    cached = payer.with_options(model=model, cache=tmp_path / "cache.db")
    assert [each.start for each in cached.map(split(document, 10))] == [0, 12]
    assert len(model.requests) == 1


def test_a_packed_row_quotes_only_its_own_text():
    model = answering({"1": "Acme", "2": "Acme"}, "Apex")
    quotes = payer.with_options(model=model, batch_size=2).map(["So Acme pays.", "Apex pays."])
    assert quotes == ["Acme", "Apex"]
    assert [each.start for each in quotes] == [3, 0]


def test_iterators_yield_successive_occurrences():
    @task(model=answering(["a", "a", "a"]))
    def found(text: str) -> Iterator[Quote]:
        """List them."""
        ...

    @task(model=answering(["a", "a"]))
    async def found_async(text: str) -> AsyncIterator[Quote]:
        """List them."""
        ...

    async def starts():
        return [each.start async for each in found_async("a a")]

    assert [each.start for each in found("a a a")] == [0, 2, 4]
    assert asyncio.run(starts()) == [0, 2]


def test_an_async_task_gives_both():
    @task(model=scoring({"team": "billing", "evidence": "refund"}, "result.team"))
    async def triage_async(ticket: str) -> Triage:
        """Say which team should take it, and why."""
        ...

    result = asyncio.run(triage_async("A refund"))
    assert result.team.confidence == 0.75
    assert result.evidence.start == 2


def test_fakes_give_plain_text_and_bare_labels(fake_tasks):
    fake_tasks.returns(payer, "Acme")
    fake_tasks.returns(route, "billing")
    fake_tasks.returns(triage, Triage(team=Scored.certain("billing"), evidence="refund"))
    assert [each.start for each in payer.map(["Acme", "So Acme"])] == [0, 3]
    assert route("A refund") == Scored.certain("billing")
    assert triage("A refund").evidence.start == 2


def test_a_body_cannot_invent_a_quote():
    @task
    def known(text: str) -> Quote:
        return "Acme"

    assert known("So Acme").start == 3
    with pytest.raises(InvalidResult, match="not in the text"):
        known("So Apex")


def test_a_result_validator_keeps_offsets_and_figures():
    model = scoring({"team": "billing", "evidence": "refund"}, "result.team")
    result = Task(
        "Go.", Triage, context={"ticket": "A refund"}, model=model, result_validator=copy.copy
    ).run()
    assert result.evidence.start == 2
    assert result.team.probabilities == TEAMS


def test_the_cache_keeps_figures_and_digits(tmp_path):
    class Bill(BaseModel):
        team: Scored[Team]
        total: Decimal

    reply = raw('{"result": {"team": "billing", "total": 12345678901234567.80}}')
    model = Fake(ModelResponse([reply], provider_details={"probabilities": {"result.team": TEAMS}}))
    first, second = (Task("Read.", Bill, model=model, cache=tmp_path / "cache.db").run() for _ in range(2))
    assert len(model.requests) == 1
    assert second == first
    assert str(second.total) == "12345678901234567.80"


def test_votes_give_the_figures():
    model = answering("billing", "Billing", "delivery", 0)
    assert route.with_options(model=model, votes=4)("A refund") == Scored("billing", 0.75, TEAMS)


def test_votes_count_a_field_however_it_is_spelt():
    forms = [{"team": "billing"}, {"Team": "Billing"}, {"team": "delivery"}, {"team": "BILLING"}]
    answers = [{**form, "evidence": "refund"} for form in forms]
    answers[0] = {"Triage": answers[0]}
    assert triage.with_options(model=answering(*answers), votes=4)("A refund").team.probabilities == TEAMS


def test_with_no_figures_a_call_raises_and_a_map_stops():
    model = answering("billing")
    with pytest.raises(SetupError, match="votes"):
        route.with_options(model=model)("A refund")
    with pytest.raises((SetupError, MapError), match="votes"):
        route.with_options(model=model, concurrency=1).map(["A refund"] * 50)
    assert len(model.requests) < 5


def test_a_scored_result_is_an_argument_of_a_later_task():
    @task
    def reply(team: Scored[Team]) -> str:
        """Write a reply."""
        ...

    model, first = answering("ok"), route.with_options(model=scoring("billing")).task("A refund")
    reply.with_options(model=model).task(first.ref).run()
    reply.with_options(model=model)(first.result)
    for request in model.requests:
        assert request.context["team"]["value"] == "billing"
        assert request.context["team"]["confidence"] == 0.75


def test_a_finished_task_pickles_with_offsets_and_figures():
    quoted = payer.with_options(model=answering("Acme")).task("So Acme")
    scored = route.with_options(model=scoring("billing")).task("A refund")
    quoted.run()
    scored.run()
    assert pickle.loads(pickle.dumps(quoted)).result.start == 3
    assert pickle.loads(pickle.dumps(scored)).result.probabilities == TEAMS


def test_a_validator_sees_the_arguments_of_its_own_row():
    def within(number, info):
        if number > info.context["limit"]:
            raise ValueError("It is over the limit.")
        return number

    @task(model=answering(5), retries=0)
    def pick(limit: int) -> Annotated[int, AfterValidator(within)]:
        """Pick a number."""
        ...

    assert pick(9) == 5
    with pytest.raises(InvalidResult, match="over the limit"):
        pick(3)


def test_a_scripts_record_with_both_can_go_to_another_process():
    sent = python("""
        import cloudpickle
        from typing import Literal
        from pydantic import BaseModel
        from endturn import Quote, Scored, task

        class Verdict(BaseModel):
            team: Scored[Literal["billing", "delivery"]]
            evidence: Quote

        @task
        def judge(text: str) -> Verdict:
            return Verdict(team=Scored.certain("delivery"), evidence="late")

        print(cloudpickle.dumps(judge).hex())
    """)
    assert not sent.stderr
    verdict = pickle.loads(bytes.fromhex(sent.stdout))("It is late.")
    assert verdict.evidence.start == 6
    assert verdict.model_dump(mode="json")["team"]["value"] == "delivery"


def test_a_body_may_give_a_label_as_any_kind_of_string():
    @task
    def by_rule(text: str) -> Team:
        return text

    assert type(by_rule(numpy.array(["delivery"])[0])) is str


class User(BaseModel):
    name: str
    card: Annotated[str, PlainSerializer(lambda _: "masked")] = ""
    phone: str = ""

    @field_serializer("phone")
    def masked(self, phone):
        return "masked"


class StoredUser(User):
    password: str


@pytest.mark.parametrize(
    "user",
    [
        StoredUser(name="Ann", password="secret"),
        {"name": "Ann", "password": "secret"},
        User(name="Ann", card="secret"),
        User(name="Ann", phone="secret"),
    ],
)
def test_a_quote_comes_only_from_what_is_sent(user):
    @task(model=answering("secret", "Ann"))
    def cite(users: list[User]) -> Quote: ...

    assert cite([user]) == "Ann"


@pytest.mark.parametrize("pages", [numpy.array(["a", "Bob"]), {1: "a", 2: "Bob"}.values()])
def test_any_collection_that_is_sent_can_be_quoted(pages):
    quote = Task("Who?", Quote, context={"pages": pages}, model=answering("bob")).run()
    assert quote.argument == "pages[1]"


def test_an_attachment_is_no_text_to_quote():
    with pytest.raises(TaskDefinitionError, match="no text argument"):
        Task(
            "Who?",
            Quote,
            context={"scan": BinaryContent(b"", media_type="image/png")},
            model=answering("png"),
        ).run()


def test_a_table_gets_both_from_votes_and_then_from_the_cache(tmp_path):
    model = answering({"team": "Billing", "evidence": "CHARGED"})
    voted = triage.with_options(model=model, votes=3, cache=tmp_path / "cache.db")
    frame = polars.DataFrame({"ticket": ["I was charged."]})
    for _ in range(2):
        assert voted.map_frame(frame).row(0) == ("I was charged.", "billing", 1.0, "charged", None)
    assert len(model.requests) == 3
