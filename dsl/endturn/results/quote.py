"""`Quote`: a result that must appear in the call's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from endturn.results import core_schemas
from endturn.results.context import current_validation
from endturn.results.core_schemas import Node

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
    from pydantic.json_schema import JsonSchemaValue
    from pydantic_core import CoreSchema
    from pydantic_core.core_schema import ValidationInfo

QUOTE_MARK = "endturn_quote"
"""The key in the metadata of a core schema that says it validates a `Quote`."""


class Quote(str):
    """Text that appears in one of the call's text arguments: `source[q.start:q.end] == q`.

    A model's differences of white space, letter case, quotation marks and Unicode form are forgiven,
    and the source's own spelling is returned. Any other text goes back to the model.
    """

    start: int
    """The offset in the source. If the argument is itself a `Quote`, the source is the whole document."""
    argument: str
    """The argument that holds it, such as `contract` or `email.body`. Empty if no call has found it."""

    def __new__(cls, text: str, start: int = 0, argument: str = "") -> Self:
        quote = super().__new__(cls, text)
        quote.start = start
        quote.argument = argument
        return quote

    @property
    def end(self) -> int:
        """The offset just after its last character."""
        return self.start + len(self)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from pydantic_core import core_schema

        return core_schema.with_info_plain_validator_function(
            _validate,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.simple_ser_schema("str"),
            metadata={QUOTE_MARK: True},
        )

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {"type": "string", "format": "quote", "description": "Copied word for word from the text."}


def _validate(given: object, info: ValidationInfo, member: object = None) -> Quote:
    """`member` tells apart the members of a union, each of which counts occurrences for itself."""
    if not isinstance(given, str):
        raise ValueError("Input should be a string, copied from the text")
    validation = current_validation.get()
    if validation and validation.context is not None:
        return validation.context.quotes.find(given, field=(info.field_name, member))
    return given if isinstance(given, Quote) else Quote(given)


def holds_quotes(node: Node, defined: Mapping[str, Node]) -> bool:
    """Whether a core schema has a `Quote` anywhere in it."""
    return any(core_schemas.mark(each, QUOTE_MARK) for each in core_schemas.descendants(node, defined))
