import asyncio
import pickle
import random
from enum import Enum
from typing import Annotated, Literal

import pandas as pd
import pytest
from pydantic import BaseModel, Field
from pydantic_ai import BinaryContent

from endturn import InvalidResult, Scored, TaskDefinitionError, Thread, ask, budget, task
from tests.fakes import answering
from tests.learning.tickets import FILLER, WORDS, Team, embedder, knowing, route, text_in, tickets

TRAIN = tickets(60)
NEW = tickets(90, seed=1)


@pytest.fixture(scope="module")
def fast():
    return route.learn(TRAIN, embedder=embedder())


def warnings(function):
    return " ".join(function.report.warnings)


def test_the_classifier_answers_with_no_model(fast):
    assert fast.evaluate(NEW).accuracy > 0.95
    call = fast.task("my parcel is late")
    assert call.run() == "delivery"
    assert call.source == "classifier"
    assert call.usage.requests == 0
    assert not hasattr(route, "report")


def test_its_report_is_on_rows_that_it_was_not_trained_on(fast):
    assert fast.report.rows == 60
    assert fast.report.accuracy > 0.9
    assert not fast.report.warnings
    assert fast.evaluate(TRAIN[:7] + NEW).seen == 7


def test_repeated_rows_do_not_flatter_the_report():
    chance = random.Random(0)
    noise = [(text, chance.choice(list(WORDS))) for text, _ in tickets(90)]
    repeated = noise * 3 + [(f" {text.upper()}.", team) for text, team in noise]
    report = route.learn(repeated, embedder=embedder()).report
    assert report.rows == 90
    assert report.accuracy < 0.5
    assert "270 examples repeat" in report.warnings[0]
    assert report.mistakes[0].task.result != report.mistakes[0].expected


def test_contradictory_examples_are_named_and_the_majority_wins():
    odd = [("something odd", "billing"), ("something odd", "account"), ("something odd", "account")]
    learned = route.learn(TRAIN + odd, embedder=embedder())
    assert learned("something odd") == "account"
    assert "contradict each other on 1 of their rows, such as 'something odd'" in warnings(learned)


def test_a_label_with_one_example_or_none_is_known_by_its_name_and_description():
    class Desk(Enum):
        BILLING = 1
        LOST_PARCEL = 2
        OTHER = 3
        """Weather and sport."""

    @task
    def desk(text: str) -> Desk: ...

    examples = [(text, Desk.BILLING) for text, team in TRAIN if team == "billing"]
    learned = desk.learn([*examples, ("where is it", Desk.LOST_PARCEL)], embedder=embedder())
    assert learned("lost parcel") is Desk.LOST_PARCEL
    assert learned("weather and sport.") is Desk.OTHER
    assert "no example, and are known by name alone: 'OTHER'" in warnings(learned)
    assert "about ten examples a label, and these have fewer than 8: 'LOST_PARCEL'" in warnings(learned)


def test_two_examples_are_enough_to_start():
    learned = route.learn([("my invoice", "billing"), ("my parcel", "delivery")], embedder=embedder())
    assert learned("parcel") == "delivery"
    assert learned.report.rows == 2


@task
def describe(text: str) -> str: ...


@task
def look(text: str, photo: BinaryContent | None = None) -> Team: ...


PHOTO = BinaryContent(b"1", media_type="image/png")


@pytest.mark.parametrize(
    ("function", "examples", "max_error", "says"),
    [
        (route, [("a", "billing"), ("b", "billing")], None, "at least two labels"),
        (route, [("a", "billing"), ("a", "account")], None, "same arguments"),
        (describe, TRAIN, None, "only labels.*not str"),
        (look, [("a", "billing"), (look.task("b", PHOTO), "account")], None, "example 1.*attachment"),
        *((route, TRAIN, bad, "max_error is a float") for bad in (0, 1, 5, "0.05", True, float("nan"))),
    ],
)
def test_what_cannot_be_learned_is_refused_with_the_cause(function, examples, max_error, says):
    with pytest.raises(TaskDefinitionError, match=says):
        function.learn(examples, max_error, embedder=embedder())


def test_probabilities_are_calibrated_even_where_examples_are_wrong():
    @task
    def scored(ticket: str) -> Scored[Team]: ...

    def noisy(pairs):
        return [(text, chance.choice(list(WORDS)) if chance.random() < 0.3 else team) for text, team in pairs]

    chance = random.Random(0)
    learned = scored.learn(noisy(tickets(400)), embedder=embedder())
    report = learned.evaluate(noisy(tickets(1000, seed=1)))
    assert 0.7 < report.accuracy < 0.85
    assert report.calibration_error < 0.05
    answer = learned("refund the invoice")
    assert answer.confidence == answer.probabilities["billing"] > 0.7
    assert sum(answer.probabilities.values()) == pytest.approx(1)


def test_a_record_of_every_kind_of_label():
    class Flags(BaseModel):
        urgent: Scored[bool]

    class Triage(BaseModel):
        team: Team | None = Field(alias="desk")
        tags: Annotated[list[Literal["hello", "thanks", "why"]], Field(max_length=2)]
        flags: Flags

    def right(text, team):
        tags = [tag for tag in ("hello", "thanks", "why") if tag in text][:2]
        return {
            "desk": team if team != "account" else None,
            "tags": tags,
            "flags": {"urgent": "today" in text},
        }

    @task
    def triage(ticket: str) -> Triage: ...

    learned = triage.learn([(text, right(text, team)) for text, team in tickets(300)], embedder=embedder())
    assert learned.evaluate([(text, right(text, team)) for text, team in NEW]).accuracy > 0.85
    answer = learned("hello thanks why password login today")
    assert answer.team is None
    assert len(answer.tags) == 2
    assert answer.flags.urgent.value is True
    assert set(learned.report.field_accuracy) == {"team", "tags", "flags"}


def test_several_labels():
    @task
    def teams(ticket: str) -> list[Team]: ...

    both = [
        (f"{a} {b}", list({x, y})) for (a, x), (b, y) in zip(tickets(90), tickets(91, 2)[1:], strict=True)
    ]
    none = [(" ".join(FILLER[at : at + 4]), []) for at in range(10)]
    learned = teams.learn(both + none + [(text, [team]) for text, team in TRAIN], embedder=embedder())
    assert learned("refund invoice password login") == ["billing", "account"]
    assert learned("why hello please today") == []


def test_arguments_that_never_vary_are_left_out_of_the_text_and_may_not_change():
    @task
    def route_for(ticket: str, shop: str = "a very long text " * 50) -> Team: ...

    by = embedder()
    learned = route_for.learn(pd.DataFrame(TRAIN, columns=["ticket", "y"]), expected="y", embedder=by)
    assert learned("late parcel") == "delivery"
    assert by.model.batches[-1] == ["late parcel"]
    with pytest.raises(TaskDefinitionError, match="every example had shop="):
        learned("late parcel", shop="another")


def test_a_call_with_an_attachment_goes_to_the_model_or_fails():
    with pytest.raises(TaskDefinitionError, match="attachment"):
        look.learn(TRAIN, embedder=embedder())("late parcel", PHOTO)
    careful = look.with_options(model=answering("account")).learn(tickets(150), 0.05, embedder=embedder())
    assert careful("late parcel", PHOTO) == "account"


def test_bodies_and_validators_still_run():
    def no_delivery(team):
        if team == "delivery":
            raise ValueError("that team is away")
        return team

    @task(model=answering("account"), result_validator=no_delivery)
    def guarded(ticket: str) -> Team:
        return "billing" if ticket == "late parcel!" else ask()

    learned = guarded.learn(TRAIN, embedder=embedder())
    assert learned("late parcel!") == "billing"
    with pytest.raises(InvalidResult, match="away"):
        learned(TRAIN[1][0])
    assert guarded.learn(tickets(150), 0.05, embedder=embedder())(TRAIN[1][0]) == "account"


def test_with_max_error_unsure_rows_go_to_the_model_with_their_nearest_examples():
    train, new = tickets(600, vague=0.3), tickets(300, seed=1, vague=0.3)
    model = knowing(new)
    careful = route.with_options(model=model).learn(train, max_error=0.05, embedder=embedder())
    assert careful.report.rows == 200
    assert 0.6 < careful.report.coverage < 0.85
    assert careful.report.coverage * careful.report.answered_error <= 0.05

    report = careful.evaluate(new)
    assert report.accuracy >= 0.95
    assert len(model.requests) == round(300 * (1 - report.coverage))
    *examples, asked = map(text_in, model.requests[0].prompts)
    assert len(examples) == 8
    assert len(set(examples[-1].split()) & set(asked.split())) >= 3


@pytest.mark.parametrize(("max_error", "needed"), [(0.05, 59), (0.02, 149), (0.01, 299)])
def test_with_too_few_rows_every_row_goes_to_the_model(max_error, needed):
    careful = route.with_options(model=answering("account")).learn(
        TRAIN[:50] * 9, max_error, embedder=embedder()
    )
    assert careful(TRAIN[0][0]) == "account"
    assert careful.report.coverage == 0
    assert f"Every row goes to the model: there are too few rows. max_error={max_error}" in warnings(careful)
    assert f"at least {needed} " in warnings(careful)


def test_a_common_row_that_the_classifier_gets_wrong_goes_to_the_model():
    common = ("invoice charge refund payment", "account")
    train = tickets(600) + [common] * 300
    careful = route.with_options(model=answering("account")).learn(train, 0.05, embedder=embedder())
    assert careful.report.coverage > 0.9
    assert careful(common[0]) == "account"


def test_a_row_unlike_any_example_goes_to_the_model():
    careful = route.with_options(model=answering("account")).learn(tickets(300), 0.05, embedder=embedder())
    strange = careful.task("посылка не пришла")
    strange.run()
    assert strange.source == "model"


def test_a_map_embeds_its_rows_in_batches():
    by = embedder()
    learned = route.learn(TRAIN, embedder=by)
    by.model.batches.clear()
    learned.map([text for text, _ in tickets(400, seed=2)])
    assert sum(map(len, by.model.batches)) == 400
    assert len(by.model.batches) <= 25


def test_text_longer_than_the_window_is_pooled():
    learned = route.learn(TRAIN, embedder=embedder(window=60))
    assert learned("invoice " + "late parcel tracking courier " * 3 + " " * 2000 + "x") == "delivery"
    assert learned("invoice " * 60 + "late parcel tracking courier " * 200) == "delivery"
    assert learned("") in WORDS


def test_it_is_awaited_on_an_async_task_and_serves_several_loops():
    @task
    async def later(ticket: str) -> Team: ...

    learned = asyncio.run(later.learn(TRAIN, embedder=embedder()))
    assert asyncio.run(learned("late parcel")) == "delivery"
    assert asyncio.run(learned.map(["refund invoice"])) == ["billing"]


def test_its_tasks_can_be_pickled_streamed_and_kept_in_a_thread(fast):
    [done] = fast.imap(["late parcel"])
    assert pickle.loads(pickle.dumps(done)).probabilities == done.probabilities
    assert list(fast.stream("late parcel"))
    thread = Thread()
    assert fast.with_options(thread=thread)("late parcel") == "delivery"
    assert "late parcel" in str(thread.get_messages())


def test_fakes_answer_before_the_classifier(fast, fake_tasks):
    fake_tasks.returns(route, "account")
    assert fast("late parcel") == "account"


def test_it_works_in_a_graph(fast):
    source = describe.with_options(model=answering("my parcel is late")).task("x")
    assert fast.task(source).run() == "delivery"


@pytest.mark.slow
def test_the_local_encoder_knows_meaning_needs_no_budget_and_is_not_blocked_by_fakes(fake_tasks):
    russian = [("посылка не пришла", "delivery"), ("верните деньги", "billing"), ("забыл пароль", "account")]
    with budget(requests=0):
        learned = route.learn(TRAIN + russian)
        assert learned("The package never arrived.") == "delivery"
        assert learned("You took too much money.") == "billing"
        assert learned("где моя посылка?") == "delivery"
    assert pickle.loads(pickle.dumps(learned))("I cannot sign in.") == "account"


@pytest.mark.slow
def test_another_script_is_learned_by_spelling_or_refused_by_name():
    chinese = {
        "delivery": ["我的包裹还没有到", "快递什么时候送到", "包裹丢了"],
        "billing": ["请把发票寄给我", "扣款两次", "发票金额不对"],
        "account": ["忘记密码了", "无法登录账户", "修改账户密码"],
    }
    learned = route.learn([(text, team) for team, texts in chinese.items() for text in texts])
    assert learned.map(["包裹在哪里", "我要发票", "密码错误"]) == ["delivery", "billing", "account"]
    assert "knows only English" in warnings(learned)
    with pytest.raises(TaskDefinitionError, match="no example was in this text's script, Cyrillic"):
        learned("где моя посылка?")
