"""A type, compiled once: its schema, and the checks of values against it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from endturn.results.adapters import Schema, compile_type
from endturn.results.annotations import type_name
from endturn.results.labels import Labels
from endturn.results.repair import decode_containers
from endturn.text import one_line

_MOST_PROBLEMS_TOLD = 10


class ResultType:
    """Any type that pydantic can validate.

    A *raw* answer is what a model sends, in JSON form. A *value* is what the caller gets.
    `by_name` says that the model cannot answer with indices; only labels care.
    """

    labels: Labels | None = None
    item: ResultType | None = None
    """The type of each item, if the result is an iterator."""
    is_async = False

    def __init__(self, annotation: Any, namespace: Mapping[str, Any]) -> None:
        self.annotation = annotation
        self._adapter, self._schema = compile_type(annotation, namespace)

    def schema(self, by_name: bool = False) -> Schema:
        return self._schema

    def raw_type(self) -> Any:
        return self.annotation

    def describe(self) -> str:
        return json.dumps(self._schema, ensure_ascii=False)

    def decode(self, raw: Any, by_name: bool = False) -> Any:
        """The value of a raw answer, or `ValueError`."""
        try:
            return self._adapter.validate_json(to_json(raw))
        except ValidationError:
            repaired = decode_containers(raw, self._schema)
            if repaired == raw:
                raise
            return self._adapter.validate_json(to_json(repaired))

    def coerce(self, given: Any) -> Any:
        """The value of either a raw answer or a value, or `ValueError`."""
        try:
            return self._adapter.validate_python(given)
        except ValidationError as error:
            try:
                return self.decode(given)
            except ValueError:
                raise error from None

    def check(self, value: Any) -> Any:
        """A value that Python code made, if it is of this type with no conversion, or `ValueError`."""
        return self._adapter.validate_python(value, strict=True)

    def without_indices(self, raw: Any, by_name: bool) -> Any:
        """A raw answer in a form that `decode` reads the same whatever the order of labels."""
        return raw

    def with_indices(self, stored: Any, by_name: bool) -> Any:
        """The reverse of `without_indices`."""
        return stored

    def present(self, value: Any) -> Any:
        """A stored value as the caller gets it."""
        return value

    def as_data(self, value: Any) -> Any:
        """A value in a form that can be serialised for a prompt."""
        return value

    def probabilities(self, by_key: Mapping[str, float]) -> dict[Any, float] | None:
        return None

    def __str__(self) -> str:
        return type_name(self.annotation)


def explain(error: ValueError, root: str = "result") -> str:
    """Why a value was refused, with field paths, in a few words for a model or a person."""
    if not isinstance(error, ValidationError):
        return one_line(str(error) or type(error).__name__, 2000)
    problems = [
        f"{'.'.join(map(str, filter(lambda step: step != '', (root, *problem['loc']))))}: {problem['msg']}"
        for problem in error.errors(include_url=False, include_input=False)[:_MOST_PROBLEMS_TOLD]
    ]
    if error.error_count() > len(problems):
        problems.append(f"and {error.error_count() - len(problems)} more")
    return "; ".join(one_line(problem, 500) for problem in problems)
