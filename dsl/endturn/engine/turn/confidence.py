"""Where the probabilities of labels come from: a model's own scores, logprobs, or the shares of votes."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import cast

from pydantic_ai.messages import ModelResponse
from pydantic_ai.settings import ModelSettings

from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.label_logprobs import RESULT_KEY, Span, TokenText
from endturn.errors import SetupError
from endturn.models.logprobs import tokens_of
from endturn.models.output_mode import refusal_reason
from endturn.results.json_text import dump_json, parse_json
from endturn.results.label_type import LabelType
from endturn.results.result_type import ResultType
from endturn.tasks.outcome import Probabilities

# Some hosted services refuse more than five. A small model spreads its probability wider.
_ALTERNATIVES_HOSTED, _ALTERNATIVES_SELF_HOSTED = 5, 20


def with_logprobs(config: TurnConfig) -> ModelSettings | None:
    """The turn's settings, asking for logprobs if a `Scored` needs them. The user's own choices stand."""
    if not config.needs.wants_logprobs:
        return config.model_settings
    wanted: dict[str, object] = {"openai_logprobs": True, "openai_top_logprobs": _ALTERNATIVES_SELF_HOSTED}
    if config.profile.kind == "hosted":
        wanted["openai_top_logprobs"] = _ALTERNATIVES_HOSTED
        if config.profile.thinks_by_default:  # OpenAI gives none while it reasons
            wanted["thinking"] = False
    chosen = config.all_model_settings
    added = {name: value for name, value in wanted.items() if name not in chosen}
    return cast(ModelSettings, {**(config.model_settings or {}), **added})


def require_logprobs_accepted(config: TurnConfig, error: BaseException | None) -> None:
    """Raise `SetupError` if a request failed because its server refuses to give logprobs."""
    if config.needs.wants_logprobs and "logprobs" in refusal_reason(error).lower():
        raise SetupError(
            f"{config.model.model_name} refuses to give logprobs, which a Scored result needs. "
            "Use votes=5 to get probabilities by asking several times."
        ) from error


def probabilities_in(
    response: ModelResponse, config: TurnConfig, result: ResultType, data: object, votes: int
) -> Probabilities | None:
    """The figures that a reply gives for its labels. One vote among several is certain of its own.

    Raises `ValueError` if it has logprobs, but would have to be written differently for them to be read.
    """
    if votes > 1:
        return shares_of(result, [data])
    if config.needs.wants_logprobs:
        return _from_logprobs(response, result, data, config.output_tools.by_name) or None
    details = response.provider_details or {}
    given = details.get("probabilities")
    if not isinstance(given, Mapping):
        return None
    figures = {path: each for path, each in given.items() if isinstance(each, Mapping)}
    if config.profile.kind == "decision":
        figures |= _from_decisions(figures, details.get("confidence") or {}, config, result, data)
    return figures or None


def _from_decisions(
    given: Probabilities, sureness: Mapping[str, float], config: TurnConfig, result: ResultType, data: object
) -> Iterator[tuple[str, Mapping[str, float]]]:
    """The figures that a decision model reports in a form of its own: for yes or no, and for `None`."""
    for path, label_type in result.label_fields.items():
        if path in given and label_type.is_optional and not label_type.labels.many:
            # Its name for `None` is whichever option is no label.
            names = set(map(_key, label_type.labels.names))
            yield path, {key if key in names else "null": each for key, each in given[path].items()}
        elif path in sureness and path not in given:
            # It reports how far the probability of yes is from the threshold, as a share of that side.
            threshold = cast(float, config.all_model_settings.get("decision_boolean_threshold", 0.5))
            is_yes = _choices_at(path, result.respelt(data), label_type) == {"true"}
            yes = threshold + sureness[path] * (is_yes - threshold)
            yield path, {"true": yes, "false": 1 - yes}


def _from_logprobs(response: ModelResponse, result: ResultType, data: object, by_name: bool) -> Probabilities:
    if not (tokens := tokens_of(response)):
        return {}
    text = TokenText(tokens)
    figures: Probabilities = {}
    for span in text.results():
        with suppress(ValueError):
            if result.without_indices(parse_json(text[span].decode()), by_name) == data:
                figures = dict(_scored_fields(text, span, result, by_name))
                break
    is_unwrapped = not (response.tool_calls or RESULT_KEY.search(response.text or ""))
    if len(figures) < len(result.scored_paths) and (is_unwrapped or result.respelt(data) != data):
        raise ValueError("Send the answer as JSON, with its keys exactly as the schema has them.")
    return figures


def _scored_fields(
    text: TokenText, whole: Span, result: ResultType, by_name: bool
) -> Iterator[tuple[str, Mapping[str, float]]]:
    for path in result.scored_paths:
        label_type = result.label_fields[path]
        span = text.field(whole, path.removeprefix("result"))
        # The logprobs of one list do not tell how likely each label was to be in it.
        if span is None or label_type.labels.many:
            continue
        written = parse_json(text[span].decode())
        # Every label gets the spellings that the chosen one may have, or it alone would seem likely.
        names_only = by_name and isinstance(written, str)
        spellings = {
            _key(name): _as_json([*label_type.spellings(name), label_type.with_indices(name, names_only)])
            for name in (*label_type.labels.names, *[None] * label_type.is_optional)
        }
        spellings[_key(label_type.without_indices(written, by_name))].add(text[span])
        yield path, text.probabilities(span, spellings)


def _as_json(values: Sequence[object]) -> set[bytes]:
    return {
        json.dumps(value, ensure_ascii=escaped).encode(errors="replace")
        for value in values
        for escaped in (False, True)
    }


def shares_of(result: ResultType, answers: Sequence[object], out_of: int = 1) -> Probabilities:
    """For each label of a result, the share of `out_of` votes whose answers made each choice."""
    answers = [result.respelt(answer) for answer in answers]
    shares = {}
    for path, label_type in result.label_fields.items():
        counts = Counter[str]()
        for answer in answers:
            counts.update(_choices_at(path, answer, label_type))
        shares[path] = {key: counts[key] / out_of for key in map(label_type.key_of, label_type.choices)}
    return shares


def _choices_at(path: str, answer: object, label_type: LabelType) -> set[str]:
    """The keys of the labels that an answer holds at a path."""
    for value in _values_at(path, {"result": answer}):
        with suppress(ValueError):
            names = label_type.without_indices(value, True)
            listed = names if isinstance(names, list) else [names]
            return set(map(_key, listed))
    return set()


def _key(name: object) -> str:
    return name if isinstance(name, str) else dump_json(name)


def _values_at(path: str, record: object) -> Iterator[object]:
    """It goes by the record's keys, since a key may hold a dot."""
    if isinstance(record, Mapping):
        for key, value in record.items():
            if path == key:
                yield value
            elif path.startswith(f"{key}."):
                yield from _values_at(path.removeprefix(f"{key}."), value)
