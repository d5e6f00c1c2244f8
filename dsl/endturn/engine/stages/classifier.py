"""The stage at which a function that has learned answers with no request."""

from __future__ import annotations

from endturn.engine.context import Proceed, Work
from endturn.engine.stages.answers import accept_answer
from endturn.errors import Attempt, InvalidResult
from endturn.results.json_text import dump_json
from endturn.results.result_type import explain
from endturn.tasks.outcome import Answer, Outcome


async def stage(proceed: Proceed, work: Work) -> Outcome:
    predictor = work.task.spec.learned.predictor
    prediction = await predictor.predict(work.task) if predictor else None
    if predictor is None or prediction is None:
        return await proceed(work)
    try:
        return await accept_answer(
            work, Answer(prediction.answer, prediction.probabilities), prediction.source
        )
    except ValueError as error:
        attempt = Attempt(dump_json(prediction.answer), explain(error))
    work.task.attempts.append(attempt)
    if predictor.defers:
        return await proceed(work)
    raise InvalidResult(f"the classifier's answer {attempt.reply} was rejected: {attempt.reason}")
