"""What a model is told about a task."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from endturn.errors import TaskDefinitionError
from endturn.tasks.state import in_order
from endturn.text import one_line
from endturn.values.serialise import Serialiser, guard_text

if TYPE_CHECKING:
    from jinja2 import Template
    from pydantic_ai.messages import UserContent

    from endturn.tasks.task import Task
    from endturn.threads.memory import Memory


class Prompt(NamedTuple):
    static: str
    """What every call of the same function says. It goes first, where providers can cache it."""
    text: str
    attachments: Sequence[UserContent] = ()
    arguments: str | None = None
    """The JSON of the arguments, if `text` says nothing else."""

    @property
    def content(self) -> str | list[UserContent]:
        return [self.text, *self.attachments] if self.attachments else self.text


def wire_prompt(task: Task[Any]) -> Prompt:
    """The prompt as it is sent: no wrapper, no id, and nothing that the tool's schema says."""
    serialiser = Serialiser()
    instructions, is_static, context = task._brief(serialiser)
    static = [*task._settings.instructions]
    if task.prompt_template is not None:
        text = _from_template(task, instructions, context)
        return Prompt("\n\n".join(static), text, [*serialiser.attachments, *task.attachments])

    elements = _elements(task, context, serialiser)
    arguments = None
    if not elements:
        elements = [guard_text(instructions)]
    elif is_static and task._settings.thread is None:  # a thread keeps only the messages
        static.append(instructions)
        arguments = context if len(elements) == 1 else None
    elif instructions:
        elements.insert(0, _element("instructions", guard_text(instructions)))
    attachments = [*serialiser.attachments, *task.attachments]
    return Prompt("\n\n".join(filter(None, static)), "\n".join(elements), attachments, arguments)


def full_prompt(task: Task[Any]) -> Prompt:
    """The task described in one `<task>` block, for a thread or a person."""
    serialiser = Serialiser()
    instructions, _, context = task._brief(serialiser)
    if task.prompt_template is not None:
        text = _from_template(task, instructions, context)
    else:
        told = "\n\n".join(filter(None, (*task._settings.instructions, instructions)))
        lines = [f'<task id="{task.id}">', _element("instructions", guard_text(told))]
        lines += [*_elements(task, context, serialiser), *describe_memories(task._settings.memories)]
        if task.is_ready():
            lines.append(_element("result-type", guard_text(task.get_result_type_str())))
        text = "\n".join([*lines, "</task>"])
    return Prompt("", text, [*serialiser.attachments, *task.attachments])


def _element(name: str, guarded: str) -> str:
    return f"<{name}>{guarded}</{name}>"


def _elements(task: Task[Any], context: str | None, serialiser: Serialiser) -> list[str]:
    elements = [_element("context", context)] if context else []
    if task.parent is not None:
        elements.append(_element("parent", guard_text(task.parent.instructions)))
    if earlier := task._prerequisites() - {link.task for link in task._inputs.links}:
        outcomes = [outcome_of(each) for each in in_order(earlier)]
        elements.append(_element("earlier-tasks", serialiser.as_json("depends_on", outcomes)))
    return elements


def outcome_of(task: Task[Any]) -> dict[str, Any]:
    """How a task ended, as a later one is told."""
    outcome: dict[str, Any] = {"task": task.name or one_line(task.instructions, 200), "state": task.state}
    if task.is_successful():
        outcome["result"] = task._as_input(as_data=True)
    elif failure := task._failure:
        # An exception's text may hold secrets, so only its type reaches a model.
        outcome["error"] = type(failure.__cause__).__name__ if failure.__cause__ else task.error
    return outcome


def describe_memories(memories: Sequence[Memory]) -> list[str]:
    described = [memory.get_prompt() for memory in memories]
    return [_element("memories", guard_text("\n".join(described)))] if described else []


@lru_cache(maxsize=128)
def _template(source: str) -> Template:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.finalize = lambda value: guard_text(str(value))
    return environment.from_string(source)


def _from_template(task: Task[Any], instructions: str, context: str | None) -> str:
    from jinja2 import TemplateError

    try:
        template = _template(task.prompt_template or "")
        return template.render(task=task, instructions=instructions, context=json.loads(context or "{}"))
    except TemplateError as error:
        raise TaskDefinitionError(f"prompt_template is faulty: {error}") from None
