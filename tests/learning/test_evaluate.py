import asyncio
import math
import pickle
from enum import Enum
from typing import Literal
from xml.etree import ElementTree

import pytest
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse
from scipy.stats import binomtest

from endturn import MapError, Scored, TaskDefinitionError, budget, task
from endturn.learning.grading import wilson_interval
from tests.fakes import Fake, answering, python, success
from tests.learning.tickets import Team, knowing, route, text_in, tickets

EXPECTED = [("a", "billing"), ("b", "billing"), ("c", "delivery"), ("d", "delivery"), ("e", "account")]
ANSWERS = {"a": "billing", "b": "delivery", "c": "delivery", "d": "delivery", "e": "nonsense"}


@pytest.fixture
def report():
    return route.with_options(model=knowing(ANSWERS), retries=0).evaluate(EXPECTED)


def scoring(answers):
    """A model that gives each text a label, with a probability."""

    def reply(request):
        label, probability = answers[text_in(request.prompt)]
        other = "account" if label != "account" else "billing"
        figures = {"result": {label: probability, other: 1 - probability}}
        return ModelResponse([success(label)], provider_details={"probabilities": figures})

    return Fake(reply)


@task
def scored_route(ticket: str) -> Scored[Team]: ...


def test_a_failed_row_is_wrong_and_among_the_mistakes(report):
    assert report.accuracy == 3 / 5
    wrong, failed = report.mistakes
    assert wrong.task.context == {"ticket": "b"}
    assert wrong.task.result == "delivery"
    assert wrong.expected == "billing"
    assert failed.task.is_failed()
    assert report.usage.requests == 5


def test_labels_have_precision_recall_and_confusion(report):
    assert report.precision == {"billing": 1, "delivery": 2 / 3}
    assert report.recall == {"billing": 1 / 2, "delivery": 1, "account": 0}
    assert report.confusion["billing"]["delivery"] == 1
    assert report.confusion["delivery"]["billing"] == 0


@pytest.mark.parametrize(("right", "rows"), [(0, 7), (3, 5), (87, 100), (10, 10)])
def test_the_interval_is_wilsons(right, rows):
    low, high = wilson_interval(right / rows, rows)
    assert [low, high] == pytest.approx(list(binomtest(right, rows).proportion_ci(method="wilson")))
    assert low <= right / rows <= high


def test_invalid_results_never_stop_it():
    report = route.with_options(model=answering("nonsense"), retries=0).evaluate(tickets(60))
    assert len(report.mistakes) == 60


def test_a_spent_budget_raises_rather_than_pass_for_mistakes():
    with budget(requests=3), pytest.raises(MapError, match="budget"):
        route.with_options(model=answering("billing")).evaluate(tickets(9))


def test_a_record_has_an_accuracy_for_each_field_and_compares_labels_by_value():
    class Triage(BaseModel):
        team: Scored[Team]
        tags: list[Literal["x", "y"]]
        steps: list[str]

    reply = {"team": "billing", "tags": ["y", "x"], "steps": ["1", "2"]}
    figures = {"probabilities": {"result.team": {"billing": 0.7, "account": 0.3}}}

    @task(model=Fake(lambda _: ModelResponse([success(reply)], provider_details=figures)))
    def triage(ticket: str) -> Triage: ...

    right = Triage(team=Scored.certain("billing"), tags=["x", "y"], steps=["1", "2"])
    report = triage.evaluate([("a", right), ("b", right.model_copy(update={"steps": ["2", "1"]}))])
    assert report.accuracy == 0.5
    assert report.field_accuracy == {"team": 1, "tags": 1, "steps": 0.5}
    assert report.threshold(0.5).confidence == 0.7


def test_several_labels_are_counted_one_by_one():
    class Tag(Enum):
        RED = 1
        BLUE = 2

    @task(model=answering(["BLUE", "RED"]))
    def tags(text: str) -> list[Tag]: ...

    report = tags.evaluate([("a", [Tag.RED, Tag.BLUE]), ("b", [Tag.RED])])
    assert report.accuracy == 0.5
    assert report.precision == {Tag.RED: 1, Tag.BLUE: 0.5}


def test_a_metric_replaces_equality_and_may_give_part_marks():
    @task(model=answering("Oslo"))
    def city(text: str) -> str: ...

    examples = [("a", "OSLO"), ("b", "Rome")]
    assert city.evaluate(examples, lambda expected, got: expected == got.upper()).accuracy == 0.5
    assert city.evaluate(examples, lambda expected, got: 0.25).accuracy == 0.25
    with pytest.raises(TaskDefinitionError, match="bool or a number"):
        city.evaluate(examples, lambda expected, got: None)


def test_a_skip_can_be_expected():
    @task(model=answering("billing"), allow_skip=True)
    def maybe(text: str) -> Team:
        return None if text == "spam" else "billing"

    assert maybe.evaluate([("spam", None), ("a", "billing"), ("b", None)]).accuracy == 2 / 3


def test_the_threshold_keeps_the_most_rows_that_reach_an_accuracy():
    answers = {"a": ("billing", 0.9), "b": ("account", 0.7), "c": ("delivery", 0.8), "d": ("delivery", 0.7)}
    report = scored_route.with_options(model=scoring(answers)).evaluate(EXPECTED[:4])
    assert report.threshold(0.9) == (0.8, 0.5, 1)
    assert report.threshold(0.75) == (0.7, 1, 0.75)
    assert report.calibration_error == pytest.approx((0.1 + 0.2 + 0.4) / 4)


def test_a_threshold_that_nothing_reaches_keeps_no_row():
    report = scored_route.with_options(model=scoring({"a": ("account", 0.9)})).evaluate(EXPECTED[:1])
    assert report.threshold(0.5).confidence == math.inf
    assert report.threshold(0.5).coverage == 0


def test_a_threshold_needs_confidences(report):
    with pytest.raises(TaskDefinitionError, match="Scored"):
        report.threshold(0.9)


def test_rows_among_the_examples_are_counted_and_the_table_says_so(report):
    taught = route.with_options(model=answering("billing")).with_examples([("A. ", "billing")])
    flattered = taught.evaluate(EXPECTED)
    assert flattered.seen == 1
    assert "1 of these 5 rows were seen" in str(flattered)
    assert report.seen == 0
    assert "seen" not in str(report)


def test_it_is_awaited_on_an_async_task():
    @task(model=answering("billing"))
    async def later(ticket: str) -> Team: ...

    assert asyncio.run(later.evaluate(EXPECTED)).accuracy == 2 / 5


def test_it_prints_as_a_table(report):
    lines = [" ".join(line.split()) for line in str(report).splitlines()]
    assert "accuracy 60.0% (95% interval 23.1% to 88.2%)" in lines
    assert "delivery 66.7% 100.0% 2" in lines
    assert "b billing delivery" in lines


def test_a_report_can_be_pickled(report):
    assert "60.0%" in str(pickle.loads(pickle.dumps(report)))


def test_rows_and_labels_stay_text_in_a_terminal_and_a_notebook():
    hostile = "<script>\x1b[2J&"

    @task(model=scoring({hostile: (hostile, 0.9), "b": ("account", 0.6)}))
    def odd(text: str) -> Scored[Literal[hostile, "billing", "account"]]: ...

    report = odd.evaluate([(hostile, "account"), ("b", "account")])
    assert "\x1b" not in str(report)
    page = ElementTree.fromstring(report._repr_html_())
    assert page.find(".//script") is None
    pictures = page.findall(".//{http://www.w3.org/2000/svg}svg")
    assert [each.get("aria-label") for each in pictures] == ["Confusion matrix", "Accuracy against coverage"]
    assert "<script>" in "".join(pictures[0].itertext())


def test_examples_and_reports_need_no_extra_and_learn_names_it():
    done = python("""
        import sys
        sys.modules.update(numpy=None, scipy=None, sklearn=None)
        from endturn import SetupError, task

        @task(model="test")
        def odd(number: int) -> bool: ...

        examples = [(number, number % 2 == 1) for number in range(20)]
        report = odd.with_examples(examples).evaluate(examples)
        print(report, "<svg" in report._repr_html_())
        try:
            odd.learn(examples)
        except SetupError as error:
            print(error)
    """)
    assert "True\nlearn needs numpy: install endturn's `learn` extra." in done.stdout, done.stderr
