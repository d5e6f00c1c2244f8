"""Accepting an answer from outside the task's own turn: a cached, predicted, packed or voted one."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic_ai.exceptions import ModelRetry
from pydantic_ai.messages import ModelMessage

from endturn import events
from endturn.engine.context import Work
from endturn.engine.turn.messages import answer_messages, prompt_message
from endturn.tasks.end_turn import MarkTaskSuccessful
from endturn.tasks.outcome import Answer, Outcome, Source
from endturn.tasks.validator import run_validator


async def accept_answer(
    work: Work,
    answer: Answer,
    source: Source,
    model_name: str | None = None,
    exchange: Sequence[ModelMessage] = (),
) -> Outcome:
    """Validate the answer and finish the task with it. On `ValueError`, nothing has changed.

    A thread gets `exchange`, the messages that first gave the answer, or else a call that stands for them.
    """
    task, spec = work.task, work.task.spec
    context = spec.call_context(answer.probabilities)
    with work.user_code():
        try:
            value = spec.result.decode(answer.data, by_name=True, context=context)
            value = await run_validator(spec, value, work.run.offload)
        except ModelRetry as retry:
            raise ValueError(retry.message) from retry

    call_id = f"call_{task.id}"
    if spec.settings.thread and not work.transcript.turn:
        work.transcript.turn += [
            prompt_message(work.prompt),
            *(exchange or answer_messages(answer.data, call_id)),
        ]
    outcome = Outcome.success(value, source, model_name, answer)
    task.finish(outcome)
    await work.emit(events.EndTurnToolResultEvent, MarkTaskSuccessful.__name__, call_id, value)
    return outcome
