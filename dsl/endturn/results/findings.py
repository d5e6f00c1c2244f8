"""What reading a raw answer against its type has found."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

Path: TypeAlias = tuple[str | int, ...]


class Problem(NamedTuple):
    """A value that pydantic would accept, but only by guessing or by dropping data."""

    path: Path
    given: object
    reason: str


class Findings:
    """The notes of one reading. Each branch of a union gets its own, so that they can be compared."""

    __slots__ = ("in_union", "misfits", "overruled", "problems", "scored", "union_readings", "unknown_keys")

    def __init__(self, outer: Findings | None = None) -> None:
        self.problems: list[Problem] = []
        self.misfits: list[Path] = []
        """Where a value is plainly of another type. pydantic will say how."""
        self.unknown_keys = 0
        self.overruled: list[Problem] = outer.overruled if outer else []
        """The problems that members of a union have with a value that goes to another member."""
        self.scored: list[Path] = outer.scored if outer else []
        """Where the answer gives a `Scored`."""
        self.in_union = outer is not None
        self.union_readings: dict[object, tuple[object, Findings, object]] = (
            outer.union_readings if outer else {}
        )
        """What each union made of each value, and that value. Nested unions would take exponential time."""

    def refuse(self, given: object, path: Path, reason: str) -> object:
        self.problems.append(Problem(path, given, reason))
        return given

    def misfit(self, given: object, path: Path) -> object:
        self.misfits.append(path)
        return given

    def add(self, other: Findings) -> None:
        self.problems += other.problems
        self.misfits += other.misfits
        self.unknown_keys += other.unknown_keys

    def is_clean(self) -> bool:
        return not self.problems and not self.misfits


Read: TypeAlias = Callable[[object, Path, Findings], object]
"""Gives a raw value in the spelling that pydantic reads rightly, and notes what is wrong with it."""


def as_error(problems: list[Problem]) -> ValidationError:
    """Problems in the form of pydantic's own, so that they are reported alike."""
    details = [
        InitErrorDetails(
            type=PydanticCustomError("unclear_value", "{reason}", {"reason": problem.reason}),
            loc=problem.path,
            input=problem.given,
        )
        for problem in problems
    ]
    return ValidationError.from_exception_data("result", details)
