"""What the enclosing `with` blocks give to the tasks made inside them.

A context variable alone is not enough. A generator shares it with whoever iterates, so a block that is open
at a `yield` would reach the consumer and other generators, and be lost when another thread resumes it.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from endturn import frames
from endturn.errors import SetupError
from endturn.options import Settings, validate_options

if TYPE_CHECKING:
    from endturn.tasks.task import Task
    from endturn_typing.options import ScopeOptions


@dataclass(eq=False)
class _GeneratorBlock:
    abandoned: bool = False
    """It ended away from the context that it began in, which therefore still holds it."""


class Scope(NamedTuple):
    settings: Settings
    parent: Task[Any] | None = None
    # The way out lives here, not on a Thread or Task, which many callers may enter at once.
    outer: Scope | None = None
    opener: object = None
    within: _GeneratorBlock | None = None
    """The innermost block in a generator that this scope is, or was opened under."""
    strand: object = None
    """Where that generator ran, if this scope is its block."""


_OUTERMOST = Scope(Settings())
_scope = ContextVar("endturn_scope", default=_OUTERMOST)
_open_in: dict[FrameType, list[Scope]] = {}


def current_scope() -> Scope:
    scope = _scope.get()
    if not _open_in and scope.strand is None:
        return scope
    generator, here = frames.innermost(_open_in), frames.strand()
    running = _open_in[generator][-1] if generator else _OUTERMOST
    while scope.outer and scope.within and scope.within is not running.within:
        if scope.strand is None or not (scope.strand == here or scope.within.abandoned):
            break
        scope = scope.outer
    if generator and scope.within is not running.within:
        _scope.set(scope := running._replace(outer=scope, strand=here))
    return scope


def enter(opener: object, parent: Task[Any] | None = None, **changes: Any) -> None:
    """Open a user's block. Call it straight from `__enter__`, or from a `contextmanager`."""
    around = current_scope()
    settings = around.settings._replace(**changes)
    scope = Scope(settings, parent or around.parent, _scope.get(), opener, around.within)
    if generator := frames.generator_around(sys._getframe(1)):
        scope = scope._replace(outer=around, within=_GeneratorBlock(), strand=frames.strand())
        _open_in.setdefault(generator, []).append(scope)
    _scope.set(scope)


def leave(opener: object) -> None:
    scope = current_scope()
    if scope.opener is not opener or scope.outer is None:
        raise SetupError(
            "A `with` block of endturn's ended in another thread or asyncio task than it began in, or before "
            "a block inside it, so it did not cover the code between. In FastAPI, make the dependency async."
        )
    if scope.within and scope.strand is not None and (generator := frames.innermost(_open_in)):
        scope.within.abandoned = _open_in[generator].pop().strand != frames.strand()
        if not _open_in[generator]:
            del _open_in[generator]
    _scope.set(scope.outer)


@contextmanager
def scoped(settings: Settings, parent: Task[Any] | None = None) -> Iterator[None]:
    """The engine's own block, around users' code that it calls."""
    token = _scope.set(Scope(settings, parent, within=current_scope().within))
    try:
        yield
    finally:
        with suppress(ValueError):  # a coroutine that is collected unfinished ends in any context
            _scope.reset(token)


@contextmanager
def using(**options: Unpack[ScopeOptions]) -> Iterator[None]:
    """Give options to every task made inside the block. A task's own options outrank them."""
    enter(options, **current_scope().settings.merged(validate_options(options))._asdict())
    try:
        yield
    finally:
        leave(options)
