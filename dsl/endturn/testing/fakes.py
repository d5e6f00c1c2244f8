"""Answers for task functions that come from the test."""

from __future__ import annotations

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar, overload

from endturn.errors import TaskDefinitionError, TaskFailed
from endturn.functions.definition import Definition
from endturn.functions.function import TaskFunction
from endturn.results.annotations import admits_none
from endturn.results.context import CallContext
from endturn.tasks.call import FunctionCall
from endturn.tasks.inputs import Inputs
from endturn.tasks.outcome import Outcome
from endturn.tasks.spec import TaskSpec
from endturn.tasks.task import Task
from endturn.testing.problems import Problems
from endturn.text import one_line
from endturn.values.signatures import signature_of
from endturn.values.walk import copy_of_result

if TYPE_CHECKING:
    from endturn.results.quote import Quote
    from endturn.results.scored import Scored
    from endturn_typing import AnyTaskFunction

T = TypeVar("T")


Answerer = Callable[[TaskSpec], Outcome]


class _Fake(NamedTuple):
    """A task function, and what answers in its place."""

    function: TaskFunction
    answer: Answerer


class FakeRegistry:
    """One test's fakes, and the calls that it has seen."""

    def __init__(self) -> None:
        self.fakes: list[_Fake] = []
        self.calls: list[tuple[FunctionCall, dict[str, Any]]] = []

    def answer(self, task: Task[object]) -> Outcome | None:
        """The outcome from the latest fake of the task's function."""
        spec, call = task.spec, task.spec.call
        if call is None:
            return None
        self.calls.append((call, Inputs(spec.inputs.resolved()).values))  # a copy: the caller may change them
        for fake in reversed(self.fakes):
            if _is_call_of(fake.function, call):
                outcome: Outcome = fake.answer(spec)
                return outcome
        return None


class FakeTasks:
    """The fixture `fake_tasks`. A fake stands for the whole call: no body, validator or request runs."""

    def __init__(self, registry: FakeRegistry, problems: Problems) -> None:
        self._registry = registry
        self._problems = problems

    # mypy leaves a parameter with `Callable[..., T]` in it for a second pass. So `function` alone decides
    # T, and a wrong `value` is an error. With a plain `value: T`, T would widen until both fitted.
    @overload
    def returns(
        self,
        function: AnyTaskFunction[..., Iterator[T] | AsyncIterator[T]],
        value: Iterable[T] | Callable[..., Iterable[T]],
        /,
    ) -> None: ...
    @overload
    def returns(
        self, function: AnyTaskFunction[..., Scored[T] | None], value: T | Callable[..., T], /
    ) -> None: ...
    @overload
    def returns(
        self, function: AnyTaskFunction[..., Quote | None], value: str | Callable[..., str], /
    ) -> None: ...
    @overload
    def returns(
        self, function: AnyTaskFunction[..., list[Quote]], value: list[str] | Callable[..., list[str]], /
    ) -> None: ...
    @overload
    def returns(self, function: AnyTaskFunction[..., T], value: T | Callable[..., T], /) -> None: ...
    def returns(self, function: AnyTaskFunction[..., Any], value: Any, /) -> None:
        """Answer each call with `value`, or, if that is a function, with its result for the same arguments.

        For an iterator, give the items. A value of the wrong type raises `TaskDefinitionError` here.
        """
        __tracebackhide__ = True
        faked = _task_function(function)
        definition = faked.definition
        try:
            fixed = _outcome_of(definition, value).value
        except ValueError as error:
            if not callable(value) or isinstance(value, type):
                raise definition.refusal(f"the fake is {_misfit(definition, value, error)}") from None
            _require_same_parameters(faked, value)
            self._add(faked, partial(_computed, definition, value))
        else:
            is_labels = definition.result_type.labels is not None
            self._add(faked, lambda _: copy_of_result(fixed, is_labels))

    def _add(self, function: TaskFunction, value_for: Callable[[Mapping[str, object]], object]) -> None:
        definition = function.definition

        def answer(spec: TaskSpec) -> Outcome:
            value = value_for(spec.arguments)
            try:
                return _outcome_of(definition, value, spec.call_context())
            except ValueError as error:
                raise self._problems.add(f"the fake returned {_misfit(definition, value, error)}") from None

        self._registry.fakes.append(_Fake(function, answer))

    def raises(self, function: AnyTaskFunction[..., object], error: Exception | type[Exception], /) -> None:
        """Fail each call with `error`. A direct call raises it; in a map or graph it fails that task."""
        __tracebackhide__ = True
        faked = _task_function(function)
        made = error() if isinstance(error, type) and issubclass(error, Exception) else error
        if not isinstance(made, Exception):
            raise faked.definition.refusal(f"raises() takes an exception, not {one_line(repr(error), 100)}.")

        def fail(_: Mapping[str, object]) -> NoReturn:
            raise _unattached(made)

        self._add(faked, fail)

    def calls(self, function: AnyTaskFunction[..., object], /) -> list[dict[str, Any]]:
        """The arguments of each call so far, faked or not, by name and with defaults. Without `self`."""
        __tracebackhide__ = True
        wanted = _task_function(function)
        return [arguments for call, arguments in self._registry.calls if _is_call_of(wanted, call)]


def _computed(
    definition: Definition, compute: Callable[..., object], arguments: Mapping[str, object]
) -> object:
    call = _call_with(definition.signature, arguments)
    return compute(*call.args, **call.kwargs)


def _task_function(given: object) -> TaskFunction:
    __tracebackhide__ = True
    # A decorator above @task leaves the task function in `__wrapped__`.
    found = inspect.unwrap(given, stop=lambda f: isinstance(f, TaskFunction)) if callable(given) else given
    if not isinstance(found, TaskFunction):
        raise TaskDefinitionError(
            f"fake_tasks takes a function made with @task, not {one_line(repr(given), 100)}."
        )
    return found


def _is_call_of(function: TaskFunction, call: FunctionCall) -> bool:
    """`with_options` variants share a definition. A method taken from an instance means that one alone."""
    return call.definition is function.definition and all(
        any(instance is each for each in call.bound.values()) for instance in function.bound
    )


def _outcome_of(definition: Definition, value: object, context: CallContext | None = None) -> Outcome:
    """The outcome that a fake's value stands for, or `ValueError`."""
    result = definition.result_type
    if value is None and definition.own.get("allow_skip") and not admits_none(result.annotation):
        return Outcome.skipped("fake")
    if result.item and isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        value = list(value)
    return Outcome.success(result.check(value, context), "fake")


def _misfit(definition: Definition, value: Any, error: ValueError) -> str:
    from endturn.results.result_type import explain

    return f"{one_line(repr(value), 100)}, which is no valid {definition.result_type}: {explain(error)}"


def _call_with(signature: inspect.Signature, arguments: Mapping[str, Any]) -> inspect.BoundArguments:
    """A call with just these arguments, so without `self`."""
    parameters = [each for each in signature.parameters.values() if each.name in arguments]
    call = signature.replace(parameters=parameters).bind_partial()
    call.arguments.update(arguments)
    return call


def _require_same_parameters(function: TaskFunction, compute: Callable[..., Any]) -> None:
    __tracebackhide__ = True
    definition = function.definition
    if inspect.iscoroutinefunction(compute) or inspect.isasyncgenfunction(compute):
        raise definition.refusal("a fake cannot be async, even for an async task. Use a plain function.")
    try:
        accepted = signature_of(compute)
    except ValueError:  # some built-in functions do not tell
        return
    parameters = list(definition.signature.parameters.values())
    own = parameters[definition.takes_self or bool(function.bound) :]
    names = [each.name for each in own if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    call = _call_with(definition.signature, dict.fromkeys(names))
    try:
        accepted.bind(*call.args, **call.kwargs)
    except TypeError as error:
        raise definition.refusal(f"the fake must take ({', '.join(names)}): {error}.") from None


def _unattached(error: Exception) -> Exception:
    """The error for one call. A `TaskFailed` is copied, since the engine ties it to its task."""
    if not isinstance(error, TaskFailed):
        return error.with_traceback(None)
    fresh = copy.copy(error)
    fresh.__cause__ = error.__cause__
    vars(fresh).pop("task", None)
    return fresh
