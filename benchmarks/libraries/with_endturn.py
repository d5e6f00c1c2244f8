from collections.abc import Callable
from typing import Any

from benchmarks.libraries.stub import stub
from benchmarks.workloads import Workload
from endturn import Thread, task

MODEL = "openai-chat:mock"


def function(workload: Workload, model: Any = MODEL, **options: Any) -> Any:
    return task(model=model, **options)(stub(workload, is_async=False))


def async_function(workload: Workload, model: Any = MODEL, **options: Any) -> Any:
    return task(model=model, **options)(stub(workload, is_async=True))


def mapper(workload: Workload, **options: Any) -> Callable[[list[str]], list[Any]]:
    return function(workload, **options).map


def with_history(workload: Workload, history: list[Any]) -> Callable[[str], Any]:
    thread = Thread()
    thread.add_messages(history)
    return async_function(workload, thread=thread)


def join(workload: Workload, width: int) -> Callable[[list[str]], Any]:
    branch = function(workload, concurrency=width)

    @task(model=MODEL, concurrency=width)
    def busiest(teams: list[str]) -> workload.result_type:
        """Say which team has the most tickets."""

    return lambda rows: busiest.task([branch.task(row) for row in rows]).run()
