"""`FunctionCall`: the part of a task that comes from a task function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from endturn.errors import TaskDefinitionError
from endturn.options import Settings
from endturn.placeholders import Placeholder
from endturn.results.annotations import admits_none
from endturn.tasks.inputs import Inputs
from endturn.tasks.learned import Learned
from endturn.tasks.spec import TaskSpec
from endturn.text import one_line
from endturn.values.serialise import Serialiser

if TYPE_CHECKING:
    from endturn.functions.definition import Definition

_NOTHING_LEARNED = Learned()


class FunctionCall(NamedTuple):
    """One call of a task function, apart from its arguments, which are the task's inputs."""

    definition: Definition
    around: Settings
    """The options of the blocks in which the call was made. Calls in its body get these."""
    bound: Mapping[str, object]
    """`self`, which is neither copied nor sent."""
    placeholder_values: Inputs | None = None
    """What the placeholders stood for when the call was made, where that is not a whole argument."""
    asked: Inputs | None = None
    """What the body gave to `ask`, once it has run."""

    def spec(self, inputs: Inputs, settings: Settings, learned: Learned = _NOTHING_LEARNED) -> TaskSpec:
        definition = self.definition
        return TaskSpec(
            definition.instructions,
            definition.result_type,
            settings,
            inputs,
            definition.name,
            self,
            learned,
            **definition.own,
        )

    def admits_none(self, name: str, depth: int) -> bool:
        """Whether `None` fits a parameter, or the items `depth` containers down in it."""
        parameter = self.definition.signature.parameters[name]
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        return admits_none(self.definition.annotations[name], depth - is_variadic)

    def render(self, spec: TaskSpec, serialiser: Serialiser) -> tuple[str, bool, str | None]:
        """The instructions, whether they are the same in every call, and the other arguments as JSON."""
        values = self.arguments_as_data(spec.inputs)
        instructions = spec.instructions
        if self.placeholder_values is not None:
            instructions = self._fill(spec.inputs, self.placeholder_values.values, values, serialiser)
            values = {name: value for name, value in values.items() if not self._was_filled(name, value)}
        context = serialiser.as_object(values) if values else None
        return instructions, self.placeholder_values is None, context

    def arguments_as_data(self, inputs: Inputs) -> dict[str, object]:
        """Every argument, and what the body added, in the form that is serialised for a model."""
        values = inputs.resolved(as_data=True)
        if self.definition.declared and _are_known(inputs):
            values = values | self._as_declared(inputs.resolved())
        if self.asked is not None:
            values = values | self.asked.resolved(as_data=True)
        return values

    def _as_declared(self, arguments: Mapping[str, object]) -> dict[str, object]:
        data = {}
        for name, adapter in self.definition.declared.items():
            try:
                if name in arguments:  # `self` is not
                    data[name] = adapter.dump_python((arguments[name],), mode="json", warnings=False)[0]
            except ValueError as error:
                reason = one_line(str(error), 200)
                raise self.definition.refusal(
                    f"the argument {name!r} cannot be serialised: {reason}"
                ) from None
        return data

    def _fill(
        self,
        inputs: Inputs,
        captured: Mapping[str, object],
        values: Mapping[str, object],
        serialiser: Serialiser,
    ) -> str:
        texts, arguments = {}, None
        for path, placeholder in self.definition.placeholders.items():
            if self.asked is not None and placeholder.parameter in self.asked.values:
                value = _follow(self.definition, placeholder, values)
            elif path in captured:
                value = captured[path]
            elif placeholder.attributes and _are_known(inputs):
                arguments = arguments or inputs.resolved()  # reading them copies earlier tasks' results
                value = _follow(self.definition, placeholder, arguments)
            else:
                value = values[placeholder.parameter]
            texts[path] = serialiser.as_text(path, value)
        return "".join(p if isinstance(p, str) else texts[p.path] for p in self.definition.pieces)

    def _was_filled(self, name: str, value: object) -> bool:
        """Whether the instructions already say all that can be said of an argument."""
        if name in self.definition.placeholders:
            return True
        if any(each.parameter == name for each in self.definition.placeholders.values()):
            try:
                Serialiser().as_json(name, value)
            except TaskDefinitionError:
                return True
        return False


def capture_call(
    definition: Definition, arguments: dict[str, object], has_self: bool, around: Settings, copying: bool
) -> tuple[FunctionCall, Inputs]:
    """A call with these arguments, and the arguments as a task's inputs."""
    bound: dict[str, object] = {}
    if has_self:
        first = next(iter(arguments))
        bound[first] = arguments.pop(first)
    inputs = Inputs(arguments, copying)
    if not definition.placeholders:
        return FunctionCall(definition, around, bound), inputs

    linked = {link.name for link in inputs.links}
    placeholder_values = {
        path: _follow(definition, placeholder, bound | arguments)
        for path, placeholder in definition.placeholders.items()
        if placeholder.parameter not in linked and path not in arguments
    }
    return FunctionCall(definition, around, bound, Inputs(placeholder_values)), inputs


def _are_known(inputs: Inputs) -> bool:
    return all(link.task.is_complete() for link in inputs.links)


def _follow(definition: Definition, placeholder: Placeholder, values: Mapping[str, object]) -> object:
    value = values[placeholder.parameter]
    for name in placeholder.attributes:
        if isinstance(value, Mapping) and name in value:
            value = value[name]
        elif hasattr(value, name):
            value = getattr(value, name)
        else:
            raise definition.refusal(f"{{{placeholder.path}}}: a {type(value).__name__} has no {name!r}.")
    return value
