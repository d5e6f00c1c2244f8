"""What `@task` makes of a method, for pyright.

pyright does not bind a descriptor when it compares a class with its base or with a protocol.
So these types leave `self` out of their parameters, and put it back when read from the class.
A decorator above `@task` sees the first row of `__call__`, and a protocol either.
`@property` reads no overloads, so the second row drops out for a method that has no use for it.
"""

# ruff: noqa: E501
# fmt: off
# mypy: disable-error-code="override"

from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, overload

from endturn_typing.functions import (
    AnyTaskFunction,
    AsyncIteratorTaskFunction,
    AsyncTaskFunction,
    IteratorTaskFunction,
    TaskFunction,
)

P = ParamSpec("P", contravariant=True)  # type: ignore[misc]
Owner = TypeVar("Owner")
Owner_contra = TypeVar("Owner_contra", contravariant=True)
R_co = TypeVar("R_co", covariant=True)
Items_co = TypeVar("Items_co", covariant=True)

_TakesPositional: TypeAlias = AnyTaskFunction[Concatenate[Any, ...], object]

class Method(Protocol[Owner_contra, P, R_co]):
    """A function whose first parameter is named `self`, and whose others are `P`.

    `Owner_contra` is there to be solved: against `Any`, a `Self` among the others would become `Any` too.
    """

    def __call__(_self, /, self: Owner_contra, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

class TaskMethod(TaskFunction[P, R_co]):
    @overload
    def __call__(self, instance: Any = ..., /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @overload
    def __call__(self: _TakesPositional, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @overload
    def __get__(self, instance: None, owner: type[Owner], /) -> TaskFunction[Concatenate[Owner, P], R_co]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> TaskFunction[P, R_co]: ...

class AsyncTaskMethod(AsyncTaskFunction[P, R_co]):
    @overload
    async def __call__(self, instance: Any = ..., /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @overload
    async def __call__(self: _TakesPositional, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @overload
    def __get__(self, instance: None, owner: type[Owner], /) -> AsyncTaskFunction[Concatenate[Owner, P], R_co]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> AsyncTaskFunction[P, R_co]: ...

class IteratorTaskMethod(IteratorTaskFunction[P, R_co, Items_co]):
    @overload
    def __call__(self, instance: Any = ..., /, *args: P.args, **kwargs: P.kwargs) -> Items_co: ...
    @overload
    def __call__(self: _TakesPositional, /, *args: P.args, **kwargs: P.kwargs) -> Items_co: ...
    @overload
    def __get__(self, instance: None, owner: type[Owner], /) -> IteratorTaskFunction[Concatenate[Owner, P], R_co, Items_co]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> IteratorTaskFunction[P, R_co, Items_co]: ...

class AsyncIteratorTaskMethod(AsyncIteratorTaskFunction[P, R_co, Items_co]):
    @overload
    def __call__(self, instance: Any = ..., /, *args: P.args, **kwargs: P.kwargs) -> Items_co: ...
    @overload
    def __call__(self: _TakesPositional, /, *args: P.args, **kwargs: P.kwargs) -> Items_co: ...
    @overload
    def __get__(self, instance: None, owner: type[Owner], /) -> AsyncIteratorTaskFunction[Concatenate[Owner, P], R_co, Items_co]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> AsyncIteratorTaskFunction[P, R_co, Items_co]: ...
