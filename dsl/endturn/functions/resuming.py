"""`resume`: going on with a call that waits for approval."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from endturn import scope
from endturn.functions.definition import Definition
from endturn.sync import Caller, Offload, in_thread
from endturn.tasks.call import FunctionCall
from endturn.tasks.inputs import Inputs
from endturn.tasks.learned import Learned
from endturn.tasks.task import Task
from endturn.text import kind_of, one_line
from endturn.threads.paused import PausedTurn
from endturn.threads.thread import Thread

if TYPE_CHECKING:
    from endturn.options import Settings

_SCRIPTS = {"__main__", "__mp_main__"}


class ResumeMethod:
    """The part of `TaskFunction` that resumes a paused turn."""

    definition: Definition
    layers: tuple[dict[str, object], ...]
    learned: Learned

    def resume(self, thread: Thread, approved: Iterable[str] = ()) -> object:
        """Go on with this function's call that raised `ApprovalNeeded` in `thread`, and return its result.

        The calls whose ids are in `approved` run, at most once, and the others are denied.
        For an `async def` task, await it.
        """
        definition = self.definition
        if not isinstance(thread, Thread):
            raise definition.refusal(f"resume takes the Thread that is paused, not {kind_of(thread)}.")
        # The keys of `{id: False}` would be approved.
        is_listed = isinstance(approved, Iterable) and not isinstance(approved, str | Mapping)
        ids = list(approved) if is_listed else [None]
        if not all(isinstance(each, str) for each in ids):
            raise definition.refusal(
                "approved= takes a list of ids, such as [call.id for call in error.calls]."
            )

        # The model is part of the way through its turn, so nothing else may answer for it.
        own = {"thread": thread, "cache": None, "votes": 1, "batch_size": 1, "batch_api": False}
        settings = scope.current_scope().settings_with(*self.layers, own)
        resuming = _Resuming(definition, settings, self.learned._replace(predictor=None), thread)
        if definition.is_async:
            return resuming.run(frozenset(map(str, ids)), in_thread)
        caller = Caller()
        return caller.wait(resuming.run(frozenset(map(str, ids)), caller.offload))


class _Resuming:
    """One call of `resume`, under the options that were in force when it was made."""

    def __init__(self, definition: Definition, settings: Settings, learned: Learned, thread: Thread) -> None:
        self._definition = definition
        self._settings = settings
        self._learned = learned
        self._thread = thread

    async def run(self, approved: frozenset[str], offload: Offload) -> object:
        from endturn.engine import api
        from endturn.engine.context import Resumption, RunState
        from endturn.functions.restoring import restore_arguments

        history = await self._thread.log.read()
        paused = self._choose([turn for turn in history.paused if turn.calls], approved)
        # With `asked` set, the body does not run again.
        call = FunctionCall(self._definition, self._settings, {}, asked=Inputs({}))
        inputs = Inputs(restore_arguments(self._definition, paused.arguments))
        task = Task.from_spec(call.spec(inputs, self._settings, self._learned))
        return await api.run_async(task, RunState(offload, resumption=Resumption(paused, approved)))

    def _choose(self, waiting: Sequence[PausedTurn], approved: frozenset[str]) -> PausedTurn:
        refusal, thread = self._definition.refusal, self._thread
        if not waiting:
            raise refusal(
                f"nothing waits for approval in {thread!r}. It may have been resumed or denied already."
            )
        if unknown := approved.difference(call.id for turn in waiting for call in turn.calls):
            raise refusal(f"no call with the id {one_line(min(unknown), 40)!r} waits in {thread!r}.")

        named = [turn for turn in waiting if any(call.id in approved for call in turn.calls)]
        candidates = named or [turn for turn in waiting if self._made(turn)] or waiting[:1]
        if len(candidates) > 1:
            raise refusal(
                f"{len(candidates)} turns wait in {thread!r}. Resume each with the ids of its own calls, "
                "or make a new call, which denies them all."
            )
        if not self._made(paused := candidates[0]):
            owner = f"{paused.module}.{paused.function}" if paused.function else "a task that has no function"
            raise refusal(f"the turn that waits in {thread!r} belongs to {owner}. No other can resume it.")
        return paused

    def _made(self, paused: PausedTurn) -> bool:
        function = self._definition.inner
        modules = {function.__module__, paused.module}
        # A script has another name where it is imported.
        return paused.function == function.__qualname__ and (len(modules) == 1 or bool(modules & _SCRIPTS))
