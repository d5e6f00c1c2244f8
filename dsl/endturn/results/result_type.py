"""A type, compiled once: its schema, and the checks of values against it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast, get_origin

from pydantic import JsonValue, ValidationError
from pydantic_core import SchemaValidator

from endturn.json_schemas import Schema, branches_of, subschema
from endturn.limits import MAX_NESTING
from endturn.results import core_schemas
from endturn.results.adapters import compile_type
from endturn.results.annotations import peel, type_name
from endturn.results.checker import compile_checker
from endturn.results.classifier import find_classifier
from endturn.results.context import CallContext, Validation, current_validation
from endturn.results.decoder import Decoder
from endturn.results.findings import Findings, as_error
from endturn.results.json_text import Number
from endturn.results.label_fields import leaves
from endturn.results.labels import Labels
from endturn.results.quote import holds_quotes
from endturn.results.spelling import fold_key
from endturn.results.unwrapping import unwrap
from endturn.text import one_line

if TYPE_CHECKING:
    from endturn.results.label_type import LabelType

AS_RAW = object()
"""The serialisation context in which a value is written as a model would write it."""

_MOST_PROBLEMS_TOLD = 10


class ResultType:
    """Any type that pydantic can validate.

    A *raw* answer is what a model sends, in JSON form. A *value* is what the caller gets.
    `by_name` says that the model is asked for labels by name, not by index; only labels care.
    """

    labels: Labels | None = None
    item: ResultType | None = None
    """The type of each item, if the result is an iterator."""
    is_async = False
    has_quotes = False
    scored_paths: Sequence[str] = ()
    """Where its `Scored`s are, such as `result` or `result.team`."""
    is_only_labels = True
    """Whether it is a label, or a record of nothing else."""
    _built_from: Sequence[tuple[type, object]] = ()

    def __init__(self, annotation: Any, namespace: Mapping[str, object]) -> None:
        self.annotation = annotation
        self._adapter, self._schema = compile_type(annotation, namespace)
        root = self._adapter.core_schema
        defined = core_schemas.definitions(root)
        nodes = core_schemas.descendants(root, defined)
        classes = {node["cls"] for node in nodes if node["type"] in core_schemas.CLASSES}
        self._built_from = [(cls, _validator_of(cls)) for cls in classes]
        self.has_quotes = holds_quotes(root, defined)
        self._leaves = leaves(root)
        self.is_only_labels = bool(self._leaves) and all(leaf.label_annotation for leaf in self._leaves)
        self.scored_paths = tuple(leaf.path for leaf in self._leaves if leaf.is_scored)

    @cached_property
    def label_fields(self) -> Mapping[str, LabelType]:
        """Its labels by path. In a record they are named as the schema spells them: an enum by its values."""
        from endturn.results.label_type import LabelType

        return {
            leaf.path: LabelType(leaf.label_annotation, classifier, in_record=True)
            for leaf in self._leaves
            if leaf.label_annotation and (classifier := find_classifier(leaf.label_annotation))
        }

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._adapter)

    @cached_property
    def _checker(self) -> SchemaValidator:
        return compile_checker(self._adapter, is_validated=False)

    @cached_property
    def _rechecker(self) -> SchemaValidator:
        return compile_checker(self._adapter, is_validated=True)

    def is_stale(self) -> bool:
        """Whether a class in it has been rebuilt since it was compiled, as by `model_rebuild`."""
        return any(_validator_of(cls) is not validator for cls, validator in self._built_from)

    def schema(self, by_name: bool = False) -> Schema:
        """The JSON schema. Cache keys hash it, so its spelling changes only with what the model is told."""
        return self._schema

    def named_schema(self) -> Schema:
        """The JSON schema for a language model that is to give labels by name."""
        return self._schema

    def raw_type(self) -> Any:
        """The type of a raw answer."""
        return self.annotation

    def describe(self) -> str:
        """The type as text for a prompt."""
        return json.dumps(self._schema, ensure_ascii=False)

    def unwrap(self, sent: object) -> object:
        """The raw answer in whatever JSON value came for the success ending, or `ValueError`."""
        if isinstance(sent, dict) and len(sent) == 1 and "result" in sent and not self.may_have_result_key:
            return sent["result"]
        bare, _ = peel(self.annotation)
        if sent == {} and bare is type(None):
            return None
        origin = get_origin(bare) or bare
        names = ["items"] if origin in (list, set, frozenset) else []
        return unwrap(sent, self._findings, [*names, fold_key(type_name(origin))])

    @cached_property
    def may_be_object(self) -> bool:
        """Whether a raw answer can be a JSON object."""
        return () not in self._findings({}).misfits

    @cached_property
    def may_have_result_key(self) -> bool:
        """Whether a raw answer can itself look like `{"result": ...}`."""
        return self.may_be_object and not self._findings({"result": None}).unknown_keys

    @cached_property
    def may_be_prose(self) -> bool:
        """Whether any sentence at all could be a raw answer, as it cannot be for a label or a date."""
        if self.labels is not None:
            return False
        schema = self.schema()
        members = [subschema(each, schema) for each in branches_of(schema) or [schema]]
        return any(
            each.get("type", "string") == "string"
            and not each.keys() & {"enum", "const", "format", "pattern"}
            for each in members
        )

    def partial_data(self, raw: JsonValue) -> JsonValue:
        """An unfinished raw answer, with labels as names."""
        return raw

    def _findings(self, raw: object) -> Findings:
        return self._decoder.read(raw)[1]

    def decode(self, raw: object, by_name: bool = False, context: CallContext | None = None) -> Any:
        """The value of a raw answer, or `ValueError`. `SetupError` if a `Scored` has no figures."""
        if not self.has_quotes and not self.scored_paths:
            return self._decoder.decode(raw, context)
        with _during(Validation(context, is_given=False, scored_paths=self._scored_in(raw))):
            return self._decoder.decode(raw, context)

    def _scored_in(self, raw: object) -> dict[str | None, list[str]]:
        """The paths of an answer's `Scored`s, by field name: a validator knows no more."""
        by_name: dict[str | None, list[str]] = {}
        if self.scored_paths:
            given = {".".join(map(str, ("result", *path))) for path in self._findings(raw).scored}
            for leaf in self._leaves:
                if leaf.path in given:
                    by_name.setdefault(leaf.name, []).append(leaf.path)
        return by_name

    def coerce(self, given: object, context: CallContext | None = None) -> Any:
        """The value of either a raw answer or a value that Python code gave, or `ValueError`."""
        if _is_json(given):
            with _during(Validation(context, is_given=True)):
                return self._decoder.decode(given, context)
        with suppress(ValueError):
            return self.check(given, context)
        prepared, findings = self._decoder.read(given)
        if findings.problems:
            raise as_error(findings.problems)
        with _during(Validation(context, is_given=True)):
            return self._adapter.validate_python(prepared, context=context)

    def check(self, value: object, context: CallContext | None = None) -> Any:
        """A body's or a fake's value, if it is of this type, or `ValueError`. No validator converts it."""
        return self._checked(self._checker, value, context)

    def recheck(self, value: object, context: CallContext | None = None) -> Any:
        """The same for a value that has been validated, as `result_validator`'s has. No validator runs."""
        return self._checked(self._rechecker, value, context)

    def _checked(self, checker: SchemaValidator, value: object, context: CallContext | None) -> object:
        with _during(Validation(context, is_given=True)):
            return checker.validate_python(value, strict=True, context=context)

    def to_raw(self, value: object) -> JsonValue:
        """A value as a model would send it, which `decode` reads back unless a validator converts it."""
        data = self._adapter.dump_python(
            value, mode="json", by_alias=True, round_trip=True, warnings=False, context=AS_RAW
        )
        return cast(JsonValue, self.respelt(data))

    def respelt(self, raw: object) -> object:
        """A raw answer with its keys and labels as the schema spells them, so that paths lead into it."""
        return self._decoder.read(raw)[0]

    def without_indices(self, raw: object, by_name: bool) -> Any:
        """A raw answer in a form that `decode` reads the same whatever the order of labels."""
        return raw

    def with_indices(self, stored: object, by_name: bool) -> Any:
        """The reverse of `without_indices`."""
        return stored

    def present(self, value: Any) -> Any:
        """A stored value as the caller gets it."""
        return value

    def as_data(self, value: object) -> Any:
        """A value in a form that can be serialised for a prompt."""
        return value

    def probabilities(self, by_key: Mapping[str, float]) -> dict[Any, float] | None:
        """The probability of each label, from those of their names."""
        return None

    def __str__(self) -> str:
        return type_name(self.annotation)


@contextmanager
def _during(validation: Validation) -> Iterator[None]:
    token = current_validation.set(validation)
    try:
        yield
    finally:
        current_validation.reset(token)


def _validator_of(cls: type) -> object:
    return getattr(cls, "__pydantic_validator__", None)


def _is_json(value: object, depth: int = 0) -> bool:
    if depth > MAX_NESTING:
        return False
    if type(value) is dict:
        return all(type(key) is str and _is_json(item, depth + 1) for key, item in value.items())
    if type(value) is list:
        return all(_is_json(item, depth + 1) for item in value)
    return value is None or type(value) in (str, int, float, bool, Number)


def explain(error: ValueError, root: str = "result") -> str:
    """Why a value was refused, with field paths, in a few words for a model or a person."""
    if not isinstance(error, ValidationError):
        return one_line(str(error) or type(error).__name__, 2000)
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:_MOST_PROBLEMS_TOLD]:
        path = ".".join(str(step) for step in (root, *problem["loc"]) if step != "")
        problems.append(f"{path}: {problem['msg']}")
    if error.error_count() > len(problems):
        problems.append(f"and {error.error_count() - len(problems)} more")
    return "; ".join(one_line(problem, 500) for problem in problems)
