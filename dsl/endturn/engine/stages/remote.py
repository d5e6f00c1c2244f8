"""The stage at which a task inside `with workers(...)` leaves this process."""

from __future__ import annotations

from endturn.engine.context import Proceed, Work
from endturn.tasks.outcome import Outcome


async def stage(proceed: Proceed, work: Work) -> Outcome:
    runner = work.task.spec.settings.runner
    if runner is None:
        return await proceed(work)
    return await runner.run(work.task)
