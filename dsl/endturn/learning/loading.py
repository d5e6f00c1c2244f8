"""`load`: giving a function a saved classifier, if that was made for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Literal

from endturn.errors import TaskDefinitionError
from endturn.learning import file
from endturn.learning.embedding import TextEmbedder
from endturn.learning.fields import LabelField
from endturn.learning.predictor import with_classifier
from endturn.learning.trained import Purpose
from endturn.text import one_line

if TYPE_CHECKING:
    from pydantic_ai import Embedder

    from endturn.functions.function import TaskFunction


def load(function: TaskFunction, path: file.FilePath, embedder: Literal["local"] | Embedder) -> TaskFunction:
    trained = file.read(path)
    text_embedder = TextEmbedder(embedder, dimensions=trained.embeddings.shape[1])
    differences = list(_differences(trained.purpose, Purpose.of(function, text_embedder.name)))
    if not function.definition.result_type.is_only_labels:
        differences.append(f"it gives only labels, not {function.definition.result_type}")
    if differences:
        raise TaskDefinitionError(
            f"{path} was not made for {function.definition.name}: {'; '.join(differences)}."
        )
    return with_classifier(function, trained, text_embedder, [row.data for row in trained.rows])


def _differences(saved: Purpose, wanted: Purpose) -> Iterator[str]:
    """Why a file does not fit a function. The order of labels does not matter."""
    old = {field.path: field for field in saved.fields}
    new = {field.path: field for field in wanted.fields}
    if old.keys() != new.keys():
        yield f"it gives the labels at {_listed(old)}, and the function's are at {_listed(new) or 'none'}"
    for path in old.keys() & new.keys():
        yield from _label_differences(old[path], new[path])
    if (was := _one_text(saved.instructions)) != (now := _one_text(wanted.instructions)):
        shared = len(list(takewhile(bool, map(eq, was, now))))
        start = max(0, shared - 30)
        yield f"its instructions said {one_line(was[start:], 120)!r}, not {one_line(now[start:], 120)!r}"
    if set(saved.parameters) != set(wanted.parameters):
        yield f"its parameters were ({', '.join(saved.parameters)}), not ({', '.join(wanted.parameters)})"
    if saved.embedder != wanted.embedder:
        yield f"its embedder was {saved.embedder}, not {wanted.embedder} (pass embedder=)"


def _label_differences(old: LabelField, new: LabelField) -> Iterator[str]:
    was = {old.shown(name): text for name, text in zip(old.names, old.descriptions, strict=True)}
    now = {new.shown(name): text for name, text in zip(new.names, new.descriptions, strict=True)}
    if added := [label for label in now if label not in was]:
        yield f"it lacks the labels {_listed(added)}"
    if removed := [label for label in was if label not in now]:
        yield f"it has the labels {_listed(removed)}, which the function lacks"
    if described := [label for label in now if was.get(label, now[label]) != now[label]]:
        yield f"it has other descriptions of the labels {_listed(described)}"
    if old.sizes != new.sizes and not (added or removed):
        yield f"it chooses another number of labels for {old.path}"


def _one_text(instructions: tuple[str, ...]) -> str:
    return " ".join(" ".join(instructions).split())


def _listed(names: Iterable[str]) -> str:
    return one_line(", ".join(names), 300)
