"""The stage at which `votes=N` asks N times, and takes the commonest answer."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic_ai.messages import ModelMessage
from pydantic_ai.settings import ModelSettings

from endturn.engine.context import Proceed, Work
from endturn.engine.emitter import Emitter
from endturn.engine.stages.answers import accept_answer
from endturn.engine.turn.confidence import shares_of
from endturn.engine.turn.config import TurnConfig
from endturn.errors import InvalidResult, OutputTruncated, TaskDefinitionError
from endturn.results.json_text import dump_json
from endturn.results.labels import LabelSequence
from endturn.results.result_type import ResultType, explain
from endturn.tasks.outcome import Answer, Outcome, Probabilities
from endturn.tasks.task import Task
from endturn.tasks.transcript import Transcript


async def stage(proceed: Proceed, work: Work) -> Outcome:
    settings = work.task.spec.settings
    if settings.votes == 1:
        return await proceed(work)
    config = await work.first_config()
    _require_sampling(config)
    await work.examples()  # chosen once, for all

    voters = [_voter(work, _sampling_settings(config, number)) for number in range(settings.votes)]
    ended = await asyncio.gather(*map(proceed, voters), return_exceptions=True)
    work.transcript.set_aside = _messages_of(voters)
    work.transcript.earlier = voters[0].transcript.earlier
    work.transcript.instructions = voters[0].transcript.instructions

    outcomes = _valid_outcomes(ended)
    shares = _shares_among(work.task.spec.result, outcomes)
    winner = _commonest(work.task.spec.result, outcomes, shares)
    if winner.answer is None:  # most votes were to skip, or to give up
        work.transcript.turn = _messages_of(each for each in voters if each.task.outcome is winner)
        work.transcript.set_aside = _messages_of(each for each in voters if each.task.outcome is not winner)
        return winner
    try:
        return await accept_answer(work, Answer(winner.answer.data, shares), "model", winner.model_name)
    except ValueError as error:
        raise InvalidResult(f"the commonest answer was rejected: {explain(error)}") from error


def _require_sampling(config: TurnConfig) -> None:
    settings = config.all_model_settings
    if config.has_effects:
        raise TaskDefinitionError(
            "votes= would repeat what its tools, team or plan do. Leave one of them out."
        )
    if config.profile.kind == "decision":
        raise TaskDefinitionError("a decision model gives its own probabilities, and takes no votes=.")
    if settings.get("temperature") == 0 or settings.get("top_k") == 1:
        raise TaskDefinitionError("votes= needs a model that samples. At temperature 0 all votes are alike.")


def _sampling_settings(config: TurnConfig, number: int) -> ModelSettings:
    """The settings of one vote. With one seed for all, they would not be independent."""
    given = config.all_model_settings
    settings: ModelSettings = {**(config.model_settings or {})}
    if "seed" in given:
        settings["seed"] = given["seed"] + number
    if config.profile.kind == "embedded":  # it is greedy unless told otherwise
        settings["temperature"] = given.get("temperature", 1.0)
    return settings


def _voter(work: Work, model_settings: ModelSettings) -> Work:
    """A run of the same prompt by a task of its own, which no handler hears and no thread keeps."""
    spec = work.task.spec
    task = Task.from_spec(spec._replace(settings=spec.settings._replace(model_settings=model_settings)))
    task.usage = work.task.usage
    task.attempts = work.task.attempts
    emit = Emitter(task, work.emit.actor, ())
    return replace(work, task=task, emit=emit, transcript=Transcript(), _config=None)


def _messages_of(voters: Iterable[Work]) -> list[ModelMessage]:
    return [message for voter in voters for message in voter.transcript.turn]


def _valid_outcomes(ended: Sequence[Outcome | BaseException]) -> list[Outcome]:
    """An invalid vote is left out. Any other error ends the task, or the shares would mislead."""
    errors = [each for each in ended if isinstance(each, BaseException)]
    for error in errors:
        if not isinstance(error, InvalidResult | OutputTruncated):
            raise error
    outcomes = [each for each in ended if isinstance(each, Outcome)]
    if not outcomes:
        raise errors[0]
    return outcomes


def _shares_among(result: ResultType, outcomes: Sequence[Outcome]) -> Probabilities:
    """Each label's share of all the votes, so that those to skip or to give up lower the confidence."""
    answers = [outcome.answer.data for outcome in outcomes if outcome.answer]
    return shares_of(result, answers, out_of=len(outcomes))


def _commonest(result: ResultType, outcomes: Sequence[Outcome], shares: Probabilities) -> Outcome:
    """Among equally common answers, as when each has some free text, the one with the commonest labels."""
    votes = [_vote_of(outcome, result) for outcome in outcomes]

    def support(vote: _Vote) -> tuple[int, float]:
        answer = vote.outcome.answer
        own = shares_of(result, [answer.data]) if answer else {}
        agreement = sum(shares[path][name] * own[path][name] for path in own for name in own[path])
        return sum(map(vote.agrees_with, votes)), agreement

    return max(votes, key=support).outcome


class _Vote(NamedTuple):
    """An outcome, in the two forms by which it is compared."""

    outcome: Outcome
    text: str
    """The answer's JSON, for a value whose class has no equality. The value's own may mask a field."""
    value: object
    """For values that are equal though spelt differently, as sets, dicts and decimals can be."""

    def agrees_with(self, other: _Vote) -> bool:
        return self.text == other.text or self.value == other.value


def _vote_of(outcome: Outcome, result: ResultType) -> _Vote:
    if outcome.answer is None:
        return _Vote(outcome, outcome.state, value=object())
    if result.labels is None:
        return _Vote(outcome, dump_json(result.respelt(outcome.answer.data)), outcome.value)
    names = outcome.answer.data  # a label itself may be any object
    if isinstance(names, list) and not isinstance(result.labels, LabelSequence):
        names = sorted(names, key=str)  # a selection has no order
    return _Vote(outcome, dump_json(names), value=object())
