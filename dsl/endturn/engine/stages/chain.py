"""The stages that a task passes, in order. Each gives an `Outcome`, or proceeds to the next."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from endturn.engine.context import Proceed, Work
from endturn.engine.stages import batch, body, cache, classifier, fake, packing, remote, votes
from endturn.engine.turn.loop import take_turns
from endturn.tasks.outcome import Outcome

_STAGES: tuple[Callable[[Proceed, Work], Awaitable[Outcome]], ...] = (
    fake.stage,
    remote.stage,
    body.stage,
    classifier.stage,
    batch.stage,
    cache.stage,
    votes.stage,
    packing.stage,
)


def _chain(last: Proceed) -> Proceed:
    for stage in reversed(_STAGES):
        last = partial(stage, last)
    return last


run_stages = _chain(take_turns)
