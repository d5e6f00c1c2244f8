"""Making the valid endings of a reply take effect."""

from __future__ import annotations

from functools import cached_property

from pydantic_ai.exceptions import ModelRetry

from endturn import events
from endturn.actors.actor import Actor
from endturn.engine.turn.messages import DONE
from endturn.engine.turn.requester import Requester
from endturn.engine.turn.validation import Ending, Verdict, rejection
from endturn.errors import TaskDefinitionError
from endturn.results.result_type import explain
from endturn.tasks.callbacks import call_back
from endturn.tasks.end_turn import EndTurn, MarkTaskSuccessful
from endturn.tasks.inputs import result_as_declared
from endturn.tasks.outcome import Outcome
from endturn.tasks.prompt import outcome_of
from endturn.tasks.task import Task
from endturn.tasks.validator import run_validator
from endturn.text import kind_of
from endturn.threads.thread import Thread
from endturn.values.serialise import Serialiser


class TurnContext:
    """The `EndTurnContext` that EndTurn tools are given, which also applies a verdict's endings."""

    def __init__(self, requester: Requester) -> None:
        self._work = requester.work
        self.task = requester.work.task
        self.actor = requester.config.actor
        self.posts: list[str] = []

    @cached_property
    def thread(self) -> Thread:
        return self.task.spec.settings.thread or Thread()

    async def post(self, message: str) -> None:
        self.posts.append(message)
        await self._work.emit(events.ActorMessageEvent, message)

    def delegate(self, actor: Actor) -> None:
        self.actor = actor

    async def plan(self, instructions: str) -> str:
        from endturn.engine.planning import plan_and_run  # it runs tasks, which leads here

        return await plan_and_run(self.task, self.actor, instructions, self._work.emit.handlers)

    async def apply(self, verdict: Verdict, model_name: str) -> tuple[Verdict, dict[str, str]]:
        """The verdict after validators and tools have had their say, and each tool's reply by call id."""
        tool_replies: dict[str, str] = {}
        current: Ending | None = None
        try:
            # Validators come first, so that nothing is posted beside a result that is then rejected.
            validated = []
            for current in verdict.endings:
                validated.append(await self._validated(current))
            for current in validated:
                reply = await self._take_effect(current, model_name)
                if earlier := tool_replies.get(current.call.id):  # the endings of one text share an empty id
                    reply = f"{earlier} {reply}"
                tool_replies[current.call.id] = reply
        except (ValueError, ModelRetry) as error:
            reason = explain(error) if isinstance(error, ValueError) else error.message
            return rejection(verdict.calls, {current.call.id if current else "": reason}), tool_replies
        return verdict, tool_replies

    def _owner_of(self, ending: Ending) -> Task[object] | None:
        """The task to which an ending gives a result."""
        tool = ending.tool.ending
        return (tool.task or self.task) if issubclass(tool, MarkTaskSuccessful) else None

    async def _validated(self, ending: Ending) -> Ending:
        owner = self._owner_of(ending)
        if owner is None or owner.result_validator is None:
            return ending
        return ending._replace(value=await run_validator(owner.spec, ending.value, self._work.run.offload))

    async def _take_effect(self, ending: Ending, model_name: str) -> str:
        """Returns what the model is told."""
        if isinstance(ending.value, EndTurn) and not ending.tool.gives_result:
            reply = await self._run_tool(ending.value)
        else:
            reply = self._give_result(ending, model_name)
        await self._work.emit(events.EndTurnToolResultEvent, ending.call.name, ending.call.id, ending.value)
        return reply

    async def _run_tool(self, tool: EndTurn) -> str:
        reply = await call_back(tool.run, self, self._work.run.offload)
        if not isinstance(reply, str | None):
            raise TaskDefinitionError(
                f"{type(tool).__name__}.run must return text or None, not {kind_of(reply)}."
            )
        return reply or _how_it_ended(self.task)

    def _give_result(self, ending: Ending, model_name: str) -> str:
        owner = self._owner_of(ending) or self.task
        if owner.is_complete():
            raise ValueError(f"That task is already {owner.state}.")
        owner.finish(Outcome.success(ending.value, "model", model_name, ending.answer))
        # A later turn has no legend by which to read an index.
        is_index = owner.is_classifier() and ending.answer is not None and ending.answer.data != ending.raw
        return _how_it_ended(owner) if is_index else DONE


def _how_it_ended(task: Task[object]) -> str:
    """A tool's reply for the history, where the call alone does not show what became of the task."""
    if task.is_failed():
        return f"The task failed: {outcome_of(task)['error']}"
    if task.is_successful() and task.spec.settings.thread:
        return f"{DONE} The result is {Serialiser().as_json('result', result_as_declared(task))}."
    return DONE
