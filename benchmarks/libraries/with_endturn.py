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
    answer = async_function(workload)

    async def call(text: str) -> Any:
        with Thread() as thread:  # a new one, so that every call sees the same length
            await thread.add_messages_async(history)
            return await answer(text)

    return call


def join(workload: Workload, width: int) -> Callable[[list[str]], Any]:
    branch = function(workload, concurrency=width)

    @task(model=MODEL, concurrency=width)
    def busiest(teams: list[str]) -> workload.result_type:
        """Say which team has the most tickets."""

    return lambda rows: busiest.task([branch.task(row) for row in rows]).run()
