"""What a model is told about a task."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from endturn.errors import TaskDefinitionError
from endturn.tasks.inputs import result_as_data, result_as_declared
from endturn.tasks.state import in_order
from endturn.text import one_line
from endturn.values.serialise import Serialiser, guard_text

if TYPE_CHECKING:
    from jinja2 import Template
    from pydantic_ai.messages import UserContent

    from endturn.tasks.spec import TaskSpec
    from endturn.tasks.task import Task
    from endturn.threads.memory import Memory


class Prompt(NamedTuple):
    """A task in words: `static` for the model's instructions, and `text` for the user's message."""

    static: str
    """What every call of the same function says. It goes first, where providers can cache it."""
    text: str
    attachments: Sequence[UserContent] = ()
    context: str | None = None
    """The JSON of the arguments that `text` holds."""
    instructions: str | None = None
    """The instructions, if `text` holds them beside other things."""
    notes: str = ""
    """The rest of `text`."""
    is_static: bool = True
    """Whether `instructions` are the same in every call."""

    @property
    def content(self) -> str | list[UserContent]:
        return [self.text, *self.attachments] if self.attachments else self.text

    @property
    def has_only_context(self) -> bool:
        return self.context is not None and not (self.instructions or self.notes)


class Rendering(NamedTuple):
    """A task's own instructions and inputs as text."""

    instructions: str
    is_static: bool
    """Whether the instructions are the same in every call."""
    context: str | None
    """A JSON object, without the arguments that the instructions quote whole."""


def render(spec: TaskSpec, serialiser: Serialiser) -> Rendering:
    if spec.call is not None:
        return Rendering(*spec.call.render(spec, serialiser))
    values = spec.inputs.resolved(result_as_declared)
    return Rendering(spec.instructions, True, serialiser.as_object(values) if values else None)


def wire_prompt(task: Task[object]) -> Prompt:
    """The prompt as it is sent: no wrapper, no id, and nothing that the tool's schema says."""
    spec = task.spec
    serialiser = Serialiser()
    instructions, is_static, context = render(spec, serialiser)
    notes = _other_tasks(task, serialiser)
    attachments = (*serialiser.attachments, *spec.attachments)
    static = _paragraphs(*spec.settings.instructions)

    if spec.prompt_template is not None:
        text = _from_template(task, instructions, context)
        return Prompt(static, text, attachments, notes=text)
    if not (context or notes):
        text = guard_text(instructions)
        return Prompt(static, text, attachments, notes=text)

    data = _lines(context and element("context", context), notes)
    if is_static and spec.settings.thread is None:  # a thread keeps only the messages
        return Prompt(_paragraphs(static, instructions), data, attachments, context, None, notes)
    text = _lines(instructions and element("instructions", guard_text(instructions)), data)
    return Prompt(static, text, attachments, context, instructions, notes, is_static)


def full_prompt(task: Task[object]) -> Prompt:
    """The task described in one `<task>` block, for a thread or a person."""
    spec = task.spec
    serialiser = Serialiser()
    instructions, _, context = render(spec, serialiser)
    if spec.prompt_template is not None:
        text = _from_template(task, instructions, context)
    else:
        text = _lines(
            f'<task id="{task.id}">',
            element("instructions", guard_text(_paragraphs(*spec.settings.instructions, instructions))),
            context and element("context", context),
            _other_tasks(task, serialiser),
            *describe_memories(spec.settings.memories),
            element("result-type", guard_text(task.get_result_type_str())) if task.is_ready() else None,
            "</task>",
        )
    return Prompt("", text, (*serialiser.attachments, *spec.attachments))


def element(name: str, guarded: str) -> str:
    return f"<{name}>{guarded}</{name}>"


def _lines(*texts: str | None) -> str:
    return "\n".join(filter(None, texts))


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _other_tasks(task: Task[object], serialiser: Serialiser) -> str:
    """The elements that tell of the task's parent, and of the tasks that it waited for."""
    elements = []
    if task.parent is not None:
        elements.append(element("parent", guard_text(task.parent.instructions)))
    if earlier := earlier_tasks(task):
        outcomes = [outcome_of(each, result_as_declared) for each in earlier]
        elements.append(element("earlier-tasks", serialiser.as_json("depends_on", outcomes)))
    return "\n".join(elements)


def earlier_tasks(task: Task[object]) -> list[Task[object]]:
    """The prerequisites that are not among the task's inputs."""
    if not task.prerequisites:
        return []
    return in_order(task.prerequisites - {link.task for link in task.spec.inputs.links})


def outcome_of(
    task: Task[object], result_of: Callable[[Task[object]], object] = result_as_data
) -> dict[str, object]:
    """How a task ended, as a later one is told."""
    described: dict[str, object] = {
        "task": task.name or one_line(task.instructions, 200),
        "state": task.state,
    }
    if task.is_successful():
        described["result"] = result_of(task)
    elif task.outcome and (failure := task.outcome.failure):
        # An exception's text may hold secrets, so only its type reaches a model.
        described["error"] = type(failure.__cause__).__name__ if failure.__cause__ else task.error
    return described


def outcome_as_json(task: Task[object]) -> str:
    return Serialiser().as_object(outcome_of(task, result_as_declared))


def describe_memories(memories: Sequence[Memory]) -> list[str]:
    described = [memory.get_prompt() for memory in memories]
    return [element("memories", guard_text("\n".join(described)))] if described else []


@lru_cache(maxsize=128)
def _template(source: str) -> Template:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.finalize = lambda value: guard_text(str(value))
    return environment.from_string(source)


def _from_template(task: Task[object], instructions: str, context: str | None) -> str:
    from jinja2 import TemplateError

    try:
        template = _template(task.prompt_template or "")
        return template.render(task=task, instructions=instructions, context=json.loads(context or "{}"))
    except TemplateError as error:
        raise TaskDefinitionError(f"prompt_template is faulty: {error}") from None
