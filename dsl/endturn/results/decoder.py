"""From a raw answer to a value: our readers first, and then pydantic's validation."""

from __future__ import annotations

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, to_json

from endturn.results.context import CallContext
from endturn.results.core_schemas import Node
from endturn.results.findings import Findings, as_error
from endturn.results.guards import Reply, current_reply, guarded_validator
from endturn.results.readers import ReaderCompiler


class Decoder:
    """Validates raw answers against one type. Each of the user's validators runs once."""

    def __init__(self, adapter: TypeAdapter[object]) -> None:
        root: Node = adapter.core_schema
        readers = ReaderCompiler(root)
        self._read = readers.compile(root, {})
        self._validator = guarded_validator(root, readers) or adapter.validator

    def read(self, raw: object) -> tuple[object, Findings]:
        """A raw answer as the schema spells it, and what is wrong with it. No validator runs."""
        findings = Findings()
        try:
            return self._read(raw, (), findings), findings
        except RecursionError:
            raise ValueError("The result is nested too deeply.") from None

    def decode(self, raw: object, context: CallContext | None) -> object:
        prepared, findings = self.read(raw)
        if findings.problems:
            raise as_error(findings.problems)
        try:
            text = to_json(prepared)
        except PydanticSerializationError as error:
            raise ValueError(f"The result is not valid JSON: {error}") from None
        token = current_reply.set(Reply(prepared, findings.overruled))
        try:
            return self._validator.validate_json(text, context=context)
        finally:
            current_reply.reset(token)
