"""What the sentence encoder tells the embedded model: what kind of task it has, and what a text is near.

Nearness in meaning helps to choose labels that are topics. It misleads where they are judgements, such
as a tone or a priority, because the encoder cannot read instructions.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from endturn.embeddings.encoder import SentenceEncoder, Vectors
from endturn.local.inference.option_tree import Scores

_TOPICS = (
    "topic",
    "category",
    "subject",
    "intent",
    "department",
    "team",
    "product",
    "request",
    "type of document",
    "problem",
)
_JUDGEMENTS = (
    "sentiment",
    "tone",
    "priority",
    "quality",
    "decision",
    "style",
    "emotion",
    "good or bad",
    "yes or no",
    "true or false",
    "level",
    "grammar",
)
_FINDING = (
    "extract",
    "extract from the text",
    "find in the text",
    "mentioned in the text",
    "identify",
    "parse",
    "get the details",
    "list those named",
    "read",
)
_WRITING = (
    "write",
    "suggest",
    "invent",
    "generate",
    "recommend",
    "plan",
    "summarise",
    "translate",
    "give examples",
    "ideas",
    "create",
)
# The encoder was trained with cosines times this as logits.
_SCALE = 20
# The log-odds at which a task is as likely to be of either kind, and how fast that changes.
_EVEN_ODDS, _STEEPNESS = 0.3, 3
_LABELS_READ = 8
# The log-odds of finding under which a task is taken to be one of writing.
_CLEARLY_WRITING = -0.4

_CATCH_ALL = re.compile(r"others?|none( of (these|the above))?|unknown|misc(ellaneous)?|something else", re.I)
# A text whose cosine with every label is under this is about none of them, as far as the encoder can tell.
UNRELATED = 0.25


def is_catch_all(words: str) -> bool:
    """Whether a label stands for all that the others leave out, so that its name is no topic."""
    return _CATCH_ALL.fullmatch(words) is not None


@lru_cache(maxsize=256)
def topicality(encoder: SentenceEncoder, question: str, words: tuple[str, ...]) -> float:
    """From 0 to 1: whether the question and its labels are nearer to words for topics than for judgements."""
    listed = ", ".join([each for each in words if not is_catch_all(each)][:_LABELS_READ])
    log_odds = _log_odds(encoder, [f"{question} {listed}", listed], _TOPICS, _JUDGEMENTS)
    return 1 / (1 + math.exp(_STEEPNESS * (_EVEN_ODDS - log_odds)))


@lru_cache(maxsize=256)
def asks_for_writing(encoder: SentenceEncoder, instructions: str) -> bool:
    """Whether the instructions are nearer to words for making things up than for finding them in a text."""
    return _log_odds(encoder, [instructions], _FINDING, _WRITING) < _CLEARLY_WRITING


def similarities(
    encoder: SentenceEncoder, text: str, meanings: tuple[str, ...], examples: Sequence[tuple[str, int]]
) -> Scores:
    """The text's cosine with each label, whose meaning is joined by its examples (a text and an index)."""
    labels = _vectors(encoder, meanings).copy()
    for example, index in examples:
        labels[index] += _vector(encoder, example)
    cosines: Scores = (labels @ _vector(encoder, text) / np.linalg.norm(labels, axis=1)).astype(np.float64)
    catch_all = np.array([is_catch_all(meaning.partition(":")[0]) for meaning in meanings])
    if not catch_all.all():
        cosines[catch_all] = min(cosines[~catch_all].max(), UNRELATED)
    return cosines


def field_similarities(encoder: SentenceEncoder, text: str, fields: Mapping[str, str]) -> dict[str, float]:
    """The text's cosine with each field's name and description."""
    names = tuple(name.replace("_", " ") for name in fields)
    meanings = tuple(
        f"{name}: {description}" for name, description in zip(names, fields.values(), strict=True)
    )
    cosines = (_vectors(encoder, names) + _vectors(encoder, meanings)) @ _vector(encoder, text) / 2
    return dict(zip(fields, cosines.tolist(), strict=True))


def _log_odds(
    encoder: SentenceEncoder, texts: Sequence[str], kind: tuple[str, ...], other: tuple[str, ...]
) -> float:
    """How much nearer the texts are to one kind of words than to the other."""
    vectors = encoder.encode(texts)
    near, far = (
        np.log(np.exp(_SCALE * vectors @ _vectors(encoder, words).T).mean(axis=1)) for words in (kind, other)
    )
    return float((near - far).mean())


@lru_cache(maxsize=64)
def _vectors(encoder: SentenceEncoder, texts: tuple[str, ...]) -> Vectors:
    return encoder.encode(texts)


@lru_cache(maxsize=256)
def _vector(encoder: SentenceEncoder, text: str) -> Vectors:
    vector: Vectors = encoder.encode([text])[0]
    return vector
