import asyncio
import signal
import threading

import pandas as pd
import pyarrow as pa
import pytest

from endturn import MapError, Scored, TaskDefinitionError, ask, budget, task
from tests.fakes import Fake, answering, success
from tests.learning.tickets import Team, embedder, knowing, route, text_in, tickets

LABELLED = tickets(700, vague=0.05)
ROWS = [text for text, _ in LABELLED]


def asked(model):
    return [text_in(request.prompt) for request in model.requests]


def test_the_model_labels_few_rows_and_none_twice():
    model = knowing(LABELLED)
    fast = route.with_options(model=model).distill(ROWS * 2, embedder=embedder())
    labelled = set(asked(model))
    assert fast.report.usage.requests == len(model.requests) == len(labelled) < 300

    tasks = list(fast.imap(ROWS))
    assert {each.source for each, row in zip(tasks, ROWS, strict=True) if row in labelled} == {"cache"}
    assert sum(each.result != team for each, (_, team) in zip(tasks, LABELLED, strict=True)) <= 0.05 * 700
    assert len(model.requests) == len(set(asked(model))) < 350
    assert all(len(request.prompts) == 1 for request in model.requests)  # asked just as the teacher was


def test_an_empty_cell_fails_only_its_own_row():
    table = pd.DataFrame({"ticket": [None, *ROWS[:200]]})
    fast = route.with_options(model=knowing(LABELLED)).distill(table, embedder=embedder())
    assert fast.map_frame(table)["error"].notna().tolist() == [True] + [False] * 200


def test_a_model_that_answers_at_random_keeps_nearly_every_row():
    model = Fake(lambda request: success(len(text_in(request.prompt)) * 7 % 11 % 3))
    fast = route.with_options(model=model).distill(ROWS[:400], embedder=embedder())
    assert fast.report.coverage < 0.2


def test_a_model_that_gives_one_label_can_be_distilled():
    fast = route.with_options(model=answering("billing")).distill(ROWS[:300], embedder=embedder())
    assert fast.report.coverage == 1


def test_with_too_few_rows_every_other_row_goes_to_the_model():
    fast = route.with_options(model=knowing(LABELLED)).distill(pa.array(ROWS[:20]), embedder=embedder())
    assert "too few rows" in fast.report.warnings[0]
    assert [each.source for each in fast.imap(ROWS[19:21])] == ["cache", "model"]


def stopped_by_a_budget(distill, model):
    with budget(requests=140), pytest.raises(MapError, match="budget"):
        distill()
    assert len(model.requests) == 140


def stopped_by_ctrl_c(distill, model):
    [reply] = model.replies

    def interrupting(request):
        if len(model.requests) == 140:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return reply(request)

    model.replies = [interrupting]
    with pytest.raises(KeyboardInterrupt):
        distill()
    model.replies = [reply]


@pytest.mark.parametrize("stop", [stopped_by_a_budget, stopped_by_ctrl_c])
def test_a_stopped_run_resumes_from_the_cache(stop, tmp_path):
    whole = knowing(LABELLED)
    route.with_options(model=whole).distill(ROWS, embedder=embedder())
    model = knowing(LABELLED)
    cached = route.with_options(model=model, cache=tmp_path / "cache.db", concurrency=4)
    stop(lambda: cached.distill(ROWS, embedder=embedder()), model)
    cached.distill(ROWS, embedder=embedder())
    assert set(asked(model)) == set(asked(whole))
    assert len(model.requests) <= len(whole.requests) + 4  # those in flight at Ctrl-C


def test_rows_that_the_model_fails_on_are_left_out_and_reported():
    model = knowing(
        [(text, "nonsense" if at % 100 == 0 else team) for at, (text, team) in enumerate(LABELLED)]
    )
    fast = route.with_options(model=model, retries=0).distill(ROWS, embedder=embedder())
    assert "The model failed on" in fast.report.warnings[-1]
    assert fast.report.coverage > 0.5


def test_a_model_that_labels_nothing_is_an_error():
    with pytest.raises(MapError, match="labelled none"):
        route.with_options(model=answering("nonsense"), retries=0).distill(ROWS[:200], embedder=embedder())


def test_a_validator_changes_each_answer_once():
    following = {"billing": "delivery", "delivery": "account", "account": "billing"}

    @task(model=knowing(LABELLED), result_validator=following.get)
    def shifted(ticket: str) -> Team: ...

    fast = shifted.distill(ROWS[:300], embedder=embedder())
    assert fast.evaluate([(text, following[team]) for text, team in LABELLED[:300]]).accuracy >= 0.95


def test_a_held_answer_is_not_given_once_the_body_adds_something_else():
    plan = {"name": "free"}

    @task(model=Fake(lambda request: success("billing" if request.context["plan"] == "paid" else "account")))
    def by_plan(ticket: str) -> Team:
        return ask(plan=plan["name"])

    fast = by_plan.distill(ROWS[:20], embedder=embedder())
    assert [each.source for each in fast.imap(ROWS[:1])] == ["cache"]
    plan["name"] = "paid"
    assert fast(ROWS[0]) == "billing"


def test_votes_give_a_scored_teacher_its_figures_and_a_frame_gives_the_rows():
    @task(model=knowing(LABELLED), votes=2)
    async def scored(ticket: str) -> Scored[Team]: ...

    fast = asyncio.run(scored.distill(pd.DataFrame({"ticket": ROWS[:20]}), embedder=embedder()))
    assert asyncio.run(fast(ROWS[0])).confidence == 1


@pytest.mark.parametrize(
    ("rows", "max_error", "says"),
    [
        ([], 0.05, "no rows"),
        (LABELLED[:1], 0.05, "row 0.*does not fit"),
        (["a", 7], 0.05, "row 1, 7"),
        ([None], 0.05, "none with every argument"),
        (["a", "a"], 0.05, "same arguments"),
        (ROWS, None, "max_error"),
    ],
)
def test_bad_input_is_refused_before_any_request(rows, max_error, says):
    with pytest.raises(TaskDefinitionError, match=says):
        route.distill(rows, max_error, embedder=embedder())
