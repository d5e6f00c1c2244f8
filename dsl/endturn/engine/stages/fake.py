"""The stage at which a test's fake answers."""

from __future__ import annotations

from endturn.engine.context import Proceed, Work
from endturn.models import overrides
from endturn.tasks.outcome import Outcome


async def stage(proceed: Proceed, work: Work) -> Outcome:
    outcome = overrides.fakes and overrides.fakes.answer(work.task)
    return outcome or await proceed(work)
