"""The bodiless function that the decorator libraries start from."""

from collections.abc import Callable
from typing import Any

from benchmarks.workloads import Workload


def stub(workload: Workload, *, is_async: bool) -> Callable[..., Any]:
    def answer(text: str) -> Any: ...

    async def answer_async(text: str) -> Any: ...

    function = answer_async if is_async else answer
    function.__name__, function.__doc__ = "answer", workload.instructions
    function.__annotations__["return"] = workload.result_type
    return function
