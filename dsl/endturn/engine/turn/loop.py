"""One task's exchange with a model, turn by turn, until the task is complete."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic_ai.exceptions import ModelRetry
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from endturn import events, scope
from endturn.actors.actor import Actor
from endturn.actors.team import Team
from endturn.engine.context import RunState
from endturn.engine.emitter import Emitter
from endturn.engine.failures import provider_errors, require_finished
from endturn.engine.turn import validation
from endturn.engine.turn.agentlets import Reply, get_agentlet
from endturn.engine.turn.request import model_choice, take_seat
from endturn.engine.turn.streaming import Translation
from endturn.errors import Attempt, InvalidResult, LimitExceeded, TaskFailed
from endturn.models.info import model_info
from endturn.models.resolve import resolve_model
from endturn.models.transport import Line
from endturn.results.result_type import explain
from endturn.tasks.end_turn import MarkTaskSuccessful
from endturn.tasks.prompt import wire_prompt
from endturn.tasks.task import Task
from endturn.text import one_line
from endturn.threads.thread import Thread


class Conversation:
    """It is also the `EndTurnContext` that EndTurn tools are given."""

    def __init__(
        self, task: Task[Any], run: RunState, emit: Emitter, history: Sequence[ModelMessage]
    ) -> None:
        self.task, self.settings, self.history = task, task._settings, history
        self.prompt = wire_prompt(task)
        self.actor: Actor = emit.actor
        self.answer: Any = None
        """The accepted result as the model gave it, with names for indices."""
        self.odds: dict[str, float] | None = None
        self._run, self._emit = run, emit
        self._feed = run.feed if run.feed and run.feed.task is task else None
        self._line = Line(self.settings.budgets, run.throttle, (task.usage,))
        self._transcript: list[ModelMessage] = [ModelRequest([UserPromptPart(self.prompt.content)])]
        self._posts: list[str] = []
        self._turns = self._refusals = 0

    async def seat_actor(self) -> None:
        self._choice = model_choice(self.settings, self.actor)
        self.model: Model = await resolve_model(self._choice)
        info = model_info(self.model)
        self.seat = take_seat(self.task, self.actor, self.prompt.static, info.by_name, info.mode)
        self._emit.actor = self.actor
        if isinstance(self.settings.agent, Team):
            self.settings.agent._latest = self.actor

    @property
    def messages(self) -> list[ModelMessage]:
        return [*self.history, *self._transcript]

    async def take_turns(self) -> None:
        await self._emit(events.UserMessageEvent, self.prompt.content)
        while self.task.is_incomplete():
            if self.actor is not self.seat.actor:
                await self.seat_actor()
            await self._emit(events.TurnStartEvent)
            try:
                with scope.scoped(self.settings.inside_tool(self._choice, self._emit.handlers)):
                    with provider_errors(self.model.model_name):
                        reply = await get_agentlet(self.seat)(self)
                    await self._settle(reply)
            finally:
                await self._emit(events.TurnEndEvent)

    # What agentlets call

    async def ask(
        self,
        model: Model,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> ModelResponse:
        if self._turns - self._refusals >= self.settings.max_turns:
            raise LimitExceeded(f"the model had not finished after max_turns={self.settings.max_turns} turns")
        if self._feed:
            self._feed.start_over("the model went on to another turn")
        self._turns += 1
        listener = (
            Translation(self._emit, self.seat.offer, self._feed)
            if self._emit.handlers or self._feed
            else None
        )
        response = await self._line.send(model, messages, settings, parameters, listener)
        try:
            require_finished(response)
        except TaskFailed as failure:
            self.task.attempts.append(Attempt(validation.as_sent(response), str(failure)))
            raise
        validation.give_distinct_ids(response)
        if listener:
            await listener.finish(response)
        return response

    async def report_tools(self, answers: Sequence[ModelRequestPart]) -> None:
        for part in answers:
            if isinstance(part, ToolReturnPart) and part.tool_name not in self.seat.offer.endings:
                if part.outcome == "success":
                    await self._emit(events.ToolResultEvent, part.tool_name, part.tool_call_id, part.content)
                else:
                    said = part.model_response_str(wrap_if_error=False)
                    await self._emit(events.ToolRetryEvent, part.tool_name, part.tool_call_id, said)

    def record(self, response: ModelResponse, answers: Sequence[ModelRequestPart]) -> None:
        """A response is only ever kept with its answers, so the history is valid wherever it stops."""
        self._transcript += [response, ModelRequest(answers)] if answers else [response]

    # Settling

    async def _settle(self, reply: Reply) -> None:
        offer = self.seat.offer
        returns = {part.tool_call_id: part for part in reply.answers if isinstance(part, ToolReturnPart)}
        if self.task.is_complete():  # by one of its own tools
            self.record(*reply)
            return
        verdict = validation.judge(reply.response, offer, returns, self.seat.by_name)
        verdict, said = await self._apply(verdict, reply.response)
        if self.task.is_incomplete() or self.settings.thread:
            ours = {call.tool_call_id for call in verdict.calls}
            others = [part for part in reply.answers if getattr(part, "tool_call_id", None) not in ours]
            answers = [*validation.feedback(verdict, offer, said), *others]
            if not answers and self.task.is_incomplete():
                answers = [UserPromptPart(" ".join(said.values()))]
            self.record(reply.response, answers)
        if verdict.reasons and self.task.is_incomplete():
            await self._refuse(verdict, reply.response)

    async def _apply(
        self, verdict: validation.Verdict, response: ModelResponse
    ) -> tuple[validation.Verdict, dict[str, str]]:
        said: dict[str, str] = {}
        approved = []
        current = None
        try:
            # Validators come first, so that nothing is posted beside a result that is then refused.
            for current in verdict.accepted:
                tool = current.ending.tool
                owner = (tool.task or self.task) if issubclass(tool, MarkTaskSuccessful) else None
                value = await owner._approved(current.value, self._run.offload) if owner else current.value
                approved.append((current, owner, value))
            for current, owner, value in approved:
                if owner is self.task:
                    self._keep_answer(current, response)
                if owner:
                    owner._succeed(value)
                told = None if owner else await value.run(self)
                said[current.call.tool_call_id] = told or "Done."
                call = current.call
                await self._emit(events.EndTurnToolResultEvent, call.tool_name, call.tool_call_id, value)
        except (ValueError, ModelRetry) as error:
            assert current is not None
            reason = explain(error) if isinstance(error, ValueError) else error.message
            return validation.refusal(verdict.calls, {current.call.tool_call_id: reason}), said
        return verdict, said

    def _keep_answer(self, decoded: validation.Decoded, response: ModelResponse) -> None:
        raw = decoded.arguments.get("result")
        if self._feed:
            self._feed.confirm(raw)
        if self.settings.cache:
            self.answer = self.task._type.without_indices(raw, self.seat.by_name)
        odds = (response.provider_details or {}).get("probabilities")
        if isinstance(odds, dict) and isinstance(odds.get("result"), dict):
            self.odds = odds["result"]
            self.task.probabilities = self.task._type.probabilities(odds["result"])

    async def _refuse(self, verdict: validation.Verdict, response: ModelResponse) -> None:
        attempt = Attempt(validation.as_sent(response), " ".join(dict.fromkeys(verdict.reasons.values())))
        self.task.attempts.append(attempt)
        names = {call.tool_call_id: call.tool_name for call in verdict.calls}
        for call_id, reason in verdict.reasons.items():
            await self._emit(events.ToolRetryEvent, names.get(call_id, ""), call_id, reason)
        if self._feed:
            self._feed.start_over(attempt.reason)
        self._refusals += 1
        if self._refusals > self.settings.retries:
            raise InvalidResult(
                f"no valid result in {self._refusals} attempts ({self.task.usage.total_tokens} tokens). "
                f"The last reply was: {one_line(attempt.reply, 300)} Refused because: {attempt.reason}"
            )

    async def try_answer(self, raw: Any, odds: dict[str, float] | None = None) -> bool:
        """Settle a result from the cache or from a pack. If it is refused, nothing has changed."""
        arguments, offer = {"result": raw}, self.seat.offer
        if offer.mode == "tool":
            part: ToolCallPart | TextPart = ToolCallPart(offer.names[0], arguments)
        else:
            part = TextPart(json.dumps(arguments if len(offer.names) == 1 else {offer.names[0]: arguments}))
        response = ModelResponse([part], provider_details=odds and {"probabilities": {"result": odds}})
        with scope.scoped(self.settings.inside_tool(self._choice, self._emit.handlers)):
            verdict, said = await self._apply(
                validation.judge(response, offer, {}, self.seat.by_name), response
            )
        if self.settings.thread and not verdict.reasons:
            self.record(response, validation.feedback(verdict, offer, said))
        return not verdict.reasons

    async def save_to_thread(self) -> None:
        """Append the whole turn at once, so that concurrent turns do not interleave."""
        if self.settings.thread and len(self._transcript) > 1:
            posts = [ModelResponse([TextPart(post)]) for post in self._posts]
            await self.settings.thread.add_messages_async([*self._transcript, *posts])

    # What EndTurn tools call

    @cached_property
    def thread(self) -> Thread:
        return self.settings.thread or Thread()

    async def post(self, message: str) -> None:
        self._posts.append(message)
        await self._emit(events.ActorMessageEvent, message)

    def delegate(self, actor: Actor) -> None:
        self.actor = actor

    async def plan(self, instructions: str) -> str:
        from endturn.engine.planning import plan_and_run

        return await plan_and_run(self.task, self.actor, instructions, self._emit.handlers)
