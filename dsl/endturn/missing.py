"""The ways in which Python, numpy and pandas say that a value is missing."""

from __future__ import annotations

import math
from decimal import Decimal

_NAMES_IN_PANDAS = ("NAType", "NaTType")


def is_missing(value: object) -> bool:
    """Whether a value is `None`, a NaN, `pandas.NA` or a NaT."""
    if isinstance(value, str):
        return False
    if isinstance(value, float):
        return math.isnan(value)
    if isinstance(value, Decimal):
        return value.is_nan()
    kind = type(value)
    if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
        return bool(value != value)
    return value is None or kind.__name__ in _NAMES_IN_PANDAS
