"""EndTurn tools: the only ways in which a model can finish its turn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeGuard, TypeVar, dataclass_transform

from typing_extensions import Format, get_annotations

if TYPE_CHECKING:
    from endturn.actors.actor import Actor
    from endturn.tasks.spec import TaskSpec
    from endturn.tasks.task import Task
    from endturn.threads.thread import Thread


class EndTurnContext(Protocol):
    """What an EndTurn tool can see and do."""

    @property
    def task(self) -> Task[Any]:
        """The task being worked on."""

    @property
    def actor(self) -> Actor:
        """Who called the tool."""

    @property
    def thread(self) -> Thread:
        """The task's thread, or a private one if it has none."""

    async def post(self, message: str) -> None:
        """Say something in the thread, as the actor."""

    def delegate(self, actor: Actor) -> None:
        """Give the next turn to another actor."""

    async def plan(self, instructions: str) -> str:
        """Plan subtasks, run them, and return a report of their outcomes."""


@dataclass_transform(kw_only_default=True)
class EndTurn:
    """A tool that ends the model's turn. Subclass it with typed fields, a docstring and `run`.

    The class name is the tool's name, and the docstring its description.
    """

    exclusive: ClassVar[bool] = True
    """Whether this conflicts with another exclusive ending in the same reply."""

    def __init_subclass__(cls) -> None:
        # A user's own @dataclass may run after this one, and must find the class as it was written.
        written = {
            name: vars(cls)[name]
            for name in get_annotations(cls, format=Format.FORWARDREF)
            if name in vars(cls)
        }
        doc = cls.__doc__
        dataclass(kw_only=True)(cls)
        cls.__doc__ = doc
        for name, value in written.items():
            setattr(cls, name, value)

    async def run(self, context: EndTurnContext) -> str | None:
        """Take effect. If the task stays open, the model is told the returned text and goes on.

        Raise `ValueError` to refuse the call, and the model is asked again.
        """
        raise NotImplementedError


class TaskEnding(EndTurn):
    """The base of the built-in tools that act on a task."""

    task: ClassVar[Task[Any] | None] = None
    """The task that the class was made for. Otherwise it ends whichever task is being worked on."""


class MarkTaskSuccessful(TaskEnding):
    """Call this to finish."""

    result: Any

    async def run(self, context: EndTurnContext) -> None:
        await (self.task or context.task).mark_successful(self.result)


class MarkTaskFailed(TaskEnding):
    """Call this if the task cannot be done, and say why."""

    message: str

    async def run(self, context: EndTurnContext) -> None:
        await (self.task or context.task).mark_failed(self.message)


class MarkTaskSkipped(TaskEnding):
    """Call this if the task does not apply."""

    async def run(self, context: EndTurnContext) -> None:
        await (self.task or context.task).mark_skipped()


class PlanSubtasks(TaskEnding):
    """Call this to have a large task split into subtasks. You then get their results."""

    instructions: str

    async def run(self, context: EndTurnContext) -> str:
        return await context.plan(self.instructions)


class PostMessage(EndTurn):
    """Post a message to the conversation. The task stays open."""

    exclusive: ClassVar[bool] = False
    message: str

    async def run(self, context: EndTurnContext) -> str:
        await context.post(self.message)
        return "Posted."


class DelegateToActor(EndTurn):
    """Hand the task to another member of the team."""

    actor: ClassVar[Actor]
    message: str | None = None

    async def run(self, context: EndTurnContext) -> str:
        if self.message:
            await context.post(self.message)
        context.delegate(self.actor)
        return f"{self.actor.name} now has the task."


E = TypeVar("E", bound=EndTurn)


def _subclass(base: type[E], name: str, **attributes: object) -> type[E]:
    return type(name, (base,), {"__doc__": base.__doc__, "__module__": __name__, **attributes})


def made_for(task: Task[Any], base: type[E]) -> type[E]:
    """A subclass of a built-in tool that acts on this task, whichever one is being worked on."""
    fields = {"result": task.get_result_type()} if base is MarkTaskSuccessful else {}
    return _subclass(base, base.__name__, task=task, __annotations__=fields)


def create_mark_task_successful(task: Task[Any]) -> type[MarkTaskSuccessful]:
    """The tool that gives this task its result."""
    return made_for(task, MarkTaskSuccessful)


def create_mark_task_failed(task: Task[Any]) -> type[MarkTaskFailed]:
    """The tool that fails this task."""
    return made_for(task, MarkTaskFailed)


def create_mark_task_skipped(task: Task[Any]) -> type[MarkTaskSkipped]:
    """The tool that skips this task."""
    return made_for(task, MarkTaskSkipped)


def create_plan_subtasks(task: Task[Any]) -> type[PlanSubtasks]:
    """The tool that plans subtasks of this task."""
    return made_for(task, PlanSubtasks)


def create_delegate_to_actor(actor: Actor) -> type[DelegateToActor]:
    """The tool that hands the turn to this actor."""
    about = actor.description or actor.instructions
    doc = f"Hand the task to {actor.name}." + (f" About them: {about}" if about else "")
    return _subclass(DelegateToActor, f"DelegateToActor_{actor.name}", actor=actor, __doc__=doc)


def built_in_endings(spec: TaskSpec) -> list[type[EndTurn]]:
    """The tools of this module that a task offers."""
    endings: list[type[EndTurn]] = [MarkTaskSuccessful]
    if spec.allow_fail:
        endings.append(MarkTaskFailed)
    if spec.allow_skip:
        endings.append(MarkTaskSkipped)
    if spec.plan:
        endings.append(PlanSubtasks)
    return endings


def is_end_turn(tool: object) -> TypeGuard[type[EndTurn]]:
    return isinstance(tool, type) and issubclass(tool, EndTurn)
