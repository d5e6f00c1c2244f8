"""What `@task` makes of a function.

Sync and async are separate classes: with one, mypy gives `Any` when a signature holds `Any`.
What is awaited is an `async def`: a written `Coroutine[Any, Any, R]` makes `asyncio.gather` give `Any`.
`self: Callable[Concatenate[...]]` is the one way to split off a first parameter that all checkers read.
The last row of `__get__` has no `self`: with one, mypy gives `Any` for a method whose signature holds `Any`.
"""

# ruff: noqa: E501
# fmt: off
# mypy objects to a ParamSpec with a variance, and to a row with no `self`.
# mypy: disable-error-code="misc"

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
)
from os import PathLike
from typing import Concatenate, Generic, ParamSpec, Self, TypeAlias, TypeVar, Unpack, overload

from endturn.engine.preview import Preview
from endturn.events import Event
from endturn.learning.report import Report
from endturn.tasks.task import Task
from endturn.threads.thread import Thread
from endturn_typing.examples import AnyEmbedder, Distill, Evaluate, Frame, Learn, WithExamples
from endturn_typing.options import ScopeOptions

# Without the variance, ty will not take a function of `(text: str)` as a `TaskFunction[[str], ...]`.
P = ParamSpec("P", contravariant=True)
Rest = ParamSpec("Rest")
First = TypeVar("First")
Result = TypeVar("Result")
Table = TypeVar("Table", bound=Frame)
Rows_contra = TypeVar("Rows_contra", contravariant=True)
R_co = TypeVar("R_co", covariant=True)
Items_co = TypeVar("Items_co", covariant=True)

_Awaited: TypeAlias = Coroutine[object, None, Result]
_Rows: TypeAlias = Iterable[First | Task[First]]
_AsyncRows: TypeAlias = AsyncIterable[First | Task[First]]

class _Unrelated: ...

# A first parameter that takes any object is no `self`, so the function is a static method.
_Static: TypeAlias = Callable[Concatenate[_Unrelated, ...], object]

class AnyTaskFunction(Generic[P, R_co]):
    """A task function of any kind, with parameters `P` and result `R_co`."""

    __name__: str
    __qualname__: str

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> object: ...
    def task(self, /, *args: P.args, **kwargs: P.kwargs) -> Task[R_co]:
        """The call as a `Task` that has not run yet. Other tasks may stand in for its arguments."""
    def preview(self, /, *args: P.args, **kwargs: P.kwargs) -> Preview:
        """The instructions, prompt and tools that the call would send."""
    def with_options(self, **options: Unpack[ScopeOptions]) -> Self:
        """The same function, with these options on top of its own."""
    def as_tool(self) -> Callable[P, Awaitable[object]]:
        """A plain async function with the same signature, from which pydantic-ai makes a tool."""
    @property
    def report(self) -> Report[R_co]:
        """How well what the function has learned does on rows that it was not trained on."""
    def save(self, path: str | PathLike[str]) -> None:
        """Write what the function has learned to a file."""
    def load(self, path: str | PathLike[str], *, embedder: AnyEmbedder = "local") -> Self:
        """The same function, with what `save` wrote."""

class Mapper(Generic[Rows_contra, P, R_co]):
    """`map` or `imap`. As a method, ty would solve the row type from the rows and widen a `Literal`."""

    def __call__(self, rows: Rows_contra, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

class AsyncMapper(Generic[Rows_contra, P, R_co]):
    async def __call__(self, rows: Rows_contra, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

class _Sync(AnyTaskFunction[P, R_co]):
    def stream(self, /, *args: P.args, **kwargs: P.kwargs) -> Generator[Event]:
        """Run the call and yield its events."""
    @property
    def map(self: Callable[Concatenate[First, Rest], object]) -> Mapper[_Rows[First], Rest, list[R_co]]:
        """The result for each row, given as the first parameter, in order."""
    @property
    def imap(self: Callable[Concatenate[First, Rest], object]) -> Mapper[_Rows[First], Rest, Generator[Task[R_co]]]:
        """Each row's finished `Task`, in order, lazily."""
    def map_frame(self, frame: Table, /, *, prefix: str = "", **keywords: object) -> Table:
        """The table, with columns for each row's result. Its columns fill parameters by name, and keywords the rest."""
    def resume(self, thread: Thread, approved: Iterable[str] = ()) -> R_co:
        """Go on with the call that waits for approval in a thread. Tool calls that are not listed are denied."""
    @property
    def evaluate(self: Callable[Concatenate[First, ...], object]) -> Evaluate[First | Task[R_co], R_co, Report[R_co]]:
        """How often the function gives the results of these `(row, result)` pairs."""

class _Async(AnyTaskFunction[P, R_co]):
    def stream(self, /, *args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[Event]:
        """Run the call and yield its events."""
    @property
    def map(self: Callable[Concatenate[First, Rest], object]) -> AsyncMapper[_Rows[First] | _AsyncRows[First], Rest, list[R_co]]:
        """The result for each row, given as the first parameter, in order."""
    @property
    def imap(self: Callable[Concatenate[First, Rest], object]) -> Mapper[_Rows[First] | _AsyncRows[First], Rest, AsyncGenerator[Task[R_co]]]:
        """Each row's finished `Task`, in order, lazily."""
    async def map_frame(self, frame: Table, /, *, prefix: str = "", **keywords: object) -> Table:
        """The table, with columns for each row's result. Its columns fill parameters by name, and keywords the rest."""
    async def resume(self, thread: Thread, approved: Iterable[str] = ()) -> R_co:
        """Go on with the call that waits for approval in a thread. Tool calls that are not listed are denied."""
    @property
    def evaluate(self: Callable[Concatenate[First, ...], object]) -> Evaluate[First | Task[R_co], R_co, _Awaited[Report[R_co]]]:
        """How often the function gives the results of these `(row, result)` pairs."""

class TaskFunction(_Sync[P, R_co]):
    """A `def` task. `TaskFunction[[str], int]` takes a string and returns an int."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @property
    def with_examples(self: Callable[Concatenate[First, ...], object]) -> WithExamples[First | Task[R_co], R_co, TaskFunction[P, R_co]]:
        """The same function, which shows the model these `(row, result)` pairs."""
    @property
    def learn(self: Callable[Concatenate[First, ...], object]) -> Learn[First | Task[R_co], R_co, TaskFunction[P, R_co]]:
        """The same function, answered by a classifier that is trained on these `(row, result)` pairs."""
    @property
    def distill(self: Callable[Concatenate[First, ...], object]) -> Distill[First | Task[R_co], R_co, TaskFunction[P, R_co]]:
        """The same function, answered where it can be by a classifier that is trained on the model's labels."""
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self: _Static, instance: object, owner: type | None = None, /) -> TaskFunction[P, R_co]: ...
    @overload
    def __get__(self: Callable[Concatenate[First, Rest], object], instance: First, owner: type | None = None, /) -> TaskFunction[Rest, R_co]: ...
    @overload
    def __get__(*args: object) -> TaskFunction[P, R_co]: ...

class AsyncTaskFunction(_Async[P, R_co]):
    """An `async def` task. `R_co` is what awaiting a call gives."""

    async def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @property
    def with_examples(self: Callable[Concatenate[First, ...], object]) -> WithExamples[First | Task[R_co], R_co, AsyncTaskFunction[P, R_co]]:
        """The same function, which shows the model these `(row, result)` pairs."""
    @property
    def learn(self: Callable[Concatenate[First, ...], object]) -> Learn[First | Task[R_co], R_co, _Awaited[AsyncTaskFunction[P, R_co]]]:
        """The same function, answered by a classifier that is trained on these `(row, result)` pairs."""
    @property
    def distill(self: Callable[Concatenate[First, ...], object]) -> Distill[First | Task[R_co], R_co, _Awaited[AsyncTaskFunction[P, R_co]]]:
        """The same function, answered where it can be by a classifier that is trained on the model's labels."""
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self: _Static, instance: object, owner: type | None = None, /) -> AsyncTaskFunction[P, R_co]: ...
    @overload
    def __get__(self: Callable[Concatenate[First, Rest], object], instance: First, owner: type | None = None, /) -> AsyncTaskFunction[Rest, R_co]: ...
    @overload
    def __get__(*args: object) -> AsyncTaskFunction[P, R_co]: ...

class IteratorTaskFunction(_Sync[P, R_co], Generic[P, R_co, Items_co]):
    """A `def` task whose call gives `Items_co` at once, which is not quite its task's result."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Items_co: ...
    @property
    def with_examples(self: Callable[Concatenate[First, ...], object]) -> WithExamples[First | Task[R_co], R_co, IteratorTaskFunction[P, R_co, Items_co]]:
        """The same function, which shows the model these `(row, result)` pairs."""
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self: _Static, instance: object, owner: type | None = None, /) -> IteratorTaskFunction[P, R_co, Items_co]: ...
    @overload
    def __get__(self: Callable[Concatenate[First, Rest], object], instance: First, owner: type | None = None, /) -> IteratorTaskFunction[Rest, R_co, Items_co]: ...
    @overload
    def __get__(*args: object) -> IteratorTaskFunction[P, R_co, Items_co]: ...

class AsyncIteratorTaskFunction(_Async[P, R_co], Generic[P, R_co, Items_co]):
    """An `async def` task that returns an `AsyncIterator`. Its call gives `Items_co` at once."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Items_co: ...
    @property
    def with_examples(self: Callable[Concatenate[First, ...], object]) -> WithExamples[First | Task[R_co], R_co, AsyncIteratorTaskFunction[P, R_co, Items_co]]:
        """The same function, which shows the model these `(row, result)` pairs."""
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self: _Static, instance: object, owner: type | None = None, /) -> AsyncIteratorTaskFunction[P, R_co, Items_co]: ...
    @overload
    def __get__(self: Callable[Concatenate[First, Rest], object], instance: First, owner: type | None = None, /) -> AsyncIteratorTaskFunction[Rest, R_co, Items_co]: ...
    @overload
    def __get__(*args: object) -> AsyncIteratorTaskFunction[P, R_co, Items_co]: ...

class AsyncItems(AsyncIterator[R_co]):
    """The items of an `AsyncIterator` task. `async for` works with or without `await` first."""

    def __aiter__(self) -> Self: ...
    def __anext__(self) -> Awaitable[R_co]: ...
    def __await__(self) -> Generator[None, None, Self]: ...
    def aclose(self) -> Awaitable[None]: ...
