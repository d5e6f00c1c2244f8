"""The prompts after which the model's next words are a label."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic import JsonValue

from endturn.demonstrations import YES_OR_NO
from endturn.json_schemas import as_text
from endturn.label_turns import NOTHING, are_categories, turns_for_many, turns_for_one
from endturn.local.prompting.dialogue import HEADING, answering_turns, asking, ending_with, system_turn
from endturn.local.prompting.question import Question
from endturn.local.prompting.request import Request
from endturn.local.tokenizer import Chat, Turn

_RULE_FOR_ONE = "Reply with the one option that fits best."
_RULE_FOR_MANY = "Reply with every option that applies."
# The prompt lists the labels, and shows each as an example, once and then again, while it stays this short.
_TOKENS_FOR_LIST = 4000
_TOKENS_FOR_EXAMPLES = 2500
_TOKENS_FOR_SECOND_EXAMPLES = 800
_TOKENS_AROUND_EXAMPLE = 20
_MOST_NAMED_IN_A_SENTENCE = 12


class LabelPrompt(NamedTuple):
    """The turns that every row shares, the row's own, and the first words of the reply."""

    fixed: list[Turn]
    varying: list[Turn]
    reply_start: str


def own_prompt(request: Request, question: Question, chat: Chat) -> LabelPrompt:
    """A prompt for this question alone, which teaches each label by a made-up turn."""
    size = sum(len(tokens_of(chat, meaning)) + 2 for meaning in question.meanings)
    options = _listed(question.meanings) if size <= _TOKENS_FOR_LIST else ""
    fixed = [system_turn(request.instructions, question.field, options, _rule(question))]
    if not are_categories(question.labels):
        # With no examples to imitate, the model needs the question next to its answer.
        asked = question.field or request.instructions
        history = _history(request, question, asked and f"{asked} {_choices(question)}")
        return LabelPrompt(fixed, history, _lead(question))

    example_size = 2 * size + _TOKENS_AROUND_EXAMPLE * len(question.labels)
    if example_size <= _TOKENS_FOR_SECOND_EXAMPLES:
        fixed += _as_turns(_names_as_texts(question), question)
    if example_size <= _TOKENS_FOR_EXAMPLES and question.array:
        fixed += _as_turns(turns_for_many(question.labels, question.array), question)
    elif example_size <= _TOKENS_FOR_EXAMPLES:
        fixed += _as_turns(turns_for_one(question.labels), question)
    return LabelPrompt(fixed, _history(request, question), _lead(question))


def shared_prompt(request: Request, question: Question) -> LabelPrompt:
    """A prompt that puts the question after the text, so that several can share one reading of it."""
    if question.field:
        standing, subject = request.instructions, question.field
    else:  # the whole result, which the instructions ask for
        standing, subject = "", request.instructions
    fixed = [system_turn(standing, "Answer each question about its text.")]
    for text, asked, answer in YES_OR_NO:
        fixed += [
            Turn("user", f"{HEADING}{text}\n\n{asked}\nYes or no?"),
            Turn("assistant", "Answer: yes" if answer else "Answer: no"),
        ]
    if question.is_yes_or_no:
        choices = "Yes or no?"
    elif are_categories(question.labels) or question.meanings != question.words:
        choices = f"{_listed(question.meanings)}\n{_rule(question)}"
    else:
        choices = _choices(question)
    return LabelPrompt(fixed, _history(request, question, f"{subject}\n{choices}".strip()), _lead(question))


def shortlist_prompt(request: Request, question: Question, shortlist: Sequence[int]) -> LabelPrompt:
    """A prompt that offers only some of many labels."""

    def offer(indices: Iterable[int]) -> str:
        return "Options: " + ", ".join(question.meanings[index] for index in indices)

    fixed = [system_turn(request.instructions, question.field, _RULE_FOR_ONE)]
    shuffler = random.Random(0)
    for position in shuffler.sample(range(len(shortlist)), len(shortlist)):
        offered = shuffler.sample(range(len(question.labels)), len(shortlist))
        right = offered[position]
        text = f"This is about {question.words[right]}.\n{offer(offered)}"
        fixed += _as_turns([(text, question.labels[right].value)], question)
    history = ending_with(_history(request, question), offer(shortlist), separator="\n")
    return LabelPrompt(fixed, history, _lead(question))


def separator_of(question: Question) -> str:
    """What goes between labels, where several may be chosen."""
    return "\n" if any("," in words for words in question.words) else ","


@lru_cache(maxsize=8192)
def tokens_of(chat: Chat, words: str) -> tuple[int, ...]:
    """The tokens of words that follow others."""
    return tuple(chat.encode(f" {words}"))


def _history(request: Request, question: Question, asked: str = "") -> list[Turn]:
    """The conversation, with `asked` after each of the user's turns."""
    turns = answering_turns(request, question.slot, HEADING, lambda answer: _shown(answer, question))
    return asking(turns, asked)


def _names_as_texts(question: Question) -> list[tuple[str, JsonValue]]:
    pairs = [
        (label.description or words, label.value)
        for label, words in zip(question.labels, question.words, strict=True)
    ]
    # In another order than the turns that follow, or the model learns the order.
    return random.Random(1).sample(pairs, len(pairs))


def _as_turns(examples: Iterable[tuple[str, JsonValue]], question: Question) -> list[Turn]:
    return [
        turn
        for text, answer in examples
        for turn in (Turn("user", HEADING + text), Turn("assistant", _shown(answer, question)))
    ]


def _shown(answer: JsonValue, question: Question) -> str:
    chosen = [question.words[index] for index in question.indices_of(answer)]
    words = f"{separator_of(question)} ".join(chosen)
    if not words:
        words = NOTHING if answer in (None, []) else as_text(answer)
    return f"{_lead(question)} {words}"


def _lead(question: Question) -> str:
    if question.array:
        return "Categories:"
    return "Category:" if are_categories(question.labels) else "Answer:"


def _rule(question: Question) -> str:
    return _RULE_FOR_MANY if question.array else _RULE_FOR_ONE


def _listed(meanings: Iterable[str]) -> str:
    return "Options:\n" + "\n".join(f"- {meaning}" for meaning in meanings)


def _choices(question: Question) -> str:
    if len(question.words) > _MOST_NAMED_IN_A_SENTENCE:
        return ""
    return f"Answer {' or '.join(question.words)}."
