"""`@task`. It is an object with an overloaded `__call__`, because that is what the plugin can hook."""

# ruff: noqa: E501
# fmt: off
# The first row that fits wins, so a coroutine function is meant to overlap with any function.
# mypy: disable-error-code="overload-overlap"

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Final, Literal, ParamSpec, Protocol, TypeVar, Unpack, overload

from endturn_typing.functions import (
    AsyncItems,
    AsyncIteratorTaskFunction,
    AsyncTaskFunction,
    IteratorTaskFunction,
    TaskFunction,
)
from endturn_typing.methods import (
    AsyncIteratorTaskMethod,
    AsyncTaskMethod,
    IteratorTaskMethod,
    Method,
    TaskMethod,
)
from endturn_typing.options import DecoratorOptions

P = ParamSpec("P")
Owner = TypeVar("Owner")
R = TypeVar("R")

# Only pyright needs the rows for methods, and only it reads under `if not MYPY`. They would mislead the others.
MYPY: Final = True

class Decorate(Protocol):
    """`task(...)`, waiting for its function."""

    if not MYPY:
        @overload
        def __call__(self, function: Method[Owner, P, Coroutine[Any, Any, AsyncIterator[R]]], /) -> AsyncIteratorTaskMethod[P, AsyncIterator[R], AsyncItems[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, Coroutine[Any, Any, R]], /) -> AsyncTaskMethod[P, R]: ...
        @overload
        def __call__(self, function: Method[Owner, P, AsyncIterator[R]], /) -> IteratorTaskMethod[P, AsyncIterator[R], AsyncItems[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, R], /) -> TaskMethod[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, AsyncIterator[R]]], /) -> AsyncIteratorTaskFunction[P, AsyncIterator[R], AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> AsyncTaskFunction[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, AsyncIterator[R]], /) -> IteratorTaskFunction[P, AsyncIterator[R], AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> TaskFunction[P, R]: ...

class DecorateSkippable(Protocol):
    """`task(allow_skip=True)`, waiting for its function. A skipped iterator is empty, not `None`."""

    if not MYPY:
        @overload
        def __call__(self, function: Method[Owner, P, Coroutine[Any, Any, AsyncIterator[R]]], /) -> AsyncIteratorTaskMethod[P, AsyncIterator[R] | None, AsyncItems[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, Coroutine[Any, Any, R]], /) -> AsyncTaskMethod[P, R | None]: ...
        @overload
        def __call__(self, function: Method[Owner, P, AsyncIterator[R]], /) -> IteratorTaskMethod[P, AsyncIterator[R] | None, AsyncItems[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, Iterator[R]], /) -> IteratorTaskMethod[P, Iterator[R] | None, Iterator[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, R], /) -> TaskMethod[P, R | None]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, AsyncIterator[R]]], /) -> AsyncIteratorTaskFunction[P, AsyncIterator[R] | None, AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> AsyncTaskFunction[P, R | None]: ...
    @overload
    def __call__(self, function: Callable[P, AsyncIterator[R]], /) -> IteratorTaskFunction[P, AsyncIterator[R] | None, AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, Iterator[R]], /) -> IteratorTaskFunction[P, Iterator[R] | None, Iterator[R]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> TaskFunction[P, R | None]: ...

class TaskDecorator(Protocol):
    """Make a function one that a model answers, with a value of its return type."""

    if not MYPY:
        @overload
        def __call__(self, function: Method[Owner, P, Coroutine[Any, Any, AsyncIterator[R]]], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> AsyncIteratorTaskMethod[P, AsyncIterator[R], AsyncItems[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, Coroutine[Any, Any, R]], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> AsyncTaskMethod[P, R]: ...
        @overload
        def __call__(self, function: Method[Owner, P, AsyncIterator[R]], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> IteratorTaskMethod[P, AsyncIterator[R], AsyncItems[R]]: ...
        @overload
        def __call__(self, function: Method[Owner, P, R], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> TaskMethod[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, AsyncIterator[R]]], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> AsyncIteratorTaskFunction[P, AsyncIterator[R], AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> AsyncTaskFunction[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, AsyncIterator[R]], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> IteratorTaskFunction[P, AsyncIterator[R], AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> TaskFunction[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, AsyncIterator[R]]], /, *, allow_skip: bool, **options: Unpack[DecoratorOptions]) -> AsyncIteratorTaskFunction[P, AsyncIterator[R] | None, AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /, *, allow_skip: bool, **options: Unpack[DecoratorOptions]) -> AsyncTaskFunction[P, R | None]: ...
    @overload
    def __call__(self, function: Callable[P, AsyncIterator[R]], /, *, allow_skip: bool, **options: Unpack[DecoratorOptions]) -> IteratorTaskFunction[P, AsyncIterator[R] | None, AsyncItems[R]]: ...
    @overload
    def __call__(self, function: Callable[P, Iterator[R]], /, *, allow_skip: bool, **options: Unpack[DecoratorOptions]) -> IteratorTaskFunction[P, Iterator[R] | None, Iterator[R]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /, *, allow_skip: bool, **options: Unpack[DecoratorOptions]) -> TaskFunction[P, R | None]: ...
    # Only `task(**options)` can supply `_unpacked`. Else it would fit both rows below, and be unknown.
    @overload
    def __call__(self, *, _unpacked: object, allow_skip: Literal[False] = False, **options: object) -> Decorate: ...
    @overload
    def __call__(self, *, allow_skip: Literal[False] = False, **options: Unpack[DecoratorOptions]) -> Decorate: ...
    @overload
    def __call__(self, *, allow_skip: bool, **options: Unpack[DecoratorOptions]) -> DecorateSkippable: ...
