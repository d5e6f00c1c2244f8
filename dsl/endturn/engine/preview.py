"""`Preview`: a task's first request, without sending it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic_ai.messages import ModelMessage, ToolCallPart, UserContent, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.models.test import TestModel
from pydantic_ai.tools import ToolDefinition

from endturn.engine.context import RunState, Work
from endturn.engine.emitter import Emitter
from endturn.engine.turn.config import configure_for, first_actor, model_choices
from endturn.engine.turn.function_tools import as_tools
from endturn.engine.turn.request import build_request, opening_message
from endturn.engine.turn.trimming import Trimmer
from endturn.errors import SetupError
from endturn.models.profile import AnswerProfile, profile_of
from endturn.models.resolve import resolve_model
from endturn.options import ModelChoice
from endturn.tasks.task import Task
from endturn.threads.log import History


@dataclass(frozen=True, repr=False)
class Preview:
    """The instructions, history, prompt and tools of a request. Toolsets add theirs when they run."""

    instructions: str
    prompt: str
    attachments: Sequence[UserContent]
    tools: Sequence[ToolDefinition]
    """The EndTurn tools are listed in every output mode."""
    history: Sequence[ModelMessage] = ()
    """The examples and the thread's turns, which go before the prompt."""
    output_instructions: str = ""
    """What the output mode adds to the instructions."""
    sent_as_json: Sequence[str] = ()
    """The names of the EndTurn tools for which JSON is asked, in place of a call."""

    def __repr__(self) -> str:
        sections = {
            "Instructions": self.instructions,
            "Output": self.output_instructions,
            "Earlier turns": "\n".join(line for message in self.history for line in _lines(message)),
            "Prompt": self.prompt,
            "Attachments": "\n".join(type(each).__name__ for each in self.attachments),
        }
        for tool in self.tools:
            schema = json.dumps(tool.parameters_json_schema, indent=2, ensure_ascii=False)
            kind = "JSON for" if tool.name in self.sent_as_json else "Tool"
            sections[f"{kind} {tool.name}"] = f"{tool.description or ''}\n{schema}".strip()
        text = "\n\n".join(f"# {title}\n{body}" for title, body in sections.items() if body)
        return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _lines(message: ModelMessage) -> Iterator[str]:
    for part in message.parts:
        if isinstance(part, ToolCallPart):
            yield f"assistant: {part.tool_name}({part.args_as_json_str()})"
        elif isinstance(part, UserPromptPart):
            yield f"user: {_text_of(part)}"
        elif message.kind == "response":
            yield f"assistant: {getattr(part, 'content', '')}"
        else:
            yield f"tool: {getattr(part, 'content', '')}"


def _text_of(part: UserPromptPart) -> str:
    if isinstance(part.content, str):
        return part.content
    return " ".join(each for each in part.content if isinstance(each, str))


async def preview(task: Task[object]) -> Preview:
    settings = task.spec.settings
    actor = first_actor(settings)
    work = Work(task, RunState(), Emitter(task, actor, ()))
    if settings.thread is not None:
        history = await settings.thread.log.read()
        work.history = History([*history.turns, *(turn.messages for turn in history.paused)], history.omitted)
    model, profile = await _model_or_stand_in(model_choices(settings, actor)[0])
    config = configure_for(task.spec, actor, work.prompt.static, model, profile)
    output = config.output_tools.format

    work.transcript.turn = [opening_message(work, config)]
    await Trimmer(work).fit(config)
    tools = [tool.tool_def for tool in as_tools(config.tools, output.names)]
    request = await build_request(work, config, tools)
    *earlier, last = request.messages
    sent = "\n\n".join(part.content for part in request.parameters.instruction_parts or ())
    return Preview(
        work.transcript.instructions,
        next(_text_of(part) for part in last.parts if isinstance(part, UserPromptPart)),
        work.prompt.attachments,
        [*tools, *output.definitions],
        earlier,
        sent.removeprefix(work.transcript.instructions).strip(),
        () if output.uses_tools else output.names,
    )


async def _model_or_stand_in(choice: ModelChoice) -> tuple[Model, AnswerProfile]:
    try:
        # Naming the default keeps it from announcing a download that will not happen.
        model = await resolve_model(choice or os.environ.get("ENDTURN_MODEL") or "local")
    except SetupError:  # a preview needs no key
        return TestModel(), AnswerProfile("hosted", has_json_schema=True)
    return model, profile_of(model)
