"""Chooses labels by weighing their words as the model's next words."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from endturn.json_schemas import Label, Schema, as_json, as_text
from endturn.local.inference.decoder import Context, Decoder
from endturn.local.prompting.dialogue import answering_turns, system_turn
from endturn.local.prompting.request import Request
from endturn.local.tokenizer import Chat, Turn

_HEADING = "Text: "
_NOTHING = "none of these"
# The prompt lists the labels, and shows each as an example, once and then again, while it stays this short.
_TOKENS_FOR_LIST = 4000
_TOKENS_FOR_EXAMPLES = 2500
_TOKENS_FOR_SECOND_EXAMPLES = 800
_TOKENS_AROUND_EXAMPLE = 20


def choose_one(
    request: Request, tool: str, labels: Sequence[Label], decoder: Decoder
) -> tuple[Label, dict[str, float]]:
    """The label, and every label's probability."""
    words = _words(labels)
    context = _read_prompt(request, tool, labels, words, decoder, separator=None)
    # Greedy decoding would give a refused label again, whatever the reason it was shown.
    refused = {
        as_json(value)
        for call in request.recent_calls
        if call.tool == tool and not call.succeeded
        for value in call.arguments.values()
    }
    everything = list(range(len(labels)))
    candidates = [i for i in everything if as_json(labels[i].value) not in refused] or everything
    options = [[*_tokens(decoder.chat, words[i]), decoder.chat.end_of_turn] for i in candidates]
    weights = decoder.weigh(context, options)
    picked = decoder.pick(weights)
    decoder.spend(len(options[picked]) - 1)

    probabilities = dict.fromkeys((label.key for label in labels), 0.0)
    for index, weight in zip(candidates, weights, strict=True):
        probabilities[labels[index].key] += float(weight)
    return labels[candidates[picked]], probabilities


def choose_many(
    request: Request, tool: str, labels: Sequence[Label], array: Schema, decoder: Decoder
) -> Iterator[Label]:
    """Distinct labels, as many as the model wants and the array's bounds allow."""
    chat, words = decoder.chat, _words(labels)
    separator = "\n" if any("," in word for word in words) else ","
    context = _read_prompt(request, tool, labels, words, decoder, separator=separator)
    fewest, most = array.get("minItems", 0), min(array.get("maxItems", len(labels)), len(labels))
    go_on, stop = chat.encode(separator), [chat.end_of_turn]
    remaining = list(range(len(labels)))
    for count in range(1, most + 1):
        options = [[*_tokens(chat, words[i]), *go_on] for i in remaining]
        options += [[*_tokens(chat, words[i]), *stop] for i in remaining]
        if count == 1 and not fewest:
            options.append([*_tokens(chat, _NOTHING), *stop])
        picked = decoder.pick(decoder.weigh(context, options))
        decoder.spend(len(options[picked]))
        is_last, position = divmod(picked, len(remaining))
        if is_last == 2:
            return
        yield labels[remaining.pop(position)]
        if is_last and count >= fewest:
            return
        context = Context(context.tokens + options[position], context.topic)


def _words(labels: Sequence[Label]) -> list[str]:
    """How the model sees each label: as ordinary words, if those still tell the labels apart."""
    for spell in (_as_words, lambda value: " ".join(as_text(value).split())):
        words = [spell(label.value) for label in labels]
        if all(words) and len(set(words)) == len(words):
            return words
    return [as_json(label.value) for label in labels]


def _as_words(value: object) -> str:
    if value is None:
        return _NOTHING
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = as_text(value)
    if re.fullmatch(r"\w+", text):  # an identifier
        text = text.replace("_", " ").lower()
    return " ".join(text.split())


@lru_cache(maxsize=8192)
def _tokens(chat: Chat, words: str) -> tuple[int, ...]:
    return tuple(chat.encode(f" {words}"))


def _read_prompt(
    request: Request,
    tool: str,
    labels: Sequence[Label],
    words: Sequence[str],
    decoder: Decoder,
    *,
    separator: str | None,
) -> Context:
    """`separator` goes between labels, where several may be chosen."""
    are_categories = any(isinstance(label.value, str) and not label.value.isdecimal() for label in labels)
    lead = "Categories:" if separator else "Category:" if are_categories else "Answer:"
    spelling = {as_json(label.value): word for label, word in zip(labels, words, strict=True)}

    def show(value: object) -> str:
        values = value if separator and isinstance(value, list) else [value]
        chosen = f"{separator} ".join(spelling.get(as_json(item), as_text(item)) for item in values)
        return f"{lead} {chosen or _NOTHING}"

    lines = [
        f"{word}: {label.description}" if label.description else word
        for label, word in zip(labels, words, strict=True)
    ]
    size = sum(len(_tokens(decoder.chat, line)) + 2 for line in lines)
    options = "Options:\n" + "\n".join(f"- {line}" for line in lines) if size <= _TOKENS_FOR_LIST else ""
    rule = (
        "Reply with every option that applies." if separator else "Reply with the one option that fits best."
    )
    turns = [system_turn(request, options, rule)]

    if are_categories:
        example_size = 2 * size + _TOKENS_AROUND_EXAMPLE * len(labels)
        rounds = (example_size <= _TOKENS_FOR_EXAMPLES) + (example_size <= _TOKENS_FOR_SECOND_EXAMPLES)
        for text, value in _examples(labels, words, rounds, many=bool(separator)):
            turns += [Turn("user", _HEADING + text), Turn("assistant", show(value))]
    turns += answering_turns(request, tool, _HEADING, show)
    if not are_categories and request.instructions:
        # With no examples to imitate, the model needs the question next to its answer.
        choices = f"Answer {' or '.join(words)}." if len(words) <= 12 else ""
        turns[-1] = Turn("user", f"{turns[-1].text}\n\n{request.instructions} {choices}".strip())
    return decoder.read(turns, lead)


def _examples(
    labels: Sequence[Label], words: Sequence[str], rounds: int, *, many: bool
) -> Iterator[tuple[str, object]]:
    """Texts made from the labels themselves, with their answers. They teach the form, and each label."""
    # Shuffled, or the model learns to continue the list instead of reading the text.
    shuffler = random.Random(0)
    indices = range(len(labels))
    if rounds == 2:
        for i in shuffler.sample(indices, len(labels)):
            yield labels[i].description or words[i], labels[i].value
    if rounds and many:
        yield "Hello.", []
    for i in shuffler.sample(indices, len(labels)) if rounds else ():
        label = labels[i]
        topic = "something else" if label.value is None else words[i]
        other = labels[i - 1]
        if many and rounds == 2 and i % 2:
            yield f"This is about {topic}. It is also about {words[i - 1]}.", [label.value, other.value]
        else:
            yield f"This is about {topic}.", label.value
