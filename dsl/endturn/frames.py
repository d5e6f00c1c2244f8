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
_FIXTURE_RUNNERS = ("_pytest", "pytest_asyncio", "pytest_trio", "pytest_cases", "behave")


def generator_around() -> FrameType | None:
    """The generator that holds the `with` statement which is being entered, if one does.

    A `@contextmanager` or a test fixture does not count: its block is meant for the code that it yields to.
    """
    frame = sys._getframe(2)
    while caller := frame.f_back:
        if frame.f_code.co_flags & _YIELDS:
            if _runs_fixtures(caller):
                return None
            if not (_package_of(caller) == "contextlib" and caller.f_code.co_name in _ENTERS):
                return frame
        elif frame.f_code.co_name not in _ENTERS:
            return None
        frame = caller
    return frame if frame.f_code.co_flags & _YIELDS else None


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _runs_fixtures(frame: FrameType) -> bool:
    package = _package_of(frame)
    return package in _FIXTURE_RUNNERS or (package == "anyio" and "fixture" in frame.f_code.co_name)


def innermost(among: Container[FrameType]) -> FrameType | None:
    """The nearest of these frames that the running code was called from, within its own asyncio task."""
    task = _current_task()
    root = task and getattr(task.get_coro(), "cr_frame", None)
    frame: FrameType | None = inspect.currentframe()
    while frame is not None and frame not in among:
        if frame is root:
            return None
        frame = frame.f_back
    return frame


def is_on_stack(wanted: FrameType | None) -> bool:
    """Whether the running code was called from this frame, through an event loop too."""
    frame: FrameType | None = inspect.currentframe()
    while frame is not None and frame is not wanted:
        frame = frame.f_back
    return frame is not None


def execution_context_id() -> object:
    """What a generator shares with the code that iterates over it: an asyncio task, or else a thread."""
    return _current_task() or threading.get_ident()


def _current_task() -> asyncio.Task[object] | None:
    try:
        return asyncio.current_task()
    except RuntimeError:  # no loop is running
        return None
