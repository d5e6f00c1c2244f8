"""Running a task's `result_validator`."""

from __future__ import annotations

from endturn.errors import TaskDefinitionError
from endturn.results.result_type import explain
from endturn.sync import Offload, in_thread
from endturn.tasks.callbacks import call_back
from endturn.tasks.spec import TaskSpec


async def run_validator(spec: TaskSpec, value: object, offload: Offload = in_thread) -> object:
    """The value after the task's `result_validator`, whose `ValueError` rejects it."""
    validator = spec.result_validator
    if validator is None:
        return value
    returned = await call_back(validator, value, offload)
    try:
        checked = spec.result.recheck(returned, spec.call_context())
    except ValueError as error:
        raise TaskDefinitionError(
            f"result_validator returned a {type(returned).__name__} that is no {spec.result} "
            f"({explain(error)}). Return the value to accept it, or raise ValueError to refuse it."
        ) from None
    return value if returned is value else checked


async def validated(spec: TaskSpec, given: object, offload: Offload = in_thread) -> object:
    """The value of an answer that a program gave by hand, or `ValueError`."""
    value = spec.result.coerce(given, spec.call_context())
    return await run_validator(spec, value, offload)
