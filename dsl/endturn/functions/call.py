"""The task that one call of a task function makes."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial
from typing import Any

from endturn import scope
from endturn.errors import InvalidResult, TaskDefinitionError
from endturn.functions.body import Ask, in_body
from endturn.functions.definition import Definition
from endturn.options import Handler, Settings
from endturn.placeholders import Placeholder
from endturn.results.annotations import admits_none
from endturn.sync import Offload
from endturn.tasks.inputs import Inputs
from endturn.tasks.task import Task
from endturn.text import one_line
from endturn.values.serialise import Serialiser


class FunctionTask(Task[Any]):
    _hidden: Mapping[str, Any] = {}  # `self`, which is neither copied nor sent
    _fills: Inputs | None = None
    _asked: Inputs | None = None

    def __init__(
        self,
        definition: Definition,
        arguments: dict[str, Any],
        has_self: bool,
        around: scope.Scope,
        settings: Settings,
        copying: bool = True,
    ) -> None:
        self.definition, self._around = definition, around.settings
        self.name, self.instructions = definition.name, definition.instructions
        self._type = definition.result_type
        self.result_type = self._type.annotation
        vars(self).update(definition.own)
        given = dict(arguments) if definition.placeholders else arguments
        if has_self:
            first = next(iter(arguments))
            self._hidden = {first: arguments.pop(first)}
        inputs = Inputs(arguments, copying)
        if definition.placeholders:
            linked = {link.name for link in inputs.links}
            reachable = (each for each in definition.placeholders.values() if each.parameter not in linked)
            own = {each.path: self._follow(each, given) for each in reachable if each.path not in arguments}
            self._fills = Inputs(own)
        self._begin(settings, inputs, around.parent)

    @property
    def arguments(self) -> dict[str, Any]:
        """By parameter, with defaults applied and tasks replaced by their results. Without `self`."""
        return self._inputs.resolved()

    def _follow(self, placeholder: Placeholder, values: Mapping[str, Any]) -> Any:
        value = values[placeholder.parameter]
        for name in placeholder.attributes:
            if isinstance(value, Mapping) and name in value:
                value = value[name]
            elif hasattr(value, name):
                value = getattr(value, name)
            else:
                raise self.definition.refusal(
                    f"{{{placeholder.path}}}: a {type(value).__name__} has no {name!r}."
                )
        return value

    def _brief(self, serialiser: Serialiser) -> tuple[str, bool, str | None]:
        values = self._inputs.resolved(as_data=True)
        if self.definition.declared and all(link.task.is_complete() for link in self._inputs.links):
            values = values | self._as_declared()
        asked = self._asked.resolved(as_data=True) if self._asked else {}
        values = values | asked
        instructions = self.instructions
        if self._fills is not None:
            instructions = self._fill(self._fills.values, values, asked, serialiser)
            values = {name: value for name, value in values.items() if not self._was_filled(name, value)}
        return instructions, self._fills is None, serialiser.as_object(values) if values else None

    def _as_declared(self) -> dict[str, Any]:
        data, arguments = {}, self.arguments
        for name, adapter in self.definition.declared.items():
            try:
                if name in arguments:  # `self` is not
                    data[name] = adapter.dump_python((arguments[name],), mode="json", warnings=False)[0]
            except ValueError as error:
                said = one_line(str(error), 200)
                raise self.definition.refusal(f"the argument {name!r} cannot be serialised: {said}") from None
        return data

    def _fill(
        self,
        captured: Mapping[str, Any],
        values: Mapping[str, Any],
        asked: Mapping[str, Any],
        serialiser: Serialiser,
    ) -> str:
        texts, arguments = {}, None
        for path, placeholder in self.definition.placeholders.items():
            if placeholder.parameter in asked:
                value = self._follow(placeholder, asked)
            elif path in captured:
                value = captured[path]
            elif placeholder.attributes and all(link.task.is_complete() for link in self._inputs.links):
                arguments = arguments or self.arguments  # reading them copies earlier tasks' results
                value = self._follow(placeholder, arguments)
            else:
                value = values[placeholder.parameter]
            texts[path] = serialiser.as_text(path, value)
        return "".join(p if isinstance(p, str) else texts[p.path] for p in self.definition.pieces)

    def _was_filled(self, name: str, value: Any) -> bool:
        """Whether the instructions already say all that can be said of an argument."""
        if name in self.definition.placeholders:
            return True
        if any(each.parameter == name for each in self.definition.placeholders.values()):
            try:
                Serialiser().as_json(name, value)
            except TaskDefinitionError:
                return True
        return False

    def _admits_none(self, name: str, depth: int) -> bool:
        parameter = self.definition.signature.parameters[name]
        gathered = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        return admits_none(self.definition.annotations[name], depth - gathered)

    async def _run_body(self, offload: Offload, handlers: tuple[Handler, ...]) -> None:
        if not self.definition.has_body or self._asked is not None:
            return
        bound = inspect.BoundArguments(self.definition.signature, {**self._hidden, **self.arguments})
        call = partial(self.definition.function, *bound.args, **bound.kwargs)
        token = in_body.set(True)
        try:
            with scope.scoped(self._around._replace(handlers=self._around.handlers + handlers)):
                outcome = await self._outcome(call, offload)
        finally:
            in_body.reset(token)
        if isinstance(outcome, Ask):
            self._asked = Inputs(outcome.context)
            await self._finish_linked(self._asked)
        else:
            await self._accept_returned(outcome, offload)

    async def _outcome(self, call: partial[Any], offload: Offload) -> Any:
        def in_thread() -> Any:
            try:
                returned = call()
                return list(returned) if self._type.item and isinstance(returned, Iterator) else returned
            except Ask as asked:
                return asked

        try:
            outcome = call() if self.definition.is_async else await offload(in_thread)
            if inspect.isawaitable(outcome):
                outcome = await outcome
            if isinstance(outcome, AsyncIterator):
                outcome = [item async for item in outcome]
        except Ask as asked:
            return asked
        except NotImplementedError:
            if not self.definition.is_empty:
                raise
            outcome = None
        return Ask({}) if outcome is None and self.definition.is_empty else outcome

    async def _finish_linked(self, inputs: Inputs) -> None:
        if inputs.links:
            from endturn.engine.api import run_tasks_async

            await run_tasks_async(link.task for link in inputs.links)
            inputs.require_results(lambda *_: True)

    async def _accept_returned(self, value: Any, offload: Offload) -> None:
        from endturn.results.result_type import explain

        if value is None and self.allow_skip and not admits_none(self.result_type):
            await self.mark_skipped()
            return
        try:
            self._succeed(await self._approved(self._type.check(value), offload))
        except ValueError as error:
            hint = " End the body with ask() to have the model answer." if value is None else ""
            raise InvalidResult(
                f"its body returned no valid {self._type}: {explain(error)}.{hint}"
            ) from error
