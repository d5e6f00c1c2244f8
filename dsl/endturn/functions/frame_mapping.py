"""`map_frame`: a task for each row of a table, and their results as new columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from endturn.errors import TaskDefinitionError
from endturn.functions.mapping import MapRun
from endturn.functions.task_maker import TaskMaker
from endturn.tables.reading import Table, as_call
from endturn.tables.writing import ResultColumns
from endturn.tasks.task import Task
from endturn.values.walk import copy_of, frozen_if_array

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction


def map_frame(function: TaskFunction, frame: object, prefix: str, keywords: dict[str, object]) -> object:
    """The table with the new columns, or for an async function a coroutine of it."""
    definition, signature = function.definition, function.__signature__
    # Rows share one copy of the keywords, unless a body could change it.
    make = TaskMaker(function, copying=definition.has_body)
    keywords = copy_of(keywords, frozen_if_array)
    result_type = definition.result_type
    try:
        table = Table(frame)
        columns = ResultColumns(table, definition.name, result_type.annotation, prefix)
        rows = table.arguments(signature, given=keywords, declared=definition.declared)
    except TaskDefinitionError as error:
        raise definition.refusal(str(error)) from None
    make.bind(*as_call(signature, dict.fromkeys(table.parameters(signature, given=keywords)) | keywords))
    tasks = [make(*as_call(signature, row | keywords)) for row in rows]
    run = MapRun(f"{definition.name}.map_frame", make.settings)

    def with_results(finished: list[Task[object]]) -> object:
        run.require_none_paused(finished)
        values = [task.outcome and task.outcome.value for task in finished]
        return columns.added(values, [task.error for task in finished])

    async def later() -> object:
        return with_results(await run.finish(tasks))

    return later() if definition.is_async else with_results(run.finish_sync(tasks))
