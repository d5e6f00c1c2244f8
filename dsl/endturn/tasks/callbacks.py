"""Calling a user's function that may be sync or async."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from endturn.sync import Offload

T = TypeVar("T")


async def call_back(function: Callable[[T], object], argument: T, offload: Offload) -> object:
    """What the function returns. A sync one runs by `offload`, since it may block."""
    returned: object
    if inspect.iscoroutinefunction(function):
        returned = function(argument)
    else:
        returned = await offload(lambda: function(argument))
    if inspect.isawaitable(returned):
        returned = await returned
    return returned
