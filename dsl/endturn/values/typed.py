"""`Typed`. It stands apart from the encoder, which loads pydantic's core and so waits for the first call."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from endturn.values.declared import Declared


class Typed:
    """A value with its declared type. It may stand anywhere in what a `Serialiser` is given."""

    __slots__ = ("declared", "value")

    def __init__(self, value: object, declared: Declared) -> None:
        self.value = value
        self.declared = declared

    @staticmethod
    def of(value: object, annotation: object = object) -> Typed:
        from endturn.values.declared import declare

        return Typed(value, declare(annotation))
