"""`TaskMaker`, which turns calls of a task function into tasks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from endturn import scope
from endturn.options import OPTION_NAMES
from endturn.tasks.call import capture_call
from endturn.tasks.task import Task

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction


class TaskMaker:
    """Makes a function's tasks under the options that were in force when it was created.

    With `copying`, each task has its own copy of its arguments.
    """

    def __init__(self, function: TaskFunction, copying: bool) -> None:
        self._function = function
        self._definition = function.definition
        self._copying = copying
        self._around = scope.current_scope()
        self.settings = self._around.settings_with(*function.layers)

    def bind(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> dict[str, object]:
        """The arguments by parameter. `TypeError` if they do not fit."""
        definition = self._definition
        try:
            return definition.binder.bind((*self._function.bound, *args), kwargs)
        except TypeError as error:
            unused = OPTION_NAMES - definition.signature.parameters.keys()
            option = next((name for name in kwargs if name in unused), None)
            hint = f". For the option, use .with_options({option}=...)" if option else ""
            raise TypeError(f"{definition.inner.__qualname__}() {error}{hint}") from None

    def __call__(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Task[object]:
        has_self = self._definition.takes_self or bool(self._function.bound)
        arguments = self.bind(args, kwargs)
        call, inputs = capture_call(
            self._definition, arguments, has_self, self._around.settings, self._copying
        )
        spec = call.spec(inputs, self.settings, self._function.learned)
        return Task.from_spec(spec, self._around.parent)
