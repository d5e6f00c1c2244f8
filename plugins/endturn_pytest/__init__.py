"""endturn's pytest plugin: the fixture `fake_tasks` and the marker `endturn_replay`.

pytest loads this in every project where endturn is installed, so endturn is imported only by a test
that uses one of the two.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from endturn.testing import FakeTasks
    from endturn.testing.harness import Harness

_MARKER = "endturn_replay"
_HARNESS: pytest.StashKey[Harness] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("endturn").addoption(
        "--endturn-record",
        action="store_true",
        help=f"run tests marked {_MARKER} against the real model, and write their recordings",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{_MARKER}: answer model requests from a recording, which --endturn-record writes"
    )


@pytest.fixture
def fake_tasks(request: pytest.FixtureRequest) -> FakeTasks:
    """Fakes for task functions: `returns`, `raises` and `calls`. It blocks all real requests."""
    return _harness_of(request.node).fakes


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> None:
    # Begin before the test's own fixtures, but after wider ones, which belong to no one recording.
    if request.scope == "function" and _wants_harness(request.node):
        _harness_of(request.node)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    if _wants_harness(item):
        _harness_of(item)
    try:
        return (yield)
    finally:
        # Whatever else went wrong most likely followed from this, so this is the failure to show.
        if _HARNESS in item.stash:
            _fail_on_problems(item.stash[_HARNESS])


def _wants_harness(item: pytest.Item) -> bool:
    return item.get_closest_marker(_MARKER) is not None or "fake_tasks" in getattr(item, "fixturenames", ())


def _harness_of(item: pytest.Item) -> Harness:
    if _HARNESS in item.stash:
        return item.stash[_HARNESS]
    from endturn.testing.harness import Harness
    from endturn_pytest.locations import record_command, recording_path

    marker = item.get_closest_marker(_MARKER)
    if marker and (marker.args or marker.kwargs):
        pytest.fail(f"@pytest.mark.{_MARKER} takes no arguments.", pytrace=False)
    harness = item.stash[_HARNESS] = Harness().__enter__()

    def finish() -> None:
        del item.stash[_HARNESS]
        harness.__exit__()
        _fail_on_problems(harness)

    item.addfinalizer(finish)
    if marker and item.config.getoption("endturn_record"):
        harness.record(recording_path(item))
    elif marker:
        harness.replay(recording_path(item), record_command(item))
    return harness


def _fail_on_problems(harness: Harness) -> None:
    if report := harness.problems.take_report():
        raise pytest.fail.Exception(report, pytrace=False) from None
