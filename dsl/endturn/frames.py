"""Telling from call stacks which generator holds a `with` block, and who is running it."""

from __future__ import annotations

import asyncio
import gc
import inspect
import sys
import threading
from collections.abc import Container, Coroutine, Iterator
from types import AsyncGeneratorType, CoroutineType, FrameType
from typing import NamedTuple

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


class Place(NamedTuple):
    """Where code runs. A generator shares its place with the code that iterates over it."""

    thread: int
    coroutine: object = None
    """That of the asyncio task. For a callback, which is in no task, it is the event loop."""


def here() -> Place:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return Place(threading.get_ident())
    task = asyncio.current_task(loop)
    return Place(threading.get_ident(), task.get_coro() if task else loop)


def innermost(among: Container[FrameType]) -> FrameType | None:
    """The nearest of these frames that the running code was called from, within its own asyncio task."""
    root = getattr(here().coroutine, "cr_frame", None)
    for frame in _callers(sys._getframe(1)):
        if frame in among:
            return frame
        if frame is root:
            break
    return None


def stack_of(place: Place) -> list[FrameType]:
    """The frames of a thread or asyncio task at this moment, innermost first."""
    # Not this frame, which would then hold itself, and so keep every caller's variables until a collection.
    own = place.thread == threading.get_ident()
    running = list(_callers(sys._getframe(1) if own else _top_of(place.thread)))
    if place.coroutine is None:
        return running
    awaiting = list(_awaited_by(place.coroutine))
    if awaiting and awaiting[0] in running:
        return running[: running.index(awaiting[0]) + 1]
    return awaiting[::-1]


def _top_of(thread: int) -> FrameType | None:
    return sys._current_frames().get(thread)  # noqa: SLF001


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _awaited_by(awaitable: object) -> Iterator[FrameType]:
    """The frames of a coroutine and of all that it awaits, outermost first."""
    while awaitable is not None:
        if isinstance(awaitable, CoroutineType):
            frame, awaitable = awaitable.cr_frame, awaitable.cr_await
        elif isinstance(awaitable, AsyncGeneratorType):
            frame, awaitable = awaitable.ag_frame, awaitable.ag_await
        else:  # such as the result of `anext`, which has no attribute for its generator
            frame, awaitable = None, next(filter(_is_a_step, gc.get_referents(awaitable)), None)
        if frame is not None:
            yield frame


def _is_a_step(part: object) -> bool:
    return isinstance(part, AsyncGeneratorType | Coroutine)
