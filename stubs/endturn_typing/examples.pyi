"""The methods that take examples or many rows.

Each is an object that a property gives, so that its types are fixed before the examples are read.
As a method, ty would solve them from the examples, and a wrong label would only widen the `Literal`.
In a table, the rows before the last let an example give a result in its plain form.
"""

# ruff: noqa: E501
# fmt: off

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar, overload

from pydantic_ai import Embedder

from endturn.results.quote import Quote
from endturn.results.scored import Scored

Row = TypeVar("Row")
R = TypeVar("R")
L = TypeVar("L")
Out_co = TypeVar("Out_co", covariant=True)

class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> object: ...
    @property
    def shape(self) -> tuple[int, ...]: ...

AnyEmbedder: TypeAlias = Literal["local"] | Embedder
_Examples: TypeAlias = Iterable[tuple[Row, R]] | Frame
_Metric: TypeAlias = Callable[[R, R], float] | None

class WithExamples(Generic[Row, R, Out_co]):
    """`with_examples` of a function that takes a `Row` and returns an `R`."""

    @overload
    def __call__(self: WithExamples[Any, Scored[L], Any], examples: _Examples[Row, L | Scored[L]], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, Scored[L] | None, Any], examples: _Examples[Row, L | Scored[L] | None], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, Quote, Any], examples: _Examples[Row, str], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, Quote | None, Any], examples: _Examples[Row, str | None], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, list[Quote], Any], examples: _Examples[Row, Sequence[str]], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, list[Quote] | None, Any], examples: _Examples[Row, Sequence[str] | None], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, Iterator[L], Any], examples: _Examples[Row, Iterable[L]], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, Iterator[L] | None, Any], examples: _Examples[Row, Iterable[L] | None], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, AsyncIterator[L], Any], examples: _Examples[Row, Iterable[L]], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: WithExamples[Any, AsyncIterator[L] | None, Any], examples: _Examples[Row, Iterable[L] | None], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self, examples: _Examples[Row, R], shots: int = 8, embedder: AnyEmbedder | None = None, *, expected: str | None = None) -> Out_co: ...

class Evaluate(Generic[Row, R, Out_co]):
    """`evaluate`."""

    @overload
    def __call__(self: Evaluate[Any, Scored[L], Any], examples: _Examples[Row, L | Scored[L]], metric: _Metric[L] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, Scored[L] | None, Any], examples: _Examples[Row, L | Scored[L] | None], metric: _Metric[L | None] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, Quote, Any], examples: _Examples[Row, str], metric: _Metric[str] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, Quote | None, Any], examples: _Examples[Row, str | None], metric: _Metric[str | None] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, list[Quote], Any], examples: _Examples[Row, Sequence[str]], metric: _Metric[list[str]] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, list[Quote] | None, Any], examples: _Examples[Row, Sequence[str] | None], metric: _Metric[list[str] | None] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, Iterator[L], Any], examples: _Examples[Row, Iterable[L]], metric: _Metric[list[L]] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, Iterator[L] | None, Any], examples: _Examples[Row, Iterable[L] | None], metric: _Metric[list[L] | None] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, AsyncIterator[L], Any], examples: _Examples[Row, Iterable[L]], metric: _Metric[list[L]] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Evaluate[Any, AsyncIterator[L] | None, Any], examples: _Examples[Row, Iterable[L] | None], metric: _Metric[list[L] | None] = None, *, expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self, examples: _Examples[Row, R], metric: _Metric[R] = None, *, expected: str | None = None) -> Out_co: ...

class Learn(Generic[Row, R, Out_co]):
    """`learn`."""

    @overload
    def __call__(self: Learn[Any, Scored[L], Any], examples: _Examples[Row, L | Scored[L]], max_error: float | None = None, *, embedder: AnyEmbedder = "local", expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self: Learn[Any, Scored[L] | None, Any], examples: _Examples[Row, L | Scored[L] | None], max_error: float | None = None, *, embedder: AnyEmbedder = "local", expected: str | None = None) -> Out_co: ...
    @overload
    def __call__(self, examples: _Examples[Row, R], max_error: float | None = None, *, embedder: AnyEmbedder = "local", expected: str | None = None) -> Out_co: ...

class Distill(Generic[Row, R, Out_co]):
    """`distill`."""

    def __call__(self, rows: Iterable[Row] | Frame, max_error: float = 0.05, *, embedder: AnyEmbedder = "local") -> Out_co: ...
