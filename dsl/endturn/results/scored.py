"""`Scored`: a label with the probability that it is right."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, Final, Generic, Protocol, TypeVar, overload

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler
    from pydantic_core import CoreSchema, SchemaSerializer

L = TypeVar("L")
L_co = TypeVar("L_co", covariant=True)

if TYPE_CHECKING:

    class _Probabilities(Protocol):
        """Tells checkers that the keys are single labels, also where the value is a list of them."""

        @overload
        def __get__(self, scored: Scored[list[L]], owner: object, /) -> Mapping[L, float]: ...
        @overload
        def __get__(self, scored: Scored[L], owner: object, /) -> Mapping[L, float]: ...
        def __set__(self, scored: object, probabilities: Mapping[Any, float], /) -> None: ...


# Not a dataclass: pydantic ignores the schema hook of a generic one.
class Scored(Generic[L_co]):
    """A label and how sure its source was of it. `Scored[L]` is a result type, alone or as a field.

    The figures come from a model's scores, logprobs, votes or a learned classifier, never from its say-so.
    """

    __match_args__ = ("value", "confidence")

    probabilities: _Probabilities
    """The probability of each label."""

    def __init__(self, value: L_co, confidence: float, probabilities: Mapping[Any, float]) -> None:
        self.value: Final = value
        self.confidence: Final = confidence
        """The probability of `value`. For a list, that of its least sure inclusion or omission."""
        self.probabilities = dict(probabilities)

    @staticmethod
    def certain(label: L) -> Scored[L]:
        """A label with a confidence of 1, for examples and fakes."""
        labels = label if isinstance(label, list) else [label]
        return Scored(label, 1.0, {each: 1.0 for each in labels if isinstance(each, Hashable)})

    # pyright and ty report a test of anything but `bool`. After `NoReturn`, mypy would check nothing more.
    def __bool__(self) -> object:
        raise TypeError("A Scored is neither true nor false. Test its .value, or compare its .confidence.")

    if not TYPE_CHECKING:  # checkers report `scored == "label"` only of a class with no `__eq__`

        def __eq__(self, other: object) -> bool:
            return vars(self) == vars(other) if isinstance(other, Scored) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.value, self.confidence))

    def __repr__(self) -> str:
        return f"Scored({self.value!r}, confidence={self.confidence:.3g})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from endturn.results.scored_type import scored_schema

        return scored_schema(source, handler)

    @property
    def __pydantic_serializer__(self) -> SchemaSerializer:
        """How pydantic writes it where no annotation names it, as in `dict[str, Any]`."""
        from endturn.results.scored_type import UNTYPED_SERIALISER

        return UNTYPED_SERIALISER
