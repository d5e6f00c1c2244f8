"""What a row reports."""

import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.environments import Library

_COMPARISONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


class Bound(NamedTuple):
    comparison: str
    ratio: float

    def holds(self, ratio: float) -> bool:
        return _COMPARISONS[self.comparison](ratio, self.ratio)


def at_most(ratio: float) -> Bound:
    return Bound("≤", ratio)


def at_least(ratio: float) -> Bound:
    return Bound("≥", ratio)


LESS = Bound("<", 1)


class Unit(NamedTuple):
    symbol: str
    scale: float = 1
    """From seconds, bytes or a fraction."""


SECONDS, MILLISECONDS, MICROSECONDS = Unit("s"), Unit("ms", 1e3), Unit("µs", 1e6)
BYTES, MEGABYTES, ROWS_A_SECOND, PERCENT = Unit("B"), Unit("MB", 1e-6), Unit("rows/s"), Unit("%", 100)


@dataclass
class Comparison:
    """A figure of endturn's over another figure. Either is NaN if it was not measured."""

    measure: str
    unit: Unit
    ours: float
    against: str
    theirs: float
    must: Bound | None = None
    aim: Bound | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.theirs else math.inf


@dataclass
class Column:
    """One figure for each library."""

    title: str
    unit: Unit
    values: dict[Library, float]
    charted: bool = False


@dataclass
class Growth:
    """A figure at one size and at ten times that size."""

    measure: str
    sizes: tuple[int, int]
    unit: Unit
    ours: tuple[float, float]
    pydantic_ai: tuple[float, float] = (math.nan, math.nan)


Finding = Comparison | Column | Growth
