"""Chooses the label fields of a record, each as if it were the whole result."""

from __future__ import annotations

from collections.abc import Sequence

from endturn.label_turns import are_categories
from endturn.local.inference.decoder import Decoder
from endturn.local.prompting.labels import Choice, Chooser
from endturn.local.prompting.question import Question
from endturn.local.prompting.request import Call, Request

# A field with a prompt of its own reads the text again, and takes room in the cache of prompts.
_MOST_OWN_PROMPTS = 4
_LONGEST_TEXT_READ_AGAIN = 1500  # characters


def choose_fields(
    request: Request, questions: Sequence[Question], decoder: Decoder, *, is_whole_answer: bool
) -> list[Choice]:
    """A choice for each question. `is_whole_answer` says that the record has no other fields."""
    own = _with_own_prompts(request, questions)
    refused = request.refused_calls(questions[0].slot.tool) if questions else []
    choosers = [
        Chooser(request, question, decoder, shares_prompt=question not in own) for question in questions
    ]
    choices = [
        chooser.choose(_blamed(question, refused))
        for chooser, question in zip(choosers, questions, strict=True)
    ]
    if is_whole_answer and any(_repeats(call, questions, choices) for call in refused):
        # The reason named no field, and the same answer would be refused again: change the least sure.
        least_sure = min(range(len(choices)), key=lambda index: max(choices[index].probabilities.values()))
        choices[least_sure] = choosers[least_sure].choose(refused_labels(questions[least_sure], refused))
    return choices


def refused_labels(question: Question, calls: Sequence[Call]) -> set[int]:
    """The labels that these calls gave. Greedy decoding would give one again, whatever the reason shown."""
    return {index for call in calls for index in question.indices_of(question.slot.value_in(call))}


def _with_own_prompts(request: Request, questions: Sequence[Question]) -> list[Question]:
    if len(questions) > 1 and len(request.prompt.subject) > _LONGEST_TEXT_READ_AGAIN:
        return []
    named = [
        question for question in questions if are_categories(question.labels) and len(question.labels) > 1
    ]
    return named[:_MOST_OWN_PROMPTS]


def _blamed(question: Question, refused: Sequence[Call]) -> set[int]:
    """The labels of refused calls whose reason names this field, as a validation error does."""
    path = ".".join(question.slot.path)
    return refused_labels(question, [call for call in refused if f"{path}:" in call.result])


def _repeats(call: Call, questions: Sequence[Question], choices: Sequence[Choice]) -> bool:
    pairs = zip(questions, choices, strict=True)
    return all(question.slot.value_in(call) == choice.value for question, choice in pairs)
