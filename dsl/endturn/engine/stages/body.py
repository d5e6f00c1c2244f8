"""The stage at which a task function's Python body runs."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator
from functools import partial

from endturn import scope
from endturn.engine.context import Proceed, Work
from endturn.errors import InvalidResult
from endturn.results.annotations import admits_none
from endturn.results.result_type import explain
from endturn.tasks.ask import Ask, in_body
from endturn.tasks.call import FunctionCall
from endturn.tasks.inputs import Inputs
from endturn.tasks.outcome import Outcome
from endturn.tasks.validator import run_validator


async def stage(proceed: Proceed, work: Work) -> Outcome:
    task = work.task
    call = task.spec.call
    if call is None or not call.definition.has_body or call.asked is not None:
        return await proceed(work)

    token = in_body.set(True)
    try:
        with scope.scoped(call.around._replace(handlers=call.around.handlers + work.run.handlers)):
            returned = await _run_body(call, work)
    finally:
        in_body.reset(token)
    if not isinstance(returned, Ask):
        return await _outcome_of(returned, work)

    asked = Inputs(returned.context)
    task.spec = task.spec._replace(call=call._replace(asked=asked))  # so that the body never runs again
    if asked.links:
        from endturn.engine.api import run_tasks_async  # that module leads here

        await run_tasks_async(link.task for link in asked.links)
        asked.require_results(lambda *_: True)
    return await proceed(work)


async def _run_body(call: FunctionCall, work: Work) -> object:
    """What the body returned, or the `Ask` with which it handed over."""
    definition, spec = call.definition, work.task.spec
    bound = inspect.BoundArguments(definition.signature, {**call.bound, **spec.inputs.resolved()})
    body = partial(definition.function, *bound.args, **bound.kwargs)

    def run_blocking() -> object:
        try:
            returned = body()
            return list(returned) if spec.result.item and isinstance(returned, Iterator) else returned
        except Ask as asked:
            return asked

    try:
        returned = body() if definition.is_async else await work.run.offload(run_blocking)
        if inspect.isawaitable(returned):
            returned = await returned
        if isinstance(returned, AsyncIterator):
            returned = [item async for item in returned]
    except Ask as asked:
        return asked
    except NotImplementedError:
        if not definition.is_empty:
            raise
        returned = None
    # An empty body runs only for the sake of a decorator around it.
    return Ask({}) if returned is None and definition.is_empty else returned


async def _outcome_of(returned: object, work: Work) -> Outcome:
    spec = work.task.spec
    if returned is None and spec.allow_skip and not admits_none(spec.result.annotation):
        return Outcome.skipped("body")
    try:
        value = spec.result.check(returned, spec.call_context())
        return Outcome.success(await run_validator(spec, value, work.run.offload), "body")
    except ValueError as error:
        hint = " End the body with ask() to have the model answer." if returned is None else ""
        raise InvalidResult(f"its body returned no valid {spec.result}: {explain(error)}.{hint}") from error
