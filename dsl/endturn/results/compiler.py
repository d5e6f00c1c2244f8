"""From whatever a user gave as a result type to its compiled form."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from types import NoneType
from typing import Any, get_args, get_origin

from endturn.errors import TaskDefinitionError
from endturn.results.annotations import is_annotated, peel, refuse_vague, union_members
from endturn.results.classifier import find_classifier, is_label_collection
from endturn.results.iterator_type import IteratorType
from endturn.results.label_type import LabelType
from endturn.results.labels import Labels
from endturn.results.result_type import ResultType
from endturn.results.scored import Scored
from endturn.results.scored_type import ScoredType
from endturn.sync import ProcessLock

_MOST_KEPT = 512
_compiled: dict[object, ResultType] = {}
_lock = ProcessLock()


def compile_result(result_type: Any, namespace: Mapping[str, object] | None = None) -> ResultType:
    """Compile a type, or find it compiled. Bad labels raise `ValueError`."""
    key = _key(result_type)
    try:
        compiled = _compiled.get(key)
    except TypeError:  # unhashable labels or metadata
        return _compile(result_type, namespace or {})
    if compiled is not None and not compiled.is_stale():
        return compiled
    compiled = _compile(result_type, namespace or {})
    with _lock:
        if len(_compiled) >= _MOST_KEPT:
            del _compiled[next(iter(_compiled))]
        _compiled[key] = compiled
    return compiled


def _key(result_type: Any) -> object:
    if isinstance(result_type, Labels):
        labels = result_type
        shape = type(labels), labels.many, labels.allow_empty
        return shape, _key(labels.labels), labels.names, labels.descriptions
    if isinstance(result_type, list | tuple):
        return tuple(map(_label_key, result_type))
    # Unions and literals that differ only in order are equal, yet their schemas are not.
    return result_type if isinstance(result_type, type) else (result_type, repr(result_type))


def _label_key(label: object) -> object:
    if type(label) is str:
        return label
    if type(label) is list:
        return _key(label)
    return id(label), label  # labels come back by identity, so two equal objects are not the same label


def _compile(result_type: Any, namespace: Mapping[str, object]) -> ResultType:
    if isinstance(result_type, str):
        raise TaskDefinitionError(
            f"the result type is the string {result_type!r}. Give the type itself, or a list of labels."
        )
    if is_label_collection(result_type):
        classifier = find_classifier(result_type)
    else:
        refuse_vague(result_type)
        try:
            classifier = find_classifier(result_type)
        except ValueError as error:
            raise TaskDefinitionError(str(error)) from None
    if classifier:
        return LabelType(result_type, classifier)

    members = union_members(result_type)
    match [member for member in members if member is not None]:
        case [only] if (get_origin(only) or only) is Scored and not is_annotated(result_type):
            return ScoredType(result_type, only, optional=None in members)

    bare, _ = peel(result_type)
    origin = get_origin(bare) or bare
    if origin in (Iterator, AsyncIterator):
        return IteratorType(bare, next(iter(get_args(bare)), Any), namespace)
    return ResultType(NoneType if result_type is None else result_type, namespace)
