from collections.abc import Callable
from functools import partial
from typing import Any

import marvin

from benchmarks.libraries.stub import stub
from benchmarks.workloads import Workload

_agent = marvin.Agent(model="openai-chat:mock")


def function(workload: Workload, is_async: bool = False) -> Callable[[str], Any]:
    return marvin.fn(stub(workload, is_async=is_async), agent=_agent)


async_function = partial(function, is_async=True)


def join(workload: Workload, width: int) -> Callable[[list[str]], Any]:
    make = partial(marvin.Task, result_type=workload.result_type, agents=[_agent])

    def run(rows: list[str]) -> Any:
        branches = [make(workload.instructions, context={"text": row}) for row in rows]
        busiest = make("Say which team has the most tickets.", depends_on=branches)
        marvin.run_tasks([*branches, busiest])
        return busiest.result

    return run
