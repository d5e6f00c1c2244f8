from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from functools import cache, partial
from typing import Any, get_args

from magentic import OpenaiChatModel, prompt

from benchmarks.libraries.stub import stub
from benchmarks.workloads import Workload


@cache
def result_type(workload: Workload) -> Any:
    """magentic cannot return a bare `Literal`."""
    labels = get_args(workload.result_type)
    return Enum("Label", {label: label for label in labels}) if labels else workload.result_type


def function(workload: Workload, is_async: bool = False) -> Callable[[str], Any]:
    decorate = prompt(workload.instructions + "\n{text}", model=OpenaiChatModel("mock"))
    return decorate(stub(replace(workload, result_type=result_type(workload)), is_async=is_async))


async_function = partial(function, is_async=True)
