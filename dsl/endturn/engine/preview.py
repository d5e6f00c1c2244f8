"""A task's first request, without sending it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import UserContent
from pydantic_ai.tools import ToolDefinition

from endturn.engine.turn.function_tools import as_tools
from endturn.engine.turn.request import first_actor, model_choice, take_seat
from endturn.errors import SetupError
from endturn.models.info import Mode, model_info
from endturn.models.resolve import resolve_model
from endturn.tasks.prompt import wire_prompt
from endturn.tasks.task import Task


@dataclass(frozen=True, repr=False)
class Preview:
    """The instructions, prompt and tools of a request. Toolsets add theirs only when they run."""

    instructions: str
    prompt: str
    attachments: Sequence[UserContent]
    tools: Sequence[ToolDefinition]

    def __repr__(self) -> str:
        sections = {"Instructions": self.instructions, "Prompt": self.prompt}
        sections["Attachments"] = "\n".join(type(each).__name__ for each in self.attachments)
        for tool in self.tools:
            schema = json.dumps(tool.parameters_json_schema, indent=2, ensure_ascii=False)
            sections[f"Tool {tool.name}"] = f"{tool.description or ''}\n{schema}".strip()
        text = "\n\n".join(f"# {title}\n{body}" for title, body in sections.items() if body)
        return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


async def preview(task: Task[Any]) -> Preview:
    actor = first_actor(task._settings)
    prompt = wire_prompt(task)
    seat = take_seat(task, actor, prompt.static, *await _ways(task))
    tools = [*(tool.tool_def for tool in as_tools(seat.tools, seat.offer.names)), *seat.offer.definitions]
    return Preview(seat.instructions, prompt.text, prompt.attachments, tools)


async def _ways(task: Task[Any]) -> tuple[bool, Mode]:
    choice = model_choice(task._settings, first_actor(task._settings))
    try:
        # Naming the default keeps it from announcing a download that will not happen.
        info = model_info(await resolve_model(choice or os.environ.get("ENDTURN_MODEL") or "local"))
    except SetupError:
        return False, "tool"  # a preview needs no key
    return info.by_name, info.mode
