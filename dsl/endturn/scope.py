"""What the enclosing `with` blocks give to the tasks made inside them.

A context variable alone is not enough. A generator shares it with whoever iterates, so a block that is open
at a `yield` would reach the consumer and other generators, and be lost when another thread resumes it.
"""

from __future__ import annotations

import threading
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

# The options that may hold one user's data, or show it to another.
_PRIVATE = ("thread", "memories", "instructions", "tools", "agent", "handlers", "approve")


@dataclass(eq=False)
class _GeneratorBlock:
    """A `with` statement in a generator."""

    frame: FrameType | None
    """The generator's, until the block ends."""
    abandoned: bool = False
    """It ended away from the context that it began in, which therefore still holds it."""


class Scope(NamedTuple):
    """The options and the parent task that the open blocks give."""

    settings: Settings
    parent: Task[Any] | None = None
    outer: Scope | None = None
    """What to restore at the end of the block. A `Thread` cannot keep it: many may enter one at once."""
    opener: object = None
    within: _GeneratorBlock | None = None
    """The innermost generator's block among this one and those around it."""
    set_in: object = None
    """For a generator's own block: the `execution_context_id` in which it became current."""
    unclear: frozenset[str] = frozenset()
    """Options that a generator's block sets, and that may or may not be meant for this code."""

    def settings_with(self, *layers: dict[str, Any], has_parent: bool = False) -> Settings:
        """The settings of a new task with these options. `SetupError` if they leave one `unclear`."""
        settings = self.settings
        for layer in layers:
            settings = settings.merged(layer)
        if self.unclear and (
            names := sorted(self.unclear.difference(*layers, ["parent"] if has_parent else []))
        ):
            raise SetupError(
                "This asyncio task or thread was started while a generator had a `with` block open that sets "
                f"{' and '.join(names)}. That block may be another user's: it cannot be told whether the "
                f"generator started this code, or its consumer did. Pass {'= and '.join(names)}= to this "
                "call (thread=None for no thread). Better, pass them in the generator, in place of the block."
            )
        return settings


_OUTERMOST = Scope(Settings())
_scope = ContextVar("endturn_scope", default=_OUTERMOST)
_open_in: dict[FrameType, list[Scope]] = {}
"""The open blocks of each generator, outermost first."""
_open_on_main_thread: list[Scope] = []
"""Those outside any asyncio task, outermost first."""


def current_scope() -> Scope:
    """The scope of the running code: the context variable, corrected for generators and new threads.

    def chat():
        with Thread("ann"):   # sets the variable, which the consumer shares
            yield say("1")    # chat is on the stack: Ann's thread

    for reply in chat():
        say("2")              # chat is paused, so its block is passed over: no thread
        create_task(other())  # copies the variable, just as it would in chat: `unclear`
    """
    scope = _own_scope()
    if scope is _OUTERMOST and _open_on_main_thread:
        return _lent_by_main_thread()
    return scope


def _own_scope() -> Scope:
    scope = _scope.get()
    if not _open_in and scope.set_in is None:
        return scope
    generator = frames.innermost(_open_in)
    running = _open_in[generator][-1] if generator else _OUTERMOST
    while scope.outer and scope.within is not running.within and _belongs_to_paused_generator(scope):
        scope = scope.outer
    if scope.within is running.within:
        return scope
    if generator:  # it has been resumed under another scope than its own
        scope = running._replace(outer=scope, set_in=frames.execution_context_id())
        _scope.set(scope)
        return scope
    return _without_unclear_options(scope)


def _may_be_anothers(scope: Scope) -> bool:
    """Whether this is the block of a generator that is not calling the running code."""
    return scope.set_in is not None and not (scope.within and frames.is_on_stack(scope.within.frame))


def _belongs_to_paused_generator(scope: Scope) -> bool:
    """Whether the running code is surely the consumer's, and not a task or thread of the generator's."""
    if scope.within is None or scope.set_in is None:
        return False
    if scope.within.abandoned or scope.set_in == frames.execution_context_id():
        return True
    return scope.set_in == threading.get_ident() and _may_be_anothers(scope)


def _without_unclear_options(scope: Scope) -> Scope:
    """A generator's model and budget still hold for a task or thread that it may have started."""
    sure = scope
    while sure.outer and _may_be_anothers(sure):
        sure = sure.outer
    given, around = scope.settings._asdict(), sure.settings._asdict()
    changed = {name: around[name] for name in _PRIVATE if given.get(name) is not around.get(name)}
    settings = scope.settings._replace(**changed)
    unclear = scope.unclear.union(changed)
    if scope.parent is not sure.parent:
        unclear |= {"parent"}
    return scope._replace(settings=settings, parent=sure.parent, unclear=unclear)


def _lent_by_main_thread() -> Scope:
    """A new thread starts with an empty context, yet must not escape a script's model or budget."""
    if threading.current_thread() is threading.main_thread():
        return _OUTERMOST
    blocks = _open_on_main_thread[::-1]
    # A paused generator's frame has no caller.
    in_running_generator = [each for each in blocks if each.within and _has_caller(each.within.frame)]
    for each in in_running_generator or [each for each in blocks if each.within is None]:
        lent = each.settings
        return Scope(Settings(model=lent.model, model_settings=lent.model_settings, budgets=lent.budgets))
    return _OUTERMOST


def _has_caller(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_back is not None


def enter(opener: object, parent: Task[Any] | None = None, **changes: Any) -> None:
    """Open a user's block. Call it straight from `__enter__`, or from a `contextmanager`."""
    around = current_scope()
    here = frames.execution_context_id()
    scope = Scope(
        around.settings._replace(**changes),
        parent or around.parent,
        outer=_scope.get(),
        opener=opener,
        within=around.within,
        unclear=around.unclear.difference(changes, ["parent"] if parent else []),
    )
    if generator := frames.generator_around():
        scope = scope._replace(outer=_own_scope(), within=_GeneratorBlock(generator), set_in=here)
        _open_in.setdefault(generator, []).append(scope)
    if here == threading.main_thread().ident:
        _open_on_main_thread.append(scope)
    _scope.set(scope)


def leave(opener: object) -> None:
    scope = current_scope()
    if scope.opener is not opener or scope.outer is None:
        _stop_lending(opener, None)
        raise SetupError(
            "A `with` block of endturn's ended in another thread or asyncio task than it began in, or before "
            "a block inside it, so it did not cover the code between. In FastAPI, make the dependency async."
        )
    is_on_main_thread = frames.execution_context_id() == threading.main_thread().ident
    if is_on_main_thread or scope.set_in is not None:
        _stop_lending(opener, scope.within)
    if scope.within and scope.set_in is not None and (generator := frames.innermost(_open_in)):
        scope.within.frame = None
        scope.within.abandoned = _open_in[generator].pop().set_in != frames.execution_context_id()
        if not _open_in[generator]:
            del _open_in[generator]
    _scope.set(scope.outer)


def _stop_lending(opener: object, within: _GeneratorBlock | None) -> None:
    for each in reversed(_open_on_main_thread):
        if each.opener is opener and each.within is within:
            _open_on_main_thread[:] = [other for other in _open_on_main_thread if other is not each]
            return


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
    layer = validate_options(options)
    around = current_scope().settings
    merged = around.merged(layer)._asdict()
    changes = {name: new for name, new in merged.items() if name in layer or new is not getattr(around, name)}
    enter(options, **changes)
    try:
        yield
    finally:
        leave(options)
