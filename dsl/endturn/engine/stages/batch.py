"""The stage at which the rows of a map or graph are put on a provider's batch service, under `batch_api`."""

from __future__ import annotations

from endturn.engine.context import Proceed, Work
from endturn.engine.turn.config import first_actor, model_choices
from endturn.errors import LimitExceeded, SetupError, TaskDefinitionError, TaskFailed
from endturn.models import overrides
from endturn.models.resolve import resolve_model
from endturn.options import Settings
from endturn.tasks.outcome import Outcome

_NOT_WITH = "batch_api=True cannot go with {}: a rerun would pay for its rows again."


async def stage(proceed: Proceed, work: Work) -> Outcome:
    """It comes before the cache, so that a job's handle is kept until the answer is."""
    settings, batches = work.task.spec.settings, work.run.batches
    if not settings.batch_api or batches is None:
        return await proceed(work)
    config = await work.first_config()
    if config.model.batch_max_requests is None:  # a test's model, which answers at once
        return await proceed(work)
    if config.has_effects:
        raise TaskDefinitionError(_NOT_WITH.format("tools, a team or a plan"))

    assert settings.cache is not None  # the scheduler has checked
    lease = batches.lease(settings.cache)
    work.transport = lease.transport
    await lease.queue.let_loop_run()
    try:
        outcome = await proceed(work)
    except TaskFailed as failure:
        # After a fault of the service or a spent budget, a rerun goes on from the replies so far.
        if failure.__cause__ is None and not isinstance(failure, LimitExceeded):
            await lease.end()
        raise
    await lease.end()
    return outcome


async def require_batch_service(settings: Settings) -> None:
    """Raise if `batch_api` cannot work with these options."""
    if settings.runner:
        return
    if settings.cache is None:
        raise TaskDefinitionError("batch_api=True needs cache=, where the handles of its jobs are kept.")
    for name, is_given in (
        ("batch_size", settings.batch_size > 1),
        ("a thread", settings.thread),
        ("tools", settings.tools or settings.memories),
    ):
        if is_given:
            raise TaskDefinitionError(_NOT_WITH.format(name))

    for choice in model_choices(settings, first_actor(settings)):
        model = await resolve_model(choice)
        if model.batch_max_requests is None and overrides.fakes is None:
            name = choice if isinstance(choice, str) else f"{model.model_name} ({type(model).__name__})"
            raise SetupError(
                f"{name} has no batch service, so batch_api=True cannot work. "
                "The models of openai:, anthropic: and google: have one."
            )
