"""`TurnLoop`: asks a model, turn by turn, until an EndTurn tool has ended the task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelResponse, TextPart, UserPromptPart

from endturn import events
from endturn.actors.team import Team
from endturn.engine.context import Resumption, Work
from endturn.engine.turn import approval
from endturn.engine.turn.config import TurnConfig, configure_turn, model_choices
from endturn.engine.turn.endings import TurnContext
from endturn.engine.turn.messages import DONE
from endturn.engine.turn.preconditions import require_answerable
from endturn.engine.turn.reading import as_written
from endturn.engine.turn.request import opening_message
from endturn.engine.turn.requester import Requester
from endturn.engine.turn.tool_round import NO_REPLY, AwaitingApproval, Reply
from endturn.engine.turn.trimming import Trimmer
from endturn.engine.turn.validation import Verdict, feedback, validate_reply
from endturn.errors import ApprovalNeeded, Attempt, InvalidResult, LimitExceeded, OutputTruncated, TaskFailed
from endturn.models.errors import exceeds_context_window
from endturn.tasks.outcome import Outcome
from endturn.text import one_line


async def take_turns(work: Work) -> Outcome:
    """The last stage."""
    return await TurnLoop(work, await work.first_config()).run()


class TurnLoop:
    """One task's exchange with its models: fetch a reply, validate it, and apply it or ask again."""

    def __init__(self, work: Work, config: TurnConfig) -> None:
        self._work = work
        self._task = work.task
        self._requester = Requester(work, config)
        self._context = TurnContext(self._requester)
        self._trimmer = Trimmer(work)
        self._approved: Sequence[str] = ()
        """The provider's ids of the last reply's calls that have been approved and are yet to run."""
        self._model_index = 0
        self._passed_over: list[str] = []
        """Why each earlier model of a list was given up."""
        self._rejections = 0

    async def run(self) -> Outcome:
        work, config = self._work, self._requester.config
        require_answerable(self._task.spec, config)
        if work.run.resumption:
            await self._resume(work.run.resumption)
        else:
            work.transcript.turn = [opening_message(work, config)]
            await work.emit(events.UserMessageEvent, work.prompt.content)
        try:
            while (outcome := self._task.outcome) is None:
                await self._take_turn()
        finally:
            work.transcript.turn += [ModelResponse([TextPart(post)]) for post in self._context.posts]
        return outcome

    async def _resume(self, resumption: Resumption) -> None:
        self._context.actor = approval.actor_of(resumption.paused, self._task.spec.settings)
        await self._use_model(0)
        self._approved = await approval.claim(self._work, self._requester.config, resumption)
        self._context.posts += resumption.paused.posts

    async def _take_turn(self) -> None:
        work, team = self._work, self._task.spec.settings.agent
        if self._context.actor is not self._requester.config.actor:
            await self._use_model(0)
        work.emit.actor = self._context.actor
        if isinstance(team, Team):
            team.note_turn_of(self._context.actor)

        await work.emit(events.TurnStartEvent)
        try:
            with work.user_code():
                await self._settle(await self._fetch())
        except TaskFailed as failure:
            if not await self._fall_back(failure):
                self._add_earlier_causes(failure)
                raise
        finally:
            await work.emit(events.TurnEndEvent)

    async def _fetch(self) -> Reply:
        """The next reply that does something other than call ordinary tools."""
        requester = self._requester
        while True:
            await self._trimmer.fit(requester.config)
            approved, self._approved = self._approved, ()
            try:
                return await self._run_tools_and_ask(approved)
            except AwaitingApproval as waiting:
                if self._task.is_complete():  # by another tool of the same reply
                    return NO_REPLY
                calls = waiting.calls
            except TaskFailed as failure:
                if self._task.is_complete():  # by hand, while the request was under way
                    return NO_REPLY
                if not await self._make_room(failure):
                    raise
                continue
            self._approved = await approval.decide(self._work, calls, self._context.posts)

    async def _make_room(self, failure: TaskFailed) -> bool:
        """Whether the request was too long for the model, and the next can be shorter."""
        if not (exceeds_context_window(failure) and await self._trimmer.shrink(self._requester.config)):
            return False
        self._requester.turns -= 1
        if isinstance(failure, OutputTruncated):  # part of it may have been streamed
            await self._work.emit(events.ToolRetryEvent, "", "", str(failure))
        return True

    async def _run_tools_and_ask(self, approved: Sequence[str]) -> Reply:
        config = self._requester.config
        if config.needs_agent:
            from endturn.engine.turn.agent_adapter import fetch_with_agent

            return await fetch_with_agent(self._requester, approved)
        if config.tools:
            from endturn.engine.turn.tool_loop import fetch_with_tools

            return await fetch_with_tools(self._requester, approved)
        return Reply(await self._requester.ask())

    async def _settle(self, reply: Reply) -> None:
        """Apply the reply's endings, or tell the model why they are rejected."""
        task, config = self._task, self._requester.config
        model_name = reply.response.model_name or config.model.model_name
        verdict, tool_replies = Verdict([], [], {}), dict[str, str]()
        try:
            if task.is_incomplete():  # one of its own tools may have ended it
                verdict = validate_reply(reply, self._requester)
                verdict, tool_replies = await self._context.apply(verdict, model_name)
        finally:
            self._record(reply, verdict, tool_replies)

        if task.outcome is None and verdict.reasons:
            await self._reject(verdict, reply.response)
        elif task.outcome is not None and task.outcome.source is None:
            task.outcome = task.outcome._replace(source="model", model_name=model_name)

    def _record(self, reply: Reply, verdict: Verdict, tool_replies: Mapping[str, str]) -> None:
        response = reply.response
        ours = {call.id for call in verdict.calls}
        of_tools = [part for part in reply.answers if getattr(part, "tool_call_id", None) not in ours]
        if self._task.is_incomplete() and not (verdict.reasons or tool_replies or of_tools):
            return  # a validator raised, or the task was cancelled, before anything took effect
        answers = [*feedback(verdict, tool_replies), *of_tools]

        # An ending that came as text has no call to answer.
        if (told := tool_replies.get("")) and self._task.is_incomplete():
            answers.append(UserPromptPart(told))
        elif told and told != DONE:
            response = replace(response, parts=[*response.parts, TextPart(told)])
        self._requester.record(response, answers)

    async def _reject(self, verdict: Verdict, response: ModelResponse) -> None:
        task = self._task
        attempt = Attempt(as_written(response), " ".join(dict.fromkeys(verdict.reasons.values())))
        task.attempts.append(attempt)
        names = {call.id: call.name for call in verdict.calls if call.id}
        for call_id, reason in verdict.reasons.items():
            await self._work.emit(events.ToolRetryEvent, names.get(call_id, ""), call_id, reason)
        if self._requester.items:
            self._requester.items.start_over(attempt.reason)

        self._requester.turns -= 1
        self._rejections += 1
        if self._rejections > task.spec.settings.retries:
            raise InvalidResult(
                f"no valid result in {len(task.attempts)} attempts ({task.usage.total_tokens} tokens). "
                f"The last reply was: {one_line(attempt.reply, 300)} Refused because: {attempt.reason}"
            )

    async def _fall_back(self, failure: TaskFailed) -> bool:
        """Move to the next model of a list, if there is one and it could do better."""
        requester, transcript = self._requester, self._work.transcript
        has_next = self._model_index + 1 < len(model_choices(self._task.spec.settings, self._context.actor))
        is_the_models = not (isinstance(failure, LimitExceeded | ApprovalNeeded) or hasattr(failure, "task"))
        has_yielded = requester.items is not None and requester.items.delivered > 0
        if not (has_next and is_the_models) or has_yielded or self._task.is_complete():
            return False

        self._passed_over.append(f"{requester.config.model.model_name}: {one_line(str(failure), 300)}")
        await self._use_model(self._model_index + 1)
        self._rejections = 0
        if not isinstance(failure, InvalidResult):  # a rejection has had its event
            await self._work.emit(events.ToolRetryEvent, "", "", str(failure))
        # The next model starts afresh, unless it must know what tools have already done.
        if not requester.config.has_effects:
            transcript.set_aside = [*transcript.set_aside, *transcript.turn]
            transcript.turn = [opening_message(self._work, requester.config)]
            requester.turns = 0
        return True

    def _add_earlier_causes(self, failure: TaskFailed) -> None:
        if self._passed_over and not (isinstance(failure, ApprovalNeeded) or hasattr(failure, "task")):
            failure.args = (f"{failure} (earlier in the list, {'; '.join(self._passed_over)})",)

    async def _use_model(self, index: int) -> None:
        spec, actor = self._task.spec, self._context.actor
        choice = model_choices(spec.settings, actor)[index]
        self._requester.config = await configure_turn(spec, actor, self._work.prompt.static, choice)
        self._model_index = index
        require_answerable(spec, self._requester.config)
