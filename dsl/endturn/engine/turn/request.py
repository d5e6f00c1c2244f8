"""Building the `Request` of a turn. It is the one description of what is sent, previewed or recorded."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache

from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from endturn.engine.context import Work
from endturn.engine.turn.confidence import with_logprobs
from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.examples import examples_for, prompt_like_the_examples
from endturn.engine.turn.history import lasting_instructions, omission_notice, without_repeated_instructions
from endturn.engine.turn.messages import prompt_message, prompt_with_data
from endturn.engine.turn.wording import OutputFormat
from endturn.models.request import Request


def opening_message(work: Work, config: TurnConfig) -> ModelRequest:
    """The first message of the task's turn."""
    if config.profile.kind != "embedded":
        return prompt_message(prompt_like_the_examples(work, config))
    spec = work.task.spec
    sources = spec.call_context().sources if spec.result.has_quotes else ()
    return prompt_with_data(work.prompt, sources)


async def build_request(work: Work, config: TurnConfig, tools: Sequence[ToolDefinition] = ()) -> Request:
    """The request that carries the task's turn so far, after its examples and its thread's history."""
    settings, transcript = work.task.spec.settings, work.transcript
    instructions = config.instructions
    messages = transcript.turn
    if settings.thread is not None:
        lasting = lasting_instructions(work.prompt)
        instructions = "\n\n".join(filter(None, (instructions, lasting, omission_notice(work.history))))
        messages = without_repeated_instructions([*work.history.messages, *messages], lasting)
    messages = [*await examples_for(work, config), *messages]
    transcript.earlier = messages[: -len(transcript.turn)]
    transcript.instructions = instructions

    return Request(
        config.model,
        messages,
        with_logprobs(config),
        _parameters(config.output_tools.format, instructions, tools),
        usages=(work.task.usage,),
        budgets=settings.budgets,
        rate_limit=settings.rate_limit,
        slots=work.run.slots,
        timeouts=[work.timeout] if work.timeout else (),
        prefix_is_reused=bool(
            work.run.slots or settings.thread or config.needs.has_tools or settings.votes > 1
        ),
    )


def _parameters(
    output: OutputFormat, instructions: str, tools: Sequence[ToolDefinition]
) -> ModelRequestParameters:
    """Equal ones are the very same object, by which the transports know a request's fixed part again."""
    if not tools:
        return output.parameters(instructions)
    last_used = _last_parameters(output, instructions, tuple(tool.name for tool in tools))
    for parameters in last_used:
        if parameters.function_tools == list(tools):
            return parameters
    parameters = output.parameters(instructions, deepcopy(tools))  # a tool's `prepare` may edit its own
    last_used[:] = [parameters]
    return parameters


@lru_cache(maxsize=256)
def _last_parameters(
    output: OutputFormat, instructions: str, names: tuple[str, ...]
) -> list[ModelRequestParameters]:
    """A slot, since tool definitions cannot be hashed."""
    return []
