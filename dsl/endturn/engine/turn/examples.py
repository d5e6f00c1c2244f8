"""Examples as earlier turns: the user's own, or made-up ones for a small model that has none."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart

from endturn.engine.context import Work
from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.made_up_turns import MadeUpTurn, made_up_for
from endturn.engine.turn.messages import answer_messages, prompt_message, prompt_with_data
from endturn.engine.turn.output_tools import SUCCESS, OutputTools
from endturn.engine.turn.schemas import asks_yes_or_no
from endturn.models.errors import exceeds_context_window
from endturn.results.json_text import dump_json, parse_json
from endturn.results.label_type import YES_AND_NO
from endturn.tasks.learned import Example
from endturn.tasks.prompt import Prompt, element
from endturn.values.serialise import Serialiser, guard_text


class _MadeUpMessages(NamedTuple):
    """A `MadeUp` as it is sent."""

    messages: Sequence[ModelMessage]
    question: str


_NONE_MADE_UP = _MadeUpMessages((), "")


async def examples_for(work: Work, config: TurnConfig) -> Sequence[ModelMessage]:
    """The messages that go before the task's history and prompt."""
    if work.task.spec.learned.examples is not None:
        return example_messages(await work.examples(), config.output_tools)
    return _made_up(work, config).messages


def prompt_like_the_examples(work: Work, config: TurnConfig) -> Prompt:
    """The task's prompt, with its question after the text if made-up turns have theirs there."""
    prompt = work.prompt
    question = _made_up(work, config).question
    if question and work.task.spec.prompt_template is None:  # a template is the whole prompt
        return prompt._replace(text=f"{prompt.text}\n{question}")
    return prompt


def without_made_up_turns(work: Work, config: TurnConfig, failure: BaseException) -> TurnConfig | None:
    """The same turn with no made-up examples, if those may be why its request was too long."""
    if exceeds_context_window(failure) and _made_up(work, config).messages:
        return config._replace(needs=config.needs._replace(is_short_of_room=True))
    return None


def _made_up(work: Work, config: TurnConfig) -> _MadeUpMessages:
    spec = work.task.spec
    if config.profile.kind != "self-hosted" or config.needs.is_short_of_room or spec.learned.examples:
        return _NONE_MADE_UP
    # They would teach a model to skip its tools, and would pass for part of a conversation.
    if config.needs.has_tools or spec.settings.thread is not None:
        return _NONE_MADE_UP
    texts = (name for name, value in spec.inputs.values.items() if isinstance(value, str))
    # Instructions that vary, or that are the whole prompt, are already next to the answer.
    is_apart = work.prompt.context is not None and work.prompt.instructions is None
    return _made_up_messages(config.output_tools, next(texts, "text"), spec.instructions if is_apart else "")


def example_messages(examples: Sequence[Example], output_tools: OutputTools) -> Sequence[ModelMessage]:
    """Equal examples give the very same messages, by which the transports know a prefix again."""
    if output_tools.kind == "decision":  # it is asked about the whole conversation
        return ()
    messages: list[ModelMessage] = []
    for position, (prompt, answer) in enumerate(examples):
        build = _example_turn.__wrapped__ if prompt.attachments else _example_turn  # media have no hash
        messages += build(prompt, dump_json(answer), position, output_tools)
    return messages


@lru_cache(maxsize=4096)
def _example_turn(
    prompt: Prompt, answer: str, position: int, output_tools: OutputTools
) -> list[ModelMessage]:
    if output_tools.kind == "embedded":
        question = prompt_with_data(prompt, is_example=True)
    else:
        question = prompt_message(prompt)
    data = output_tools.result.with_indices(parse_json(answer), output_tools.by_name)
    if asks_yes_or_no(output_tools.result, output_tools.kind):
        data = YES_AND_NO[bool(data)]
    if output_tools.format.uses_tools:
        return [question, *answer_messages(data, f"example{position:02}")]
    reply = output_tools.format.as_json(SUCCESS, {"result": data})
    return [question, ModelResponse([TextPart(dump_json(reply))])]


@lru_cache(maxsize=256)
def _made_up_messages(output_tools: OutputTools, parameter: str, instructions: str) -> _MadeUpMessages:
    turns, question = made_up_for(
        output_tools.result, instructions, is_constrained=output_tools.mode == "json"
    )
    examples = [Example(_prompt_of(turn, parameter), turn.answer) for turn in turns]
    return _MadeUpMessages(example_messages(examples, output_tools), guard_text(question))


def _prompt_of(turn: MadeUpTurn, parameter: str) -> Prompt:
    context = Serialiser().as_object({parameter: turn.text})
    lines = [
        turn.instructions and element("instructions", guard_text(turn.instructions)),
        element("context", context),
        turn.question,
    ]
    return Prompt("", "\n".join(filter(None, lines)), context=context)
