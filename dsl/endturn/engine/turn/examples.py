"""Examples as earlier turns: the user's own, or made-up ones for a small model that has none."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart

from endturn.engine.context import Work
from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.made_up_turns import made_up_turns
from endturn.engine.turn.messages import answer_messages, prompt_message, prompt_with_data
from endturn.engine.turn.output_tools import SUCCESS, OutputTools
from endturn.models.errors import exceeds_context_window
from endturn.results.json_text import dump_json, parse_json
from endturn.tasks.learned import Example
from endturn.tasks.prompt import Prompt, element
from endturn.tasks.spec import TaskSpec
from endturn.values.serialise import Serialiser


async def examples_for(work: Work, config: TurnConfig) -> Sequence[ModelMessage]:
    """The messages that go before the task's history and prompt."""
    if work.task.spec.learned.examples is not None:
        return example_messages(await work.examples(), config.output_tools)
    return _made_up_for(work.task.spec, config)


def without_made_up_turns(work: Work, config: TurnConfig, failure: BaseException) -> TurnConfig | None:
    """The same turn with no made-up examples, if those may be why its request was too long."""
    spec = work.task.spec
    if exceeds_context_window(failure) and spec.learned.examples is None and _made_up_for(spec, config):
        return config._replace(needs=config.needs._replace(is_short_of_room=True))
    return None


def _made_up_for(spec: TaskSpec, config: TurnConfig) -> Sequence[ModelMessage]:
    if config.profile.kind != "self-hosted" or config.needs.is_short_of_room:
        return ()
    # They would teach a model to skip its tools, and would pass for part of a conversation.
    if config.needs.has_tools or spec.settings.thread is not None:
        return ()
    texts = (name for name, value in spec.inputs.values.items() if isinstance(value, str))
    return _made_up_messages(config.output_tools, next(texts, "text"))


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
    if output_tools.format.uses_tools:
        return [question, *answer_messages(data, f"example{position:02}")]
    reply = output_tools.format.as_json(SUCCESS, {"result": data})
    return [question, ModelResponse([TextPart(dump_json(reply))])]


@lru_cache(maxsize=256)
def _made_up_messages(output_tools: OutputTools, parameter: str) -> Sequence[ModelMessage]:
    turns = made_up_turns(output_tools.result, is_constrained=output_tools.mode == "json")
    examples = []
    for text, answer, instructions in turns:
        context = Serialiser().as_object({parameter: text})
        elements = [instructions and element("instructions", instructions), element("context", context)]
        examples.append(Example(Prompt("", "\n".join(filter(None, elements)), context=context), answer))
    return example_messages(examples, output_tools)
