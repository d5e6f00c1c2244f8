"""What the enclosing `with` blocks give to the tasks made inside them.

An ordinary block is kept in a context variable. A generator shares its context with whoever iterates, so its
blocks are kept by its frame instead, and hold while that frame is on the stack.

    def chat():
        with Thread("ann"):
            yield say("1")    # chat is on the stack: Ann's thread

    with Thread("bob"):
        for reply in chat():
            say("2")          # chat is paused: Bob's thread

A new asyncio task or thread has a copy of the context, but not the stack of the code that started it.
`_create_task` gives a task the scope of that code. Where it cannot, the options in doubt are `unclear`.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, Unpack

from endturn import frames
from endturn.errors import SetupError
from endturn.frames import Place
from endturn.options import Layer, Settings, validate_options, without_repeats
from endturn.sync import on_background_loop

if TYPE_CHECKING:
    from endturn.tasks.task import Task
    from endturn_typing.options import ScopeOptions

T = TypeVar("T")


@dataclass(eq=False)
class _GeneratorBlock:
    """A `with` statement in a generator."""

    frame: FrameType | None
    """The generator's, until the block ends."""
    has_moved: bool = False
    """Whether the generator has run in another place than the block began in."""


class Scope(NamedTuple):
    """The options and the parent task that the open blocks give."""

    settings: Settings
    parent: Task[Any] | None = None
    outer: Scope | None = None
    """The variable's value before the block. A `Thread` cannot keep it: many may enter one at once."""
    opener: object = None
    within: _GeneratorBlock | None = None
    """The innermost generator's block among this one and those around it."""
    place: Place | None = None
    """Where this scope is known to hold. Elsewhere it was inherited, perhaps by way of a generator."""
    generators: tuple[Scope, ...] = ()
    """The blocks of generators that have run in this context, latest last, each with the place it ran in."""
    unclear: frozenset[str] = frozenset()
    """Options in which a generator and its consumer differ, if either may have started this code."""

    @property
    def in_running_generator(self) -> bool:
        frame = self.within.frame if self.within else None
        return frame is not None and frame.f_back is not None  # a paused frame has no caller

    def settings_with(self, *layers: Layer, has_parent: bool = False) -> Settings:
        """The settings of a new task with these options. `SetupError` if they leave one `unclear`."""
        settings = self.settings
        for layer in layers:
            settings = settings.merged(layer)
        if self.unclear:
            _require_given(self.unclear.difference(*layers, ["parent"] if has_parent else []))
        return settings


def _require_given(unclear: frozenset[str]) -> None:
    if names := sorted(unclear):
        raise SetupError(
            "This thread or asyncio task was started while a generator had a `with` block open. It cannot be "
            "told whether the generator started it or its consumer did, and they differ in "
            f"{' and '.join(names)}. Pass {'= and '.join(names)}= to this call (thread=None for no thread). "
            "Better, pass them in the generator, in place of the block."
        )


_NO_BLOCK = Settings()
_scope = ContextVar("endturn_scope", default=Scope(_NO_BLOCK))  # noqa: B039
_open_in: dict[FrameType, list[Scope]] = {}
"""The open blocks of each generator, outermost first."""
_open_on_main_thread: list[Scope] = []
"""Those outside any asyncio task, outermost first."""


def current_scope() -> Scope:
    """The scope of the running code."""
    scope = _own_scope()
    if _open_on_main_thread and scope.settings is _NO_BLOCK:
        return _lent_by_main_thread() or scope
    return scope


def _own_scope() -> Scope:
    scope = _scope.get()
    if not _open_in and not scope.generators:
        return scope
    here = frames.here()
    _watch_new_tasks(here)
    if generator := frames.innermost(_open_in):
        block = _open_in[generator][-1]
        _note_running(block, here)
        # The variable is more specific only if the generator has called code that opened a block.
        return scope if scope.within is block.within else block
    if scope.place == here:
        return scope
    return _inherited_scope(scope, here)


def _note_running(block: Scope, here: Place) -> None:
    """List a generator's block in this context, for the threads that will get a copy of it."""
    if block.within and block.place != here:
        block.within.has_moved = True
    _set_listing(_scope.get(), [block._replace(place=here)], here)


def _set_listing(scope: Scope, more: Iterable[Scope], here: Place) -> None:
    """Make `scope` current, with `more` among its generators, and none twice."""
    listed: dict[_GeneratorBlock | None, Scope] = {}
    for block in (*scope.generators, *more):
        listed.pop(block.within, None)
        if not _is_over(block, here):
            listed[block.within] = block
    _scope.set(scope._replace(generators=tuple(listed.values())))


def _is_over(block: Scope, here: Place) -> bool:
    """Whether a listed block has ended, and this context was not copied from it while it was open.

    One that has moved is listed in contexts that did not see it end, so there it always counts as over.
    """
    assert block.within is not None
    return block.within.frame is None and (block.place == here or block.within.has_moved)


# New asyncio tasks


def _watch_new_tasks(here: Place) -> None:
    """Have the running loop make its tasks with `_create_task`, unless it has a factory of its own."""
    if here.coroutine is not None:
        loop = asyncio.get_running_loop()
        if loop.get_task_factory() is None:
            loop.set_task_factory(_create_task)


def _create_task(
    loop: asyncio.AbstractEventLoop,
    coroutine: Coroutine[Any, Any, T] | Generator[Any, None, T],
    /,
    **options: Any,
) -> asyncio.Task[T]:
    """A task factory. It runs on the stack of the code that starts the task, so it can tell whose that is."""
    scope = _own_scope()
    place = Place(threading.get_ident(), coroutine)
    token = _scope.set(scope._replace(place=place, generators=(), within=_block_waited_in(scope)))
    try:
        return asyncio.Task(coroutine, loop=loop, **options)
    finally:
        _scope.reset(token)


def _block_waited_in(scope: Scope) -> _GeneratorBlock | None:
    """The generator's block that inherited code is still inside: that of a sync caller who waits for it."""
    return scope.within if on_background_loop() else None


# Code that a generator may have started


def _inherited_scope(scope: Scope, here: Place) -> Scope:
    """The scope of code that no generator with a block is calling, though one may have started it."""
    rivals = [block for block in scope.generators if _may_have_started(block, scope, here)]
    if rivals and rivals[-1].place == Place(here.thread) and rivals[-1].in_running_generator:
        return rivals[-1]  # the generator itself runs this event loop
    rivals += _being_resumed_in(scope)
    return _common_to(scope, rivals) if rivals else scope


def _may_have_started(block: Scope, consumer: Scope, here: Place) -> bool:
    """Whether the running code may have been started by the generator of a listed block."""
    if block.place == here or _is_over(block, here):
        return False
    if block.in_running_generator:
        return True
    if on_background_loop():  # a sync caller waits for this, and a paused generator is not waiting
        return False
    if block.place == Place(here.thread):
        # The consumer runs this event loop. It could resume the generator here, so keep back what is private.
        return consumer.settings.shared_with(block.settings) != consumer.settings
    return True


def _being_resumed_in(consumer: Scope) -> list[Scope]:
    """The block of a generator that the consumer is waiting for, though it may have begun anywhere."""
    if consumer.place is not None:
        for frame in frames.stack_of(consumer.place):
            if blocks := _open_in.get(frame):
                return [block for block in blocks[-1:] if block.within is not consumer.within]
    return []


def _common_to(consumer: Scope, rivals: Sequence[Scope]) -> Scope:
    """What is safe, whichever of these scopes was meant."""
    latest = rivals[-1]
    settings = consumer.settings
    unclear = set(consumer.unclear)
    if latest.outer and latest.outer.settings is consumer.settings:
        settings = latest.settings  # it is inside the consumer's block, so its model is the more specific
    elif latest.settings.model != consumer.settings.model:
        unclear.add("model")

    for each in (consumer, *rivals):
        budgets = without_repeats((*settings.budgets, *each.settings.budgets))
        settings = settings.shared_with(each.settings)._replace(budgets=budgets)
        unclear |= each.unclear | consumer.settings.private_differences(each.settings)
        if each.parent is not consumer.parent:
            unclear.add("parent")
    parent = None if "parent" in unclear else consumer.parent
    return consumer._replace(
        settings=settings, parent=parent, within=_block_waited_in(latest), unclear=frozenset(unclear)
    )


# Threads that start with an empty context


def _lent_by_main_thread() -> Scope | None:
    """The model and budget of a script's block, which its threads must not escape."""
    if threading.current_thread() is threading.main_thread():
        return None
    blocks = list(_open_on_main_thread)
    in_running_generator = [each for each in blocks if each.in_running_generator]
    lenders = in_running_generator or [each for each in blocks if each.within is None]
    if not lenders:
        return None
    lent = lenders[-1].settings
    return Scope(Settings(model=lent.model, model_settings=lent.model_settings, budgets=lent.budgets))


def _is_main_thread(place: Place | None) -> bool:
    return place == (threading.main_thread().ident, None)


def _stop_lending(opener: object, within: _GeneratorBlock | None) -> None:
    for each in reversed(_open_on_main_thread):
        if each.opener is opener and each.within is within:
            _open_on_main_thread[:] = [other for other in _open_on_main_thread if other is not each]
            return


# Opening and closing blocks


def enter(opener: object, parent: Task[Any] | None = None, **changes: Any) -> None:
    """Open a user's block. Call it straight from `__enter__`, or from a `contextmanager`."""
    around = current_scope()
    outer = _scope.get()
    here = frames.here()
    scope = Scope(
        around.settings._replace(**changes),
        parent or around.parent,
        outer=outer,
        opener=opener,
        within=around.within,
        place=here,
        unclear=around.unclear.difference(changes, ["parent"] if parent else []),
    )
    if generator := frames.generator_around():
        scope = scope._replace(outer=outer._replace(generators=()), within=_GeneratorBlock(generator))
        _open_in.setdefault(generator, []).append(scope)
        _note_running(scope, here)
        _watch_new_tasks(here)
    else:
        # A generator that is running has called this code, and cannot be resumed inside the block.
        paused = tuple(block for block in outer.generators if not block.in_running_generator)
        _scope.set(scope._replace(generators=paused))
    if _is_main_thread(here):
        _open_on_main_thread.append(scope)


def leave(opener: object) -> None:
    """Close the innermost block, which `opener` must have opened."""
    scope = current_scope()
    if scope.opener is not opener or scope.outer is None:
        _stop_lending(opener, None)
        raise SetupError(
            "A `with` block of endturn's ended in another thread or asyncio task than it began in, or before "
            "a block inside it, so it did not cover the code between. In FastAPI, make the dependency async."
        )
    if _is_main_thread(scope.place):
        _stop_lending(opener, scope.within)
    held = _scope.get()
    if _end_if_generators(scope):
        _set_listing(held, (), frames.here())
    elif held.generators or scope.outer.generators:
        _set_listing(scope.outer, held.generators, frames.here())
    else:
        _scope.set(scope.outer)


def _end_if_generators(scope: Scope) -> bool:
    """Take the block from its generator. False if it is an ordinary block."""
    block = scope.within
    if block is None or block.frame is None:
        return False
    blocks = _open_in[block.frame]
    if blocks[-1].outer is not scope.outer:
        return False
    blocks.pop()
    if not blocks:
        del _open_in[block.frame]
    block.frame = None
    return True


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
