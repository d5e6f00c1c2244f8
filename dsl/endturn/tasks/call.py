"""`FunctionCall`: the part of a task that comes from a task function."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Number
from typing import TYPE_CHECKING, NamedTuple

from endturn.errors import TaskDefinitionError
from endturn.missing import is_missing
from endturn.options import Settings
from endturn.placeholders import Placeholder
from endturn.results.annotations import admits_none
from endturn.tasks.inputs import Inputs, result_as_argument, result_as_data, result_as_declared
from endturn.tasks.learned import Learned
from endturn.tasks.spec import TaskSpec
from endturn.values.typed import Typed
from endturn.values.walk import copy_of, walked

if TYPE_CHECKING:
    from endturn.functions.definition import Definition
    from endturn.values.declared import Declared
    from endturn.values.serialise import Serialiser

_NOTHING_LEARNED = Learned()


class FunctionCall(NamedTuple):
    """One call of a task function, apart from its arguments, which are the task's inputs."""

    definition: Definition
    around: Settings
    """The options of the blocks in which the call was made. Calls in its body get these."""
    bound: Mapping[str, object]
    """`self`, which is neither copied nor sent."""
    quoted: Mapping[str, Typed] | None = None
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

    def require_arguments(self, inputs: Inputs) -> None:
        """Raise for a missing value, such as an empty cell, where the parameter admits no `None`."""
        for name, declared in self.definition.declared.items():
            if not declared.admits_none and _is_gap(value := inputs.values.get(name, ""), declared):
                raise TaskDefinitionError(
                    f"the argument {name!r} is missing ({value!r}), and its type admits no None."
                )

    def render(self, spec: TaskSpec, serialiser: Serialiser) -> tuple[str, bool, str | None]:
        """The instructions, whether they are the same in every call, and the other arguments as JSON."""
        values = self.arguments_as_data(spec.inputs)
        instructions = spec.instructions
        if self.quoted is not None:
            instructions = self._fill(spec.inputs, self.quoted, values, serialiser)
            values = {name: value for name, value in values.items() if not self._was_filled(name, value)}
        context = serialiser.as_object(values) if values else None
        return instructions, self.quoted is None, context

    def arguments_as_data(self, inputs: Inputs) -> dict[str, object]:
        """Every argument, and what the body added, as a `Serialiser` takes them."""
        values = {name: self._as_declared(inputs, name) for name in inputs.values}
        if self.asked is not None:
            for name, value in self.asked.resolved(result_as_declared).items():
                values[name] = self._as_replacement(name, value)
        return values

    def _as_declared(self, inputs: Inputs, name: str) -> object:
        value = inputs.values[name]
        declared = self.definition.declared.get(name)  # a resumed call's inputs include those of `ask`
        if declared is None or (type(value) is str and not declared.needs_pydantic):
            return value
        if not inputs.is_linked(name):
            return Typed(value, declared)
        if declared.is_open and not declared.has_serializer:
            return inputs.value_of(name, result_as_declared)
        if not declared.mentions_serializer:
            return Typed(inputs.value_of(name, result_as_data), declared)
        # A serializer takes the results themselves, not the names of labels or the words of a preview.
        if inputs.is_known(name):
            return Typed(inputs.value_of(name, result_as_argument), declared)
        return "(made from the result of an earlier task)"

    def _as_replacement(self, name: str, value: object) -> object:
        """A value for `ask` may have any type, but instances of its parameter's classes go as those."""
        declared = self.definition.declared.get(name)
        if declared is None:
            return value

        def narrowed(node: object, _: int) -> object:
            bases = (
                each for each in (declared, declared.item, declared.entry) if each.is_base_of(type(node))
            )
            return next((Typed(node, base) for base in bases), node)

        return walked(value, narrowed, copying=False)

    def _fill(
        self,
        inputs: Inputs,
        quoted: Mapping[str, Typed],
        values: Mapping[str, object],
        serialiser: Serialiser,
    ) -> str:
        texts = {}
        results: dict[str, Typed] = {}
        for path, placeholder in self.definition.placeholders.items():
            name = placeholder.parameter
            value: object
            if self.asked is not None and name in self.asked.values:
                value = _follow(self.definition, placeholder, _typed(values[name]))
            elif path in quoted:
                value = quoted[path]
            elif placeholder.attributes and inputs.is_known(name):
                if name not in results:  # reading an earlier task's result copies it
                    results[name] = Typed(
                        inputs.value_of(name, result_as_argument), self.definition.declared[name]
                    )
                value = _follow(self.definition, placeholder, results[name])
            else:
                value = values[name]
            texts[path] = serialiser.as_text(path, value)
        return "".join(p if isinstance(p, str) else texts[p.path] for p in self.definition.pieces)

    def _was_filled(self, name: str, value: object) -> bool:
        """Whether the instructions already say all that can be said of an argument."""
        from endturn.values.serialise import Serialiser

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
    for name, value in arguments.items():
        declared = definition.declared[name]
        if declared.admits_none and not declared.is_open and _is_gap(value, declared):
            arguments[name] = None  # so that a body's `is None` sees a NaN too
    inputs = Inputs(arguments, copying)
    if not definition.placeholders:
        return FunctionCall(definition, around, bound), inputs

    quoted = {}
    for path, placeholder in definition.placeholders.items():
        name = placeholder.parameter
        value = bound[name] if name in bound else arguments[name]
        # A missing value is left for later, when it fails its own row and not the whole map.
        if not (path in arguments or inputs.is_linked(name) or is_missing(value)):
            found = _follow(definition, placeholder, Typed(value, definition.declared[name]))
            quoted[path] = Typed(copy_of(found.value), found.declared)
    return FunctionCall(definition, around, bound, quoted), inputs


def _is_gap(value: object, declared: Declared) -> bool:
    """Whether a value is missing. For a `float`, a NaN is a value."""
    return is_missing(value) and not (declared.admits_nan and isinstance(value, Number))


def _typed(value: object) -> Typed:
    return value if isinstance(value, Typed) else Typed.of(value)


def _follow(definition: Definition, placeholder: Placeholder, value: Typed) -> Typed:
    from endturn.values.attributes import attribute_of

    try:
        for name in placeholder.attributes:
            value = attribute_of(value, name)
    except ValueError as error:
        raise definition.refusal(f"{{{placeholder.path}}}: {error}.") from None
    return value
