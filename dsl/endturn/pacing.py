"""`RateLimit`: a pace that calls share."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(eq=False, kw_only=True)
class RateLimit:
    """The most requests and tokens a minute, for all calls that are given this object."""

    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
