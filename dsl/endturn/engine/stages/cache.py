"""The stage at which a task is answered from the cache, or has its answer kept there."""

from __future__ import annotations

import asyncio
import warnings

from endturn.engine.context import Proceed, Work
from endturn.engine.stages.answers import accept_answer
from endturn.engine.stages.cache_entry import CacheEntry
from endturn.engine.stages.cache_key import keys_of
from endturn.errors import SetupError
from endturn.tasks.outcome import Outcome


async def stage(proceed: Proceed, work: Work) -> Outcome:
    location = work.task.spec.settings.cache
    if location is None:
        return await proceed(work)
    config = await work.first_config()
    if config.has_effects:
        return await proceed(work)

    keys = await keys_of(work, config)
    async with work.run.cache_locks.setdefault(keys[-1], asyncio.Lock()):  # an equal row waits, and then hits
        for key in keys:
            if outcome := await _read(work, location, key):
                return outcome
        outcome = await proceed(work)
        await _write(work, location, keys[-1], outcome)
        return outcome


async def _read(work: Work, location: str, key: str) -> Outcome | None:
    """An entry that is damaged or rejected is a miss."""
    from endturn.store import cache  # loads SQLAlchemy

    text = await cache.read(location, key)
    if text is None:
        return None
    try:
        entry = CacheEntry.parse(text)
        # A plain label and a Scored one share a key, and only one of them asks for probabilities.
        if not (entry.answer.probabilities or {}).keys() >= set(work.task.spec.result.scored_paths):
            return None
        return await accept_answer(work, entry.answer, "cache", entry.model_name, entry.exchange)
    except ValueError:
        return None


async def _write(work: Work, location: str, key: str, outcome: Outcome) -> None:
    from endturn.store import cache

    if outcome.answer is None:
        return
    exchange = work.transcript.turn[1:] if work.task.spec.settings.thread else ()
    try:
        await cache.write(location, key, CacheEntry(outcome.answer, outcome.model_name, exchange).dump())
    except SetupError as error:
        # This result is paid for and stands, but a map must not go on believing that it can resume.
        warnings.warn(f"endturn could not cache a result. {error}", RuntimeWarning, stacklevel=1)
        if work.run.early_stop:
            work.run.early_stop.stop(error)
