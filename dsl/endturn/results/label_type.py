"""Labels as a result type: answered by index where that is safe, and by name elsewhere."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, JsonValue, TypeAdapter
from pydantic_core import to_jsonable_python

from endturn.json_schemas import Schema
from endturn.results.classifier import Classifier
from endturn.results.context import CallContext
from endturn.results.findings import Findings
from endturn.results.json_text import dump_json, parse_if_quoted
from endturn.results.label_schemas import LabelSchemas
from endturn.results.labels import Labels, Name, name_as_text
from endturn.results.result_type import ResultType
from endturn.results.spelling import Spellings, fold_key
from endturn.results.unwrapping import unwrap
from endturn.text import one_line

T = TypeVar("T")

_INDEX = re.compile(r"([0-9]{1,9})(?:\.0+)?")
_DIGITS = re.compile(r"[0-9]{1,9}")
_AS_NUMBERS = {"no": 0, "false": 0, "yes": 1, "true": 1}

YES_AND_NO = {True: "yes", False: "no"}
"""The words that are read as the labels of a `bool`."""


class LabelType(ResultType):
    """One label, or a list of them. A raw answer holds their names or their indices."""

    labels: Labels

    def __init__(self, annotation: Any, classifier: Classifier, in_record: bool = False) -> None:
        # Not `super().__init__`: labels may be any objects, of which pydantic can make no schema.
        self.annotation = annotation
        self.labels = labels = _named_by_value(classifier.labels) if in_record else classifier.labels
        self.is_optional = classifier.optional
        self._always_by_name = in_record or labels.indices_would_mislead()
        self._spellings = Spellings(_spellings(labels))
        self._index_of_key = {name_as_text(name): index for index, name in enumerate(labels.names)}
        self._index_of_id = {id(label): index for index, label in enumerate(labels.labels)}
        self._constraints: TypeAdapter[object] | None = None
        if classifier.annotated:
            self._constraints = self._adapter = TypeAdapter(annotation, config=ConfigDict(strict=True))

    @cached_property
    def label_fields(self) -> Mapping[str, LabelType]:
        return {"result": self}

    @property
    def is_bool(self) -> bool:
        """Whether the answer is just `True` or `False`."""
        return _are_bools(self.labels) and not (self.is_optional or self.labels.many)

    @property
    def choices(self) -> tuple[object, ...]:
        """What a single choice can be: the labels, and `None` where that is an answer."""
        if self.is_optional and not self.labels.many:
            return (*self.labels.labels, None)
        return self.labels.labels

    @cached_property
    def _schemas(self) -> LabelSchemas:
        declared = self._constraints.json_schema() if self._constraints else {}
        return LabelSchemas(self.labels, self.is_optional, declared)

    def raw_type(self) -> Any:
        raw: Any = int
        if self._always_by_name:
            is_bool = set(map(repr, self.labels.names)) == {"True", "False"}
            raw = bool if is_bool else Literal[self.labels.names]
        if self.labels.many:
            raw = list[raw]
        return raw | None if self.is_optional else raw

    def describe(self) -> str:
        return self._schemas.legend(self._always_by_name)

    def schema(self, by_name: bool = False) -> Schema:
        if by_name:
            return self._schemas.for_scoring()
        return self._schemas.by_name() if self._always_by_name else self._schemas.by_index()

    def named_schema(self) -> Schema:
        return self._schemas.by_name()

    def unwrap(self, sent: object) -> object:
        names = ["labels" if self.labels.many else "label"]
        if isinstance(first := self.labels.labels[0], Enum):
            names.append(fold_key(type(first).__name__))
        return unwrap(sent, self._findings, names)

    def partial_data(self, raw: JsonValue) -> JsonValue:
        if not self.labels.many:
            return self._name_so_far(raw)
        if not isinstance(raw, list):
            return None if raw is None else []
        names = map(self._name_so_far, self._without_repeats(raw))
        return [name for name in names if name is not None]

    def _name_so_far(self, answer: JsonValue) -> JsonValue:
        """`None` until it names a label."""
        index = self._meaning(answer)
        return None if index is None else self.labels.names[index]

    def _findings(self, raw: object) -> Findings:
        findings = Findings()
        if isinstance(raw, dict):
            findings.misfit(raw, ())
        return findings

    def decode(self, raw: object, by_name: bool = False, context: CallContext | None = None) -> object:
        if self._means_none(raw):
            return None
        value = self.labels.validate(self._indices(raw, by_name))
        return self._constraints.validate_python(value, context=context) if self._constraints else value

    def _means_none(self, raw: object) -> bool:
        return self.is_optional and (raw is None or (raw == "null" and not self._spellings.meanings(raw)))

    def _indices(self, raw: object, by_name: bool) -> object:
        if not self.labels.many:
            return self._index(raw, by_name)
        raw = parse_if_quoted(raw, list)
        if not isinstance(raw, list):
            raise ValueError(f"Expected a list of labels, got {one_line(repr(raw), 100)}.")
        return [self._index(item, by_name) for item in self._without_repeats(raw)]

    def _without_repeats(self, answers: list[T]) -> list[T]:
        """A selection with each name once. Numbers stay, as [1, 0, 1] may be a flag for each label."""
        by_index: dict[int, T] = {}
        for answer in answers:
            meanings = self._spellings.meanings(answer) if isinstance(answer, str) else []
            if len(meanings) != 1 or not self.labels.is_selection:
                return answers
            by_index.setdefault(meanings[0], answer)
        return list(by_index.values())

    def _meaning(self, answer: object) -> int | None:
        """The index of the one label that a name or an index can mean."""
        meanings = self._spellings.meanings(answer)
        if len(meanings) == 1:
            return meanings[0]
        index = None if self._always_by_name else _as_index(answer)
        return index if index is not None and index < len(self.labels.labels) else None

    def _index(self, answer: object, by_name: bool) -> object:
        index = self._meaning(answer)
        if index is not None and not (by_name and self._may_mean_another(answer, index)):
            return index
        if not by_name and not self._always_by_name:
            return answer  # `Labels.validate` says what is wrong with it
        legend = one_line(self._schemas.legend(by_name=True), 500)
        raise ValueError(f"{one_line(repr(answer), 100)} is no label. {legend}")

    def _may_mean_another(self, answer: object, index: int) -> bool:
        """Whether an index may be short for another label's name, as 2 is for "2 stars" and 0 for "no"."""
        if self._spellings.meanings(answer):
            return False
        return any(at != index and index in _numbers_in(name) for at, name in enumerate(self.labels.names))

    def spellings(self, name: Name) -> set[Name]:
        """The usual ways to write the label of this name that are read as it. Its index is not one."""
        index = self._index_of_key.get(name_as_text(name))
        forms = {name}
        for spelling in self._spellings_by_index.get(index, ()):
            text = name_as_text(spelling)
            cases = (spelling, text, text.lower(), text.capitalize(), text.upper())
            forms.update(each for each in cases if self._spellings.meanings(each) == [index])
        return forms

    @cached_property
    def _spellings_by_index(self) -> Mapping[int | None, list[Name]]:
        by_index: dict[int | None, list[Name]] = {}
        for spelling, index in _spellings(self.labels):
            by_index.setdefault(index, []).append(spelling)
        return by_index

    def coerce(self, given: object, context: CallContext | None = None) -> object:
        try:
            return self.decode(given, context=context)
        except ValueError as error:
            try:
                return self.check(given, context)
            except ValueError:
                raise error from None

    def check(self, value: object, context: CallContext | None = None) -> object:
        chosen = self._chosen(value)
        return super().check(chosen, context) if self._constraints else chosen

    def recheck(self, value: object, context: CallContext | None = None) -> object:
        chosen = self._chosen(value)
        return super().recheck(chosen, context) if self._constraints else chosen

    def _chosen(self, value: object) -> object:
        """The very labels that a value equals, or `ValueError`."""
        if value is None and self.is_optional:
            return None
        if self.labels.many and not isinstance(value, list):
            raise ValueError(f"Expected a list of labels, got {one_line(repr(value), 100)}.")
        return self.labels.validate(self._each(value, self._position))

    def _position(self, value: object) -> int:
        index = self._index_of_id.get(id(value), 0)
        if self.labels.labels[index] is value:  # ids do not survive cloudpickle
            return index
        # A `Quote`, or the string that a numpy array gives, stands for its text.
        plain = str.__str__(value) if isinstance(value, str) and not isinstance(value, Enum) else value
        for index, label in enumerate(self.labels.labels):
            if label is value or (type(label) in (type(value), type(plain)) and (label == plain) is True):
                return index
        raise ValueError(f"{one_line(repr(value), 100)} is not one of {one_line(str(self), 300)}.")

    def _each(self, chosen: Any, convert: Callable[[Any], JsonValue]) -> JsonValue:
        if chosen is None and self.is_optional:
            return None
        return [convert(each) for each in chosen] if self.labels.many else convert(chosen)

    def without_indices(self, raw: object, by_name: bool) -> JsonValue:
        if self._means_none(raw):
            return None
        indices = self._indices(raw, by_name)
        self.labels.validate(indices)
        return self._each(indices, self.labels.names.__getitem__)

    def with_indices(self, stored: object, by_name: bool) -> object:
        if by_name or self._always_by_name:
            return stored
        return self._each(stored, lambda name: self._index_of_key.get(name_as_text(name)))

    def to_raw(self, value: object) -> JsonValue:
        return self._each(value, lambda label: self.labels.names[self._position(label)])

    def respelt(self, raw: object) -> object:
        return raw

    def as_data(self, value: object) -> object:
        return self.to_raw(value)

    def key_of(self, label: object) -> str:
        """One label's name as text, as the keys of `Probabilities` have it."""
        if label is None and self.is_optional:
            return "null"
        return name_as_text(self.labels.names[self._position(label)])

    def probabilities(self, by_key: Mapping[str, float]) -> dict[Any, float] | None:
        found: dict[object, float] = {}
        for key, probability in by_key.items():
            exact = self._index_of_key.get(key)
            indices = self._spellings.meanings(key) if exact is None else [exact]
            if len(indices) == 1:
                label = self.labels.labels[indices[0]]
                choice = label if is_hashable(label) else key
                found[choice] = found.get(choice, 0) + probability
            elif key == "null" and self.is_optional:
                found[None] = probability
        return found or None

    def __str__(self) -> str:
        return repr(list(self.labels.labels))


def _named_by_value(labels: Labels) -> Labels:
    """The labels as a record's schema spells them."""
    renamed = copy.copy(labels)
    values = [to_jsonable_python(label, fallback=str) for label in labels.labels]
    renamed.names = tuple(
        value if isinstance(value, Name) else name for value, name in zip(values, labels.names, strict=True)
    )
    return renamed


def _spellings(labels: Labels) -> Iterator[tuple[Name, int]]:
    """What a model may call each label, the surest first."""
    for index, name in enumerate(labels.names):
        yield name, index
    for index, label in enumerate(labels.labels):
        if isinstance(label, Enum):
            yield label.name, index
            if isinstance(label, int | float) or isinstance(label.value, str):  # the legend shows it
                yield label.value, index
    if _are_bools(labels):
        for index, label in enumerate(labels.labels):
            yield YES_AND_NO[label], index


def _numbers_in(name: Name) -> set[int]:
    text = name_as_text(name).casefold()
    if text in _AS_NUMBERS:
        return {_AS_NUMBERS[text]}
    return set(map(int, _DIGITS.findall(text)))


def _are_bools(labels: Labels) -> bool:
    return len(labels.labels) == 2 and all(isinstance(label, bool) for label in labels.labels)


def _as_index(answer: object) -> int | None:
    """Gemini sends every number as a float, and some servers send every argument as a string."""
    if isinstance(answer, str | int | float) and (digits := _INDEX.fullmatch(dump_json(answer).strip('"'))):
        return int(digits[1])
    return None


def is_hashable(label: object) -> bool:
    try:
        hash(label)
    except TypeError:
        return False
    return True
