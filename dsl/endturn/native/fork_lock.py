"""Keeps `fork` and the interpreter's exit away from native code that is running on a worker thread.

A fork would copy that code's locks while they are held, and an exit would abort the process. So workers
hold the gate while they compute and offer it between steps, and those two events take it first.
"""

from __future__ import annotations

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from endturn.errors import SetupError
from endturn.sync import at_fork

_gate = threading.Lock()
# Whoever waits for the gate holds this, so a worker that pauses cannot jump back in ahead of them.
_next_in_line = threading.Lock()
_exiting = False


@contextmanager
def working() -> Iterator[None]:
    _enter()
    try:
        _refuse_if_exiting()
        yield
    finally:
        _gate.release()


def pause() -> None:
    """Inside `working()`: let a fork, an exit or another model's step go first."""
    _refuse_if_exiting()
    _gate.release()
    _enter()
    _refuse_if_exiting()


@contextmanager
def released() -> Iterator[None]:
    """Inside `working()`: give up the gate, for code that may wait or that takes the gate itself."""
    _gate.release()
    try:
        yield
    finally:
        _enter()


def _enter() -> None:
    with _next_in_line:
        _gate.acquire()


def _refuse_if_exiting() -> None:
    if _exiting:
        raise SetupError("Local models have stopped because Python is exiting: call them earlier.")


def _before_fork() -> None:
    _next_in_line.acquire()
    _gate.acquire()


def _after_fork() -> None:
    _gate.release()
    _next_in_line.release()


def _after_fork_in_child() -> None:
    global _gate, _next_in_line
    _gate, _next_in_line = threading.Lock(), threading.Lock()


@atexit.register
def _close() -> None:
    global _exiting
    _exiting = True
    _enter()
    _gate.release()


at_fork(before=_before_fork, in_parent=_after_fork, in_child=_after_fork_in_child)
