"""Common jobs in one call. Each builds a `Task`; `endturn_typing` gives them their exact types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from endturn import scope
from endturn.errors import TaskDefinitionError
from endturn.options import validate_options
from endturn.results.annotations import refuse_vague
from endturn.results.classifier import Items, as_classifier, is_label_collection
from endturn.results.labels import Labels
from endturn.sync import run_sync
from endturn.tasks.graph import as_task_list
from endturn.tasks.task import Task

T = TypeVar("T")


def _twins(build: Callable[..., Task[object]]) -> tuple[Any, Any]:
    """The sync and async functions that run the task that `build` makes."""

    def now(*args: object, **kwargs: object) -> object:
        return build(*args, **kwargs).run()

    def later(*args: object, **kwargs: object) -> Coroutine[object, None, object]:
        return build(*args, **kwargs).run_async()

    name = build.__name__.lstrip("_")
    for twin, suffix in ((now, ""), (later, "_async")):
        functools.update_wrapper(twin, build)
        twin.__name__ = twin.__qualname__ = name + suffix
    return now, later


def _task_for(
    name: str, what: str, result_type: Any, data: dict[str, object], options: dict[str, Any]
) -> Task[object]:
    instructions = "\n\n".join(filter(None, (what, options.pop("instructions", None))))
    context = options.pop("context", None) or {}
    if data and "data" in context:
        raise TaskDefinitionError(f'{name}() sends its first argument as "data". Rename it in context=.')
    return Task(instructions, result_type, context={**context, **data}, **{"name": name, **options})


def _list_of(target: Any) -> Any:
    if isinstance(target, str) or is_label_collection(target):
        raise TaskDefinitionError(
            "the target is a type. Describe it in instructions=, or use classify for labels."
        )
    refuse_vague(target)
    return list[target]


def _run(instructions: str, result_type: Any = str, **options: Any) -> Task[object]:
    """Follow instructions, and return a `result_type`."""
    return Task(instructions, result_type, **options)


def _cast(data: object, target: object, **options: object) -> Task[object]:
    """Convert data to the type `target`."""
    what = "Convert the data to the result's type, keeping its meaning."
    return _task_for("cast", what, target, {"data": data}, options)


def _classify(data: object, labels: object, multi_label: bool = False, **options: object) -> Task[object]:
    """Choose the label that fits the data, or with `multi_label` all that do, which may be none."""
    found = as_classifier(labels)
    if multi_label and not found.many:
        labels = Labels(found.labels, many=True, allow_empty=True)
        labels.descriptions = found.descriptions
    what = "Choose the label that fits the data best."
    if multi_label or found.many:
        what = "Choose all labels that fit the data."
    return _task_for("classify", what, labels, {"data": data}, options)


def _extract(data: object, target: object, **options: object) -> Task[object]:
    """List every `target` that the data mentions."""
    what = "Extract each item that the data mentions, in order. Invent none."
    return _task_for("extract", what, Annotated[_list_of(target), Items], {"data": data}, options)


def _generate(target: object, n: int = 1, **options: object) -> Task[object]:
    """Make up exactly `n` examples of `target`."""
    from annotated_types import Len

    if type(n) is not int or n < 1:
        raise TaskDefinitionError(f"generate(n=) takes a whole number from 1 up, not {n!r}.")
    exactly: Any = Annotated[_list_of(target), Len(n, n), Items]
    return _task_for("generate", f"Make up {n} varied, realistic examples.", exactly, {}, options)


def _summarize(data: object, **options: object) -> Task[object]:
    """Summarise the data."""
    return _task_for("summarize", "Summarise the data briefly.", str, {"data": data}, options)


def _say(message: str, **options: Any) -> Task[object]:
    """Send a message and return the reply. Inside a `Thread`, that makes a conversation."""
    with scope.using(instructions=options.pop("instructions", None)):
        return Task(message, str, **{"name": "say", **options})


run, run_async = _twins(_run)
cast, cast_async = _twins(_cast)
classify, classify_async = _twins(_classify)
extract, extract_async = _twins(_extract)
generate, generate_async = _twins(_generate)
summarize, summarize_async = _twins(_summarize)
say, say_async = _twins(_say)


def plan_async(
    instructions: str, *, context: Mapping[str, object] | None = None, **options: object
) -> Coroutine[object, None, list[Task[str]]]:
    """`plan`, to be awaited."""
    from endturn.engine.planning import planner, tasks_of

    around = scope.current_scope()
    settings = around.settings_with(validate_options(options))
    planning = planner(instructions, settings, dict(context or {}))

    async def planned() -> list[Task[str]]:
        await planning.run_async()
        return tasks_of(planning, settings, around.parent)

    return planned()


def plan(
    instructions: str, *, context: Mapping[str, object] | None = None, **options: object
) -> list[Task[str]]:
    """Have a model split a goal into tasks that depend on each other. Run them with `run_tasks`."""
    return run_sync(plan_async(instructions, context=context, **options))


async def run_tasks_async(tasks: Iterable[Task[T]], *, concurrency: int | None = None) -> list[Task[T]]:
    """`run_tasks`, to be awaited."""
    from endturn.engine import api

    return await api.run_tasks_async(tasks, concurrency)


def run_tasks(tasks: Iterable[Task[T]], *, concurrency: int | None = None) -> list[Task[T]]:
    """Run tasks and all that they depend on, and return them, each in a final state.

    A failure stays on its task, whose `.result` raises it. `concurrency` defaults to the tasks' lowest.
    """
    return run_sync(run_tasks_async(as_task_list(tasks), concurrency=concurrency))
