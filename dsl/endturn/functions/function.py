"""`@task`, and the object that it puts in a function's place."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self

from endturn import scope
from endturn.errors import TaskDefinitionError
from endturn.functions.definition import Definition
from endturn.functions.learning_methods import LearningMethods
from endturn.functions.resuming import ResumeMethod
from endturn.options import OPTION_NAMES, validate_options
from endturn.sync import run_sync
from endturn.tasks.call import capture_call
from endturn.tasks.inputs import result_as_data
from endturn.tasks.learned import Learned
from endturn.tasks.task import Task
from endturn.values.walk import copy_of, frozen_if_array

if TYPE_CHECKING:
    from endturn.engine.preview import Preview
    from endturn.functions.mapping import MapRun

_OWN_OPTIONS = ("result_validator", "allow_fail", "allow_skip", "plan")


class TaskFunction(LearningMethods, ResumeMethod):
    """A function that a model answers. Its static types are in `endturn_typing`."""

    bound: tuple[object, ...] = ()
    learned = Learned()
    _original: TaskFunction | None = None

    def __init__(self, definition: Definition, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, definition.function)
        self.definition = definition
        self.layers: tuple[dict[str, Any], ...] = (options,)
        # With these, `inspect.iscoroutinefunction` sees a function, and frameworks await async tasks.
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(self, name, getattr(definition.inner, name))
        self.__signature__ = definition.signature

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the task and return its result. For an `async def` task, await it."""
        definition = self.definition
        result_type = definition.result_type
        if result_type.item is not None:
            return self._iterate(self.task(*args, **kwargs))
        if definition.is_async:
            return self.task(*args, **kwargs).run_async()
        # The caller waits, so its arguments cannot change, and the body may have the very objects.
        return self._maker(copying=False)(args, kwargs).run()

    def _iterate(self, task: Task[Any]) -> Any:
        from endturn.engine import api

        if task.spec.result.is_async:
            return AwaitableItems(api.items_async(task))
        return task.run_async() if self.definition.is_async else api.items(task)

    def _maker(self, copying: bool = True) -> _TaskMaker:
        return _TaskMaker(self, copying)

    def task(self, /, *args: Any, **kwargs: Any) -> Task[Any]:
        """The call as a `Task` that has not run yet. Other tasks may stand in for its arguments."""
        return self._maker()(args, kwargs)

    def stream(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the call and yield its events."""
        task = self.task(*args, **kwargs)
        return task.stream_async() if self.definition.is_async else task.stream()

    def preview(self, /, *args: Any, **kwargs: Any) -> Preview:
        """The instructions, prompt and tools that the call would send. It runs no body and no request."""
        from endturn.engine.preview import preview

        return run_sync(preview(self.task(*args, **kwargs)))

    def map(self, rows: Iterable[Any], /, *args: Any, **kwargs: Any) -> Any:
        """The result for each row, given as the first parameter, in order.

        It finishes every row, and then raises `MapError` if any failed.
        """
        mapping = self._mapping(rows, args, kwargs)
        return mapping.results_async() if self.definition.is_async else mapping.results()

    def imap(self, rows: Iterable[Any], /, *args: Any, **kwargs: Any) -> Any:
        """Each row's finished `Task`, in order, reading only a bounded number of rows ahead."""
        mapping = self._mapping(rows, args, kwargs)
        return mapping.tasks_async() if self.definition.is_async else mapping.tasks()

    def _mapping(self, rows: Iterable[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> MapRun:
        from endturn.functions.mapping import MapRun

        first = next(iter(self.__signature__.parameters.values()), None)
        if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
            raise self.definition.refusal("map gives each row as the first positional argument. Add one.")
        # Rows share one copy of the other arguments, unless a body could change it.
        make = self._maker(copying=self.definition.has_body)
        make.bind((None, *args), kwargs)  # a mistake in the other arguments is no row's fault
        others, keywords = copy_of((args, kwargs), frozen_if_array)
        _ = self.definition.result_type

        def task_for(row: Any) -> Task[Any]:
            return make((row if self.definition.has_body else copy_of(row), *others), keywords)

        return MapRun(self.definition, make.settings, rows, task_for)

    def with_options(self, **options: Any) -> Self:
        """The same function, with these options on top of its own."""
        return self.variant(layers=(*self.layers, validate_options(options)))

    def variant(self, **changes: object) -> Self:
        """A copy of this function, with other values for some of its attributes."""
        variant = object.__new__(type(self))
        vars(variant).update(vars(self), _original=self._original or self, **changes)
        return variant

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        return self if instance is None or self.bound else self._bound_to(instance)

    def _bound_to(self, instance: object) -> Self:
        signature = self.definition.signature
        without_self = signature.replace(parameters=list(signature.parameters.values())[1:])
        return self.variant(bound=(instance,), __signature__=without_self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TaskFunction):
            return NotImplemented
        return self._identity() == other._identity() and self.layers == other.layers

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, ...]:
        return id(self.definition), *map(id, self.learned), *map(id, self.bound)

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._original is None:
            return str(self.definition.inner.__qualname__)
        return _restore, (self._original, self.layers[1:], self.bound, self.learned)

    def __repr__(self) -> str:
        return f"<task function {self.definition.inner.__qualname__}>"

    def as_tool(self) -> Callable[..., Awaitable[Any]]:
        """A plain async function with the same signature, from which pydantic-ai makes a tool."""

        async def tool(*args: Any, **kwargs: Any) -> Any:
            task = self.task(*args, **kwargs)
            await task.run_async()
            return result_as_data(task)

        annotations = {name: self.definition.annotations[name] for name in self.__signature__.parameters}
        parameters = [
            p.replace(annotation=annotations[name]) for name, p in self.__signature__.parameters.items()
        ]
        tool.__name__, tool.__doc__ = self.definition.name, self.definition.instructions
        tool.__annotations__ = annotations
        vars(tool)["__signature__"] = inspect.Signature(parameters)
        return tool


class _TaskMethod(TaskFunction):
    """It passes for a function, or a pydantic model would take it for a field and refuse it."""

    __class__ = property(lambda _: FunctionType)
    __globals__ = property(lambda self: self.definition.inner.__globals__)
    __closure__ = property(lambda self: self.definition.inner.__closure__)


def _restore(
    original: TaskFunction, layers: tuple[dict[str, Any], ...], bound: tuple[object, ...], learned: Learned
) -> TaskFunction:
    restored = original.__get__(bound[0]) if bound else original
    return restored.variant(layers=(*original.layers, *layers), learned=learned)


class _TaskMaker:
    """Makes a function's tasks under the options that were in force when it was created."""

    def __init__(self, function: TaskFunction, copying: bool) -> None:
        self._function, self._copying = function, copying
        self._around = scope.current_scope()
        self.settings = self._around.settings_with(*function.layers)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        definition = self._function.definition
        try:
            bound = definition.signature.bind(*self._function.bound, *args, **kwargs)
        except TypeError as error:
            options = [
                name for name in kwargs if name in OPTION_NAMES - definition.signature.parameters.keys()
            ]
            hint = f". For the option, use .with_options({options[0]}=...)" if options else ""
            raise TypeError(f"{definition.inner.__qualname__}() {error}{hint}") from None
        if len(bound.arguments) < len(definition.signature.parameters):
            bound.apply_defaults()
        return bound.arguments

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Task[Any]:
        definition = self._function.definition
        has_self = definition.takes_self or bool(self._function.bound)
        arguments = self.bind(args, kwargs)
        call, inputs = capture_call(definition, arguments, has_self, self._around.settings, self._copying)
        return Task.from_spec(call.spec(inputs, self.settings, self._function.learned), self._around.parent)


class AwaitableItems:
    """What an `AsyncIterator` task returns. `async for` works on it with or without `await` first."""

    def __init__(self, items: AsyncGenerator[Any, None]) -> None:
        self._items = items

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[Any]:
        return self._items.__anext__()

    def aclose(self) -> Awaitable[None]:
        return self._items.aclose()

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


def task(function: Any = None, /, **options: Any) -> Any:
    """Make a function one that a model answers, with a value of its return type.

    The docstring gives the instructions. Use it bare, or with options: `@task(model=...)`.
    """
    given = dict(options)
    own = {name: given.pop(name) for name in _OWN_OPTIONS if name in given}
    layer = validate_options(given)
    instructions = "".join(layer.pop("instructions", ()))

    def decorate(function: Any) -> Any:
        if isinstance(function, classmethod):
            raise TaskDefinitionError("A task cannot be a classmethod. Make it a staticmethod or a method.")
        if isinstance(function, staticmethod):
            return staticmethod(decorate(function.__func__))
        definition = Definition(function, own, instructions)
        return (_TaskMethod if definition.takes_self else TaskFunction)(definition, layer)

    return decorate if function is None else decorate(function)
