import io
import sys
from types import SimpleNamespace

import pytest

from endturn import MapError, progress, task
from endturn.progress import Progress
from tests.fakes import echo


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_SHOWN", 0)
    monkeypatch.setenv("TERM", "xterm")


@task(model=echo())
def same(text: str) -> str: ...


def test_a_map_counts_its_rows_and_failures_on_a_terminal(at_once, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with pytest.raises(MapError):
        same.map(["a", None, same.task("b")])
    assert "same.map" in terminal.getvalue()
    assert "3/3" in terminal.getvalue()
    assert "1 failed" in terminal.getvalue()


def test_nothing_is_drawn_into_a_file(at_once, capsys):
    same.map(["a", "b"])
    assert capsys.readouterr().err == ""


def test_a_second_bar_waits_for_the_first_and_names_are_not_markup(at_once, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with Progress("second", 2) as second:
        with Progress("[/first]", 2) as first:
            first.advance()
            second.advance()
        assert "[/first]" in terminal.getvalue()
        assert "second" not in terminal.getvalue()
        second.advance()
    assert "2/2" in terminal.getvalue()


def test_stderr_may_be_anything_that_can_write(monkeypatch):
    monkeypatch.setattr("sys.stderr", SimpleNamespace(write=len, flush=lambda: None))
    assert not Progress("rows").is_visible
