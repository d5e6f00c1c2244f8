"""What the enclosing `with` blocks give to the tasks made inside them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from endturn.options import Settings, checked

if TYPE_CHECKING:
    from endturn.tasks.task import Task
    from endturn_typing.options import ScopeOptions


class Scope(NamedTuple):
    settings: Settings
    parent: Task[Any] | None = None
    # The way out lives here, not on a Thread or Task, which many callers may enter at once.
    outer: Scope | None = None


_OUTERMOST = Scope(Settings())
_scope = ContextVar("endturn_scope", default=_OUTERMOST)
current_scope = _scope.get


def enter(settings: Settings, parent: Task[Any] | None) -> None:
    _scope.set(Scope(settings, parent, _scope.get()))


def enter_with(**changes: Any) -> None:
    scope = _scope.get()
    enter(scope.settings._replace(**changes), scope.parent)


def leave() -> None:
    _scope.set(_scope.get().outer or _OUTERMOST)


@contextmanager
def scoped(settings: Settings, parent: Task[Any] | None = None) -> Iterator[None]:
    enter(settings, parent)
    try:
        yield
    finally:
        leave()


@contextmanager
def using(**options: Unpack[ScopeOptions]) -> Iterator[None]:
    """Give options to every task made inside the block. A task's own options outrank them."""
    scope = _scope.get()
    with scoped(scope.settings.under(checked(options)), scope.parent):
        yield
