"""A piece of work to time, and the check of its outcome."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic import TypeAdapter


class Job(NamedTuple):
    run: Callable[[], Any]
    check: Callable[[Any], dict[str, float] | None]
    """Not timed. It raises if the outcome is wrong, and may return further figures."""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"Expected {what} to be {expected!r}, not {found!r}.")


def check_answers(answers: Sequence[Any], result_type: Any, count: int) -> None:
    expect("the number of answers", len(answers), count)
    # Even strict validation would turn a dict into a model, so the values must also come back unchanged.
    expect("the answers", answers, TypeAdapter(list[result_type]).validate_python(answers, strict=True))
