"""Calls the client that BAML generates from `baml_source`."""

from collections.abc import Callable
from typing import Any

from baml_client import async_client, sync_client, types

from benchmarks.workloads import Workload


def function(workload: Workload) -> Callable[[str], Any]:
    return getattr(sync_client.b, workload.name)


def async_function(workload: Workload) -> Callable[[str], Any]:
    return getattr(async_client.b, workload.name)


def result_type(workload: Workload) -> Any:
    return getattr(types, f"{workload.name}Answer")
