"""The graph that tasks form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from endturn.errors import TaskDefinitionError
from endturn.tasks.ref import Ref
from endturn.tasks.state import TaskState, in_order
from endturn.tasks.task import Task
from endturn.text import one_line

T = TypeVar("T")

_FILLS = {
    TaskState.PENDING: "#eeeeee",
    TaskState.RUNNING: "#cfe2ff",
    TaskState.SUCCESSFUL: "#d1e7dd",
    TaskState.FAILED: "#f8d7da",
    TaskState.SKIPPED: "#fff3cd",
}


def as_task_list(tasks: Task[T] | Iterable[Task[T]]) -> list[Task[T]]:
    """One task or several, as a list."""
    if isinstance(tasks, Task):
        return [tasks]
    if isinstance(tasks, Iterable) and not isinstance(tasks, Ref):
        listed = list(tasks)
        if all(isinstance(task, Task) for task in listed):
            return listed
    raise TaskDefinitionError("expected Task objects. Make one with `function.task(...)`.")


def unfinished(roots: Iterable[Task[object]]) -> list[Task[object]]:
    """The roots and all that they wait for, prerequisites first. A cycle is refused."""
    ordered: dict[Task[object], None] = {}
    path: dict[Task[object], None] = {}
    stack: list[Iterator[Task[object]]] = [iter(roots)]
    while stack:
        task = next(stack[-1], None)
        if task is None:
            stack.pop()
            if path:
                ordered[path.popitem()[0]] = None
        elif task in path:
            loop = [*list(path)[list(path).index(task) :], task]
            shown = loop if len(loop) <= 12 else [*loop[:10], *loop[-2:]]
            names = " -> ".join(each.friendly_name() for each in shown)
            raise TaskDefinitionError(f"These tasks wait for each other in a cycle: {names}.")
        elif task not in ordered and task.is_incomplete():
            path[task] = None
            stack.append(iter(in_order(task.prerequisites)))
    return list(ordered)


def to_mermaid(tasks: Task[object] | Iterable[Task[object]]) -> str:
    """A Mermaid flowchart of the tasks and all that they depend on, coloured by state."""
    pending, found = as_task_list(tasks), set[Task[object]]()
    while pending:
        if (task := pending.pop()) not in found:
            found.add(task)
            pending += task.prerequisites
    nodes = {task: f"t{number}" for number, task in enumerate(in_order(found))}
    lines = [
        f'{node}["{_label(task.name or task.instructions)}<br>{task.state}"]:::{task.state}'
        for task, node in nodes.items()
    ]
    for task, node in nodes.items():
        lines += [f"{nodes[earlier]} --> {node}" for earlier in in_order(task.depends_on)]
        lines += [f"{nodes[child]} -.-> {node}" for child in task.subtasks]
    used = {task.state for task in nodes}
    lines += [f"classDef {state} fill:{fill},color:#000" for state, fill in _FILLS.items() if state in used]
    return "\n    ".join(["flowchart TD", *lines])


def _label(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _.,?…" else f"#{ord(c)};" for c in one_line(text, 60))
