"""Having a model split work into tasks."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from annotated_types import Len, MinLen
from pydantic_ai.messages import UserContent

from endturn import scope
from endturn.actors.actor import Actor
from endturn.engine.api import run_tasks_async
from endturn.engine.turn.config import first_actor, inherited_settings
from endturn.errors import LimitExceeded, TaskFailed
from endturn.limits import MAX_PLANNED_TASKS
from endturn.options import Handler, Settings
from endturn.tasks.end_turn import is_end_turn
from endturn.tasks.inputs import result_as_declared
from endturn.tasks.prompt import outcome_of, render
from endturn.tasks.task import Task
from endturn.values.serialise import Serialiser


@dataclass
class Step:
    """One step. depends_on has the ids of the earlier steps whose results it needs."""

    id: int
    instructions: Annotated[str, MinLen(1)]
    depends_on: list[int] = field(default_factory=list)


_Plan = Annotated[list[Step], Len(1, MAX_PLANNED_TASKS)]
_HOW = "Split the goal into a few steps. Do not do them. Give each step complete instructions."


def _in_working_order(steps: list[Step]) -> list[Step]:
    by_id = {step.id: step for step in steps}
    if len(by_id) < len(steps):
        raise ValueError("Give each step a different id.")
    for step in steps:
        if not step.instructions.strip():
            raise ValueError(f"Step {step.id} has no instructions.")
        # Small models make the first step depend on itself rather than leave the list empty.
        step.depends_on = [other for other in step.depends_on if other != step.id]
        if unknown := [other for other in step.depends_on if other not in by_id]:
            raise ValueError(f"Step {step.id} depends on {unknown[0]}, which is no step's id.")
    try:
        return [by_id[i] for i in TopologicalSorter({s.id: s.depends_on for s in steps}).static_order()]
    except CycleError as error:
        raise ValueError(f"The steps {error.args[1]} depend on each other in a cycle.") from None


def planner(
    goal: str, settings: Settings, context: Mapping[str, object], attachments: Sequence[UserContent] = ()
) -> Task[list[Step]]:
    """The task whose result is a plan. It has a fresh thread, and no tools with which to start the work."""
    model = inherited_settings(settings, first_actor(settings)).model
    bare = settings._replace(model=model, agent=None, thread=None, tools=(), memories=())
    bare = bare._replace(cache=None, runner=None, votes=1, batch_api=False)
    goal_name = "goal"
    while goal_name in context:
        goal_name = f"main_{goal_name}"
    with scope.scoped(bare):
        return Task(
            _HOW,
            _Plan,
            name="plan",
            context={**context, goal_name: goal},
            attachments=attachments,
            result_validator=_in_working_order,
        )


def tasks_of(planned: Task[list[Step]], settings: Settings, parent: Task[object] | None) -> list[Task[str]]:
    """A task for each step of a finished `planner`, with its context but for the goal, which is last."""
    context = dict(planned.context)
    context.popitem()
    tasks: dict[int, Task[str]] = {}
    with scope.scoped(settings, parent):
        for step in planned.result:
            earlier = [tasks[other] for other in step.depends_on]
            tasks[step.id] = Task(
                step.instructions, context=context, attachments=planned.attachments, depends_on=earlier
            )
    return list(tasks.values())


async def plan_and_run(parent: Task[object], actor: Actor, goal: str, handlers: tuple[Handler, ...]) -> str:
    """The outcomes of planned subtasks, as JSON. They cannot plan, so the parent's `max_turns` bounds all."""
    ordinary = tuple(tool for tool in parent.spec.settings.tools if not is_end_turn(tool))
    settings = parent.spec.settings._replace(thread=None, agent=actor, handlers=handlers, tools=ordinary)
    serialiser = Serialiser()
    instructions, _, context = render(parent.spec, serialiser)
    about = {"part_of": instructions}
    if context:
        about["context"] = json.loads(context)
    planning = planner(goal, settings, about, [*serialiser.attachments, *parent.attachments])
    try:
        await planning.run_async()
    except LimitExceeded:
        raise
    except TaskFailed as failure:
        raise ValueError(
            f"No plan could be made ({type(failure).__name__}). Do the task without one."
        ) from None
    subtasks = await run_tasks_async(tasks_of(planning, settings, parent))
    return Serialiser().as_json("subtasks", [outcome_of(each, result_as_declared) for each in subtasks])
