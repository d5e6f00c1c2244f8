"""Telling from the call stack which generator, if any, a `with` block stands in."""

from __future__ import annotations

import asyncio
import inspect
import sys
import threading
from collections.abc import Container
from types import FrameType

_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_ENTERS = ("__enter__", "__aenter__", "enter_context", "enter_async_context")


def generator_around(entering: FrameType) -> FrameType | None:
    """The generator that holds the `with` statement, given the frame of a context manager that is entered.

    A generator that is itself a context manager or a test fixture yields in order to lend its block.
    """
    frame = entering
    while caller := frame.f_back:
        yields = frame.f_code.co_flags & _YIELDS
        if frame.f_code.co_name not in _ENTERS and not (yields and caller.f_code.co_name in _ENTERS):
            return frame if yields and not _runs_fixtures(caller) else None
        frame = caller
    return frame if frame.f_code.co_flags & _YIELDS else None


def _runs_fixtures(frame: FrameType) -> bool:
    return "fixture" in frame.f_code.co_name or "pytest" in frame.f_globals.get("__name__", "")


def innermost(among: Container[FrameType]) -> FrameType | None:
    """The nearest of these frames that the running code was called from, within its own asyncio task."""
    here = strand()
    root = getattr(here.get_coro(), "cr_frame", None) if isinstance(here, asyncio.Task) else None
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame not in among:
        frame = None if frame is root else frame.f_back
    return frame


def strand() -> object:
    """What a generator shares with the code that iterates over it: an asyncio task, or else a thread."""
    return (asyncio._get_running_loop() and asyncio.current_task()) or threading.get_ident()
