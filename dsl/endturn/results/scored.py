"""`Scored`: a label with the probability that it is right."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, Final, Generic, NoReturn, TypeVar

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler
    from pydantic_core import CoreSchema, SchemaSerializer

L = TypeVar("L")
L_co = TypeVar("L_co", covariant=True)


# Not a dataclass: pydantic ignores the schema hook of a generic one.
class Scored(Generic[L_co]):
    """A label and how sure its source was of it. `Scored[L]` is a result type, alone or as a field.

    The figures come from a model's scores, logprobs, votes or a learned classifier, never from its say-so.
    """

    __match_args__ = ("value", "confidence")

    def __init__(self, value: L_co, confidence: float, probabilities: Mapping[Any, float]) -> None:
        self.value: Final = value
        self.confidence: Final = confidence
        """The probability of `value`. For a list, that of its least sure inclusion or omission."""
        self.probabilities: Final[Mapping[Any, float]] = dict(probabilities)
        """The probability of each label."""

    @staticmethod
    def certain(label: L) -> Scored[L]:
        """A label with a confidence of 1, for examples and fakes."""
        labels = label if isinstance(label, list) else [label]
        return Scored(label, 1.0, {each: 1.0 for each in labels if isinstance(each, Hashable)})

    def __bool__(self) -> NoReturn:
        raise TypeError("A Scored is neither true nor false. Test its .value, or compare its .confidence.")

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
