"""How a `Scored` is validated, given its figures, and serialised."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import get_args

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, JsonValue
from pydantic_core import CoreSchema, SchemaSerializer, core_schema, to_jsonable_python

from endturn.errors import SetupError, TaskDefinitionError
from endturn.results.annotations import type_name
from endturn.results.classifier import Classifier, find_classifier
from endturn.results.context import CallContext, current_validation
from endturn.results.core_schemas import Node
from endturn.results.label_fields import SCORED_DATA_MARK, SCORED_MARK
from endturn.results.label_type import LabelType
from endturn.results.labels import name_as_text
from endturn.results.result_type import AS_RAW
from endturn.results.scored import Scored


class ScoredType(LabelType):
    """`Scored[L]` as the whole result. A model is asked just as for `L`."""

    scored_paths = ("result",)

    def __init__(self, annotation: object, scored: object, optional: bool) -> None:
        label, classifier = _label_of(scored)
        super().__init__(label, classifier._replace(optional=classifier.optional or optional))
        self.annotation = annotation
        self._bare_none = optional and not classifier.optional

    def decode(self, raw: object, by_name: bool = False, context: CallContext | None = None) -> object:
        label = super().decode(raw, by_name, context)
        if label is None and self._bare_none:
            return None
        return _with_figures(label, self, "result", context)

    def check(self, value: object, context: CallContext | None = None) -> object:
        if value is None and self._bare_none:
            return None
        if isinstance(value, Scored):
            super().check(value.value, context)
            return value
        return Scored.certain(super().check(value, context))

    def recheck(self, value: object, context: CallContext | None = None) -> object:
        if isinstance(value, Scored):
            super().recheck(value.value, context)
        elif value is not None or not self._bare_none:
            raise ValueError("Expected a Scored, not a bare label.")
        return value

    def coerce(self, given: object, context: CallContext | None = None) -> object:
        try:
            return self.check(given, context)
        except ValueError:
            return Scored.certain(super().decode(given, context=context))

    def to_raw(self, value: object) -> JsonValue:
        return super().to_raw(value.value if isinstance(value, Scored) else value)

    def as_data(self, value: object) -> object:
        return _as_data(value, self) if isinstance(value, Scored) else value

    def __str__(self) -> str:
        return type_name(self.annotation)


def _label_of(scored: object) -> tuple[object, Classifier]:
    arguments = get_args(scored)
    classifier = find_classifier(arguments[0]) if arguments else None
    if classifier is None:
        raise TaskDefinitionError(
            f"{type_name(scored)} scores no label. Write Scored[L], where L is a Literal, an Enum or bool."
        )
    return arguments[0], classifier


def _with_figures(label: object, labels: LabelType, path: str, context: CallContext | None) -> Scored[object]:
    by_name = (context.probabilities or {}).get(path) if context is not None else None
    given = labels.probabilities(by_name or {})
    if not given or not all(0 <= each <= 1 + 1e-6 for each in given.values()):
        raise _no_figures(path)
    probabilities = {each: min(float(given.get(each, 0)), 1.0) for each in labels.choices}
    if isinstance(label, list):
        confidence = min(p if each in label else 1 - p for each, p in probabilities.items())
    elif label in given:
        confidence = probabilities[label]
    else:
        raise _no_figures(path)
    return Scored(label, confidence, probabilities)


def _no_figures(path: str) -> SetupError:
    return SetupError(
        f"{path} is a Scored, but the model gave no probabilities for it. Set votes=5 or more to take them "
        "from repeated answers, or use a model that gives them, such as the embedded one."
    )


def _as_data(scored: Scored[object], labels: LabelType) -> dict[str, object]:
    return {
        "value": LabelType.to_raw(labels, scored.value),
        "confidence": scored.confidence,
        "probabilities": {labels.key_of(label): p for label, p in scored.probabilities.items()},
    }


def scored_schema(source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    """The core schema of `Scored[L]`: a model sends the bare label, and anyone else gets the figures too."""
    annotation, classifier = _label_of(source)
    labels = LabelType(annotation, classifier, in_record=True)
    shares = core_schema.dict_schema(core_schema.str_schema(), core_schema.float_schema())
    data_schema = core_schema.typed_dict_schema(
        {
            "value": core_schema.typed_dict_field(handler.generate_schema(annotation)),
            "confidence": core_schema.typed_dict_field(core_schema.float_schema(ge=0, le=1)),
            "probabilities": core_schema.typed_dict_field(shares),
        },
        metadata={SCORED_DATA_MARK: True},
    )
    # No closures: cloudpickle copies them with a user's class, and cannot copy the context variable.
    serialise = partial(_serialise, labels)
    return core_schema.with_info_plain_validator_function(
        partial(_validate, labels),
        json_schema_input_schema=data_schema,
        serialization=core_schema.plain_serializer_function_ser_schema(serialise, info_arg=True),
        metadata={SCORED_MARK: annotation, "pydantic_js_functions": [_json_schema]},
    )


def _validate(labels: LabelType, given: object, info: core_schema.ValidationInfo) -> Scored[object]:
    if isinstance(given, Scored):
        labels.recheck(given.value)
        return given
    validation = current_validation.get()
    if validation is None or (validation.is_given and isinstance(given, dict)):
        return _from_data(given, labels)
    if validation.is_given:
        return Scored.certain(labels.coerce(given))
    paths = validation.scored_paths.get(info.field_name)
    if not paths:  # a validator has put a label where the model gave none
        raise _no_figures(info.field_name or "result")
    path = paths.pop(0)
    label = labels.decode(given, by_name=True, context=validation.context)
    return _with_figures(label, labels, path, validation.context)


def _serialise(labels: LabelType, scored: object, info: core_schema.SerializationInfo) -> object:
    if not isinstance(scored, Scored):
        raise TypeError(f"expected a Scored, not a {type(scored).__name__}")
    if info.context is AS_RAW:
        return labels.to_raw(scored.value)
    data = _as_data(scored, labels)
    return data if info.mode_is_json() else {**data, "value": scored.value}


def _json_schema(schema: Node, generate: GetJsonSchemaHandler) -> object:
    return generate(schema["json_schema_input_schema"])  # in serialisation mode too


def _from_data(given: object, labels: LabelType) -> Scored[object]:
    """The reverse of `_as_data`."""
    match given:
        case {
            "value": value,
            "confidence": int() | float() as confidence,
            "probabilities": Mapping() as shares,
        }:
            figures = [confidence, *shares.values()]
            if all(isinstance(each, int | float) and 0 <= each <= 1 for each in figures):
                return Scored(labels.coerce(value), float(confidence), labels.probabilities(shares) or {})
    raise ValueError("Input should be a Scored. For a label that is known, write Scored.certain(label)")


def _untyped_data(scored: Scored[object]) -> dict[str, object]:
    shares = {_untyped_key(label): p for label, p in scored.probabilities.items()}
    return {"value": scored.value, "confidence": scored.confidence, "probabilities": shares}


def _untyped_key(label: object) -> str:
    return name_as_text(to_jsonable_python(label, fallback=str))


UNTYPED_SERIALISER = SchemaSerializer(
    core_schema.any_schema(serialization=core_schema.plain_serializer_function_ser_schema(_untyped_data))
)
