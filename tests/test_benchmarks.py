"""The benchmarks run and report truthfully. Nothing here asserts a time, and no peer is installed."""

import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks import tables
from benchmarks.bench import Bench, Case, RealModels
from benchmarks.chart import chart
from benchmarks.environments import ENDTURN, LIBRARIES, ROOT, Environments
from benchmarks.findings import SECONDS, Column, Comparison, at_least, at_most
from benchmarks.intents import INTENTS
from benchmarks.probes.job import check_answers
from benchmarks.process import Failure
from benchmarks.server import running_server
from benchmarks.workloads import LineItem, workload_named

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need Linux or macOS")


@pytest.mark.slow
def test_every_row_runs_on_endturn_alone(tmp_path: Path) -> None:
    options = ["--quick", "--no-peers", "--cache", tmp_path / "cache", "--write", tmp_path]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr

    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    rows = [line.split(" | ") for line in page.splitlines() if line.startswith("| ")]
    skipped = [cells[0] for cells in rows if tables.NOT_RUN in cells[1:3]]
    assert skipped
    assert all("Embedded" in measure for measure in skipped)
    assert "flatters packing" in page
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def bench(tmp_path: Path) -> Iterator[Bench]:
    with running_server() as server:
        environments = Environments(tmp_path, tmp_path, server.base_url)
        with closing(Bench(environments, server, RealModels(None, None, None), quick=True)) as bench:
            yield bench


def test_a_wrong_number_of_requests_gives_no_figure(bench: Bench) -> None:
    with pytest.raises(Failure, match="made 0 requests, not 1"):
        bench.measure({"idle": Case(ENDTURN, script="pass", requests=1)})


def test_a_case_that_hangs_is_stopped(bench: Bench) -> None:
    with pytest.raises(Failure, match="did not finish"):
        bench.measure({"stuck": Case(ENDTURN, script="time.sleep(60)", seconds_allowed=0.1)})


def test_an_answer_of_the_wrong_type_gives_no_figure() -> None:
    with pytest.raises(ValueError, match="billing"):
        check_answers(["sales"], workload_named("W1").result_type, 1)
    with pytest.raises((ValueError, AssertionError)):
        check_answers([{"description": "pen", "quantity": 1, "unit_price": 2.0}], LineItem, 1)


def test_a_bound_is_met_missed_or_not_run() -> None:
    findings = [
        Comparison("measured", SECONDS, 1, "a peer", 2, must=at_most(0.5), aim=at_most(0.4)),
        Comparison("absent", SECONDS, 1, "a peer", math.nan, must=at_least(1)),
    ]
    assert "| 0.500 × | ≤ 0.5: met | ≤ 0.4: **missed** |" in tables.targets(findings)
    assert tables.tally(findings) == "Musts: 1 met, 0 missed, 1 not run. Aims: 0 met, 1 missed."


def test_the_chart_names_a_library_that_gave_no_result() -> None:
    values = dict.fromkeys(LIBRARIES, math.nan) | {ENDTURN: 2.0}
    texts = list(ElementTree.fromstring(chart([Column("Import", SECONDS, values, charted=True)])).itertext())
    assert "2.00" in texts
    assert texts.count("no result") == len(LIBRARIES) - 1


def test_w3_has_77_different_labels() -> None:
    assert len(set(INTENTS)) == 77
