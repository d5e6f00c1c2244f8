"""Where the probabilities of labels come from: a model's own scores, or the shares of votes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic_ai.messages import ModelResponse
from pydantic_ai.settings import ModelSettings

from endturn.results.json_text import dump_json
from endturn.results.label_type import LabelType
from endturn.results.result_type import ResultType
from endturn.tasks.outcome import Probabilities


def asking_for_logprobs(settings: ModelSettings | None) -> ModelSettings | None:
    return settings


def probabilities_in(
    response: ModelResponse, result: ResultType, data: object, votes: int
) -> Probabilities | None:
    """The figures that a reply gives for its labels. One vote among several is certain of its own."""
    if votes > 1:
        return shares_of(result, [data])
    given = (response.provider_details or {}).get("probabilities")
    if not isinstance(given, Mapping):
        return None
    return {path: figures for path, figures in given.items() if isinstance(figures, Mapping)} or None


def shares_of(result: ResultType, answers: Sequence[object]) -> Probabilities:
    """For each label of a result, the share of the answers that made each choice."""
    shares = {}
    for path, label_type in result.label_fields.items():
        counts = Counter[str]()
        for answer in answers:
            counts.update(_choices_at(path, answer, label_type))
        shares[path] = {key: counts[key] / len(answers) for key in map(label_type.key_of, label_type.choices)}
    return shares


def _choices_at(path: str, answer: object, label_type: LabelType) -> set[str]:
    for step in path.split(".")[1:]:
        if not (isinstance(answer, Mapping) and step in answer):
            return set()
        answer = answer[step]
    try:
        names = label_type.without_indices(answer, True)
    except ValueError:
        return set()
    return {
        name if isinstance(name, str) else dump_json(name)
        for name in (names if isinstance(names, list) else [names])
    }
