import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(labelled):
    command = [sys.executable, EXAMPLES / "learn_csv.py", labelled, "text", "team", EXAMPLES / "tickets.csv"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
def test_it_learns_from_the_sample_as_a_spreadsheet_saves_it(tmp_path):
    rows = list(csv.reader(io.StringIO((EXAMPLES / "learn_tickets.csv").read_text())))
    rows[1][1] = f"{rows[1][1].upper()}."
    with (path := tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Tickets"], *rows, ["Not labelled yet", ""]])
    done = run(path)
    assert done.returncode == 0, done.stderr
    assert "1 rows have no text or no label" in done.stderr
    assert "60 rows that the classifier was not trained on" in done.stderr
    teams = [row["team"] for row in csv.DictReader(io.StringIO(done.stdout))]
    assert teams == ["billing", "delivery", "account", "billing", "delivery", "account"]


@pytest.mark.parametrize(
    ("content", "says"), [("text,team\n", "no labelled rows"), ("text,team\na,x\nb,x\n", "two labels")]
)
def test_it_names_what_it_cannot_learn_from(content, says, tmp_path):
    (path := tmp_path / "bad.csv").write_text(content)
    done = run(path)
    assert done.returncode == 1
    assert says in done.stderr
    assert "Traceback" not in done.stderr
