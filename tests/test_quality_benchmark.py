"""The accuracy benchmark splits, resumes and scores truthfully. No peer is installed, and no model runs."""

import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.environments import ENDTURN, ROOT
from benchmarks.quality import runner, scoring
from benchmarks.quality.clients import Target
from benchmarks.quality.datasets import PARTS, read_intents, rows_of
from benchmarks.quality.libraries import DSPY
from benchmarks.quality.page import Answers, write_page
from benchmarks.quality.results import Result, ResultFolder
from benchmarks.quality.scoring import Answered, Share
from benchmarks.quality.suite import Field, Row, Suite
from benchmarks.quality.suites import Data, suites

ROWS = (Row("one", "a"), Row("two", "b"), Row("three", "a"))
SUITE = Suite("letters", "few-topics", "Choose.", Field(labels=("a", "b")), ROWS)


@pytest.fixture
def data(tmp_path):
    intents, slots = tmp_path / "intents.csv", tmp_path / "slots.json"
    with intents.open("w", newline="") as stream:
        lines = ([f"text {n}", f"intent_{n % 40}", f"domain_{n % 10}"] for n in range(1600))
        csv.writer(stream).writerows([["text", "category", "domain"], *lines])
    span = {"slot": "date", "valueSpan": {"endIndex": 5}}
    slots.write_text(
        json.dumps([{"userInput": {"text": f"today {n}"}, "labels": [span] * (n % 2)} for n in range(300)])
    )
    return Data(intents, intents, slots)


def test_the_parts_share_no_row_and_no_small_label_set(data):
    tune, held_out = (suites(data, part) for part in PARTS)
    tuned_texts = {row.text for suite in tune for row in suite.rows + suite.examples}
    assert tuned_texts.isdisjoint(row.text for suite in held_out for row in suite.rows)

    def labels(part):
        return {label for suite in part if suite.group == "few-topics" for label in suite.result.labels}

    assert labels(tune)
    assert labels(tune).isdisjoint(labels(held_out))


@pytest.mark.parametrize("part", PARTS)
def test_no_row_is_among_its_suites_examples(data, part):
    taught = [suite for suite in suites(data, part) if suite.examples]
    assert taught
    for suite in taught:
        assert {row.text for row in suite.rows}.isdisjoint(row.text for row in suite.examples)


def test_a_text_that_is_repeated_counts_once():
    rows = [Row("My card", "a"), Row("my  CARD", "a")]
    assert sum(len(rows_of(rows, part)) for part in PARTS) == 1


def test_a_missing_column_is_named(data):
    with pytest.raises(ValueError, match="no column topic"):
        read_intents(data.banking77, "topic")


def test_a_run_resumes_and_writes_the_page(server, tmp_path):
    def run(*options):
        command = [sys.executable, "-m", "benchmarks.quality", "--results", tmp_path, "--only", "headlines"]
        served = ["--url", server.base_url, "--model", "mock", "--libraries", "endturn"]
        subprocess.run([*command, *served, *options], cwd=ROOT, check=True)

    server.reset(default={"action": "ok", "value": {"result": "sport"}})
    run("--rows", "3")
    run("--write", tmp_path)
    assert sum(record["path"].endswith("/completions") for record in server.records) == 16
    assert "| `headlines` | 4 of 16 |" in (tmp_path / "accuracy.md").read_text(encoding="utf-8")


def test_a_failed_row_counts_as_wrong(server, tmp_path):
    server.reset(default="text")
    file = ResultFolder(tmp_path).file("mock", SUITE, "endturn")
    runner.run([runner.Job("endturn", Target("mock", server.base_url), SUITE, file)])
    assert scoring.accuracy(scoring.answered(SUITE, file)) == Share(0, 3)


def test_libraries_are_pooled_only_on_the_rows_that_all_answered(tmp_path):
    folder = ResultFolder(tmp_path)
    for library, size in ((ENDTURN, 3), (DSPY, 2)):
        for row in ROWS[:size]:
            folder.file("served", SUITE, library.name).add(Result(row.text, "a"))
    assert Answers(folder, [SUITE], "served").compared([SUITE]) == {ENDTURN: Share(1, 2), DSPY: Share(1, 2)}
    write_page(folder, [SUITE], tmp_path)
    assert "50%" in ElementTree.parse(tmp_path / "accuracy.svg").getroot().itertext()


def test_an_invented_value_and_a_missed_one_both_lower_f1():
    rows = [
        Answered({"date": "Today", "people": "7 people"}, Result("", {"date": "today.", "people": "7"})),
        Answered({"date": None, "people": None}, Result("", {"date": "Monday", "people": None})),
        Answered({"date": "May 1", "people": None}, Result("", error="no answer")),
    ]
    assert scoring.slots(rows, scoring.same_text).f1 == pytest.approx(1 / 3)
    assert scoring.slots(rows, scoring.overlapping_text).f1 == pytest.approx(2 / 3)
    assert scoring.left_empty(rows) == Share(0, 1)


def test_the_interval_is_wilsons():
    assert Share(8, 10).interval == pytest.approx((0.490, 0.943), abs=0.001)
