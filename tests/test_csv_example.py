import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

from examples.csv_table import read_table

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(path, folder):
    command = [sys.executable, EXAMPLES / "label_csv.py", path, "text", "billing", "delivery"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def labelled(path, folder):
    done = run(path, folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_it_reads_ordinary_variants_alike(server, tmp_path):
    clean = labelled(EXAMPLES / "tickets.csv", tmp_path)
    rows = list(csv.reader(io.StringIO(clean)))
    assert rows[0] == ["id", "text", "label"]
    assert len(rows) == 7
    assert server.stats.requests == 6
    for separator, ending, encoding in ((";", "\r\n", "utf-8-sig"), ("\t", "\n\n", "utf-8")):
        with (path := tmp_path / "variant.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator, lineterminator=ending).writerows(
                [*(r[:2] for r in rows), ["", ""]]
            )
        assert labelled(path, tmp_path) == clean
    assert server.stats.requests == 6  # the same texts were read, so all came from the cache


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"id,body\n1,x", "no column named 'text'"),
        (b"text\na,b", "line 2"),
        (b"text\ncaf\xe9", "UTF-8"),
        (b'id,text\n1,"open\n2,b', "line 2 has a quotation mark"),
        (b"text,Label\na,b", "already has a column 'label'"),
    ],
)
def test_it_names_what_it_cannot_read(content, says, tmp_path):
    (path := tmp_path / "bad.csv").write_bytes(content)
    done = run(path, tmp_path)
    [line] = done.stderr.splitlines()
    assert says in line
    assert done.returncode == 1


@pytest.mark.parametrize(
    "content",
    [
        '"id";"text"\r\n"1";"a, b"\r\n',
        '"id"\t"text"\n"1"\t"a, b"\n',
        "sep=;\nid;text\n1;a, b\n",
        "sep=~\nid~text\n1~a, b\n",
        'Tickets, by "date" sent\n\nid;text\n1;a, b\n',
        'Text,\nid,text\n1,"a, b"\n',
        "id;text;\r1;a, b;\r",
        '```csv\nid,text\n1,"a, b"\n```\n',
        "Here it is:\n```\nid;text\n1;a, b\n```\nAnything else?\n",
    ],
)
def test_a_spreadsheets_file_reads_as_a_clean_one(content, tmp_path):
    (path := tmp_path / "variant.csv").write_bytes(content.encode())
    table = read_table(path, ["text"])
    assert table.header == ["id", "text"]
    assert table.rows == [["1", "a, b"]]


def test_a_fence_inside_a_cell_is_text(tmp_path):
    (path := tmp_path / "variant.csv").write_text('```\ntext\n"Run\n```\nls\n```\n"\nb\n```')
    assert read_table(path, ["text"]).rows == [["Run\n```\nls\n```\n"], ["b"]]
