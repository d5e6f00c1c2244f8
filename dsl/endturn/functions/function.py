"""`@task`, and the object that it puts in a function's place."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self

from endturn.errors import TaskDefinitionError
from endturn.functions.definition import Definition
from endturn.functions.learning_methods import LearningMethods
from endturn.functions.pickling import Handles, handles_for
from endturn.functions.resuming import ResumeMethod
from endturn.functions.task_maker import TaskMaker
from endturn.options import validate_options
from endturn.sync import run_sync
from endturn.tasks.inputs import result_as_declared
from endturn.tasks.learned import Learned
from endturn.tasks.task import Task

if TYPE_CHECKING:
    from endturn.engine.preview import Preview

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

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        """Run the task and return its result. For an `async def` task, await it."""
        is_async = self.definition.is_async
        is_iterator = self.definition.result_type.item is not None
        # A caller that waits cannot change its arguments, so the body may have the very objects.
        task = TaskMaker(self, copying=is_async or is_iterator)(args, kwargs)
        if is_iterator:
            return self._iterate(task)
        return task.run_async() if is_async else task.run()

    def _iterate(self, task: Task[object]) -> object:
        from endturn.engine import api

        if task.spec.result.is_async:
            return AwaitableItems(api.items_async(task))
        return task.run_async() if self.definition.is_async else api.items(task)

    def task(self, /, *args: object, **kwargs: object) -> Task[object]:
        """The call as a `Task` that has not run yet. Other tasks may stand in for its arguments."""
        return TaskMaker(self, copying=True)(args, kwargs)

    def stream(self, /, *args: object, **kwargs: object) -> object:
        """Run the call and yield its events."""
        task = self.task(*args, **kwargs)
        return task.stream_async() if self.definition.is_async else task.stream()

    def preview(self, /, *args: object, **kwargs: object) -> Preview:
        """The instructions, prompt and tools that the call would send. It runs no body and no request."""
        from endturn.engine.preview import preview

        return run_sync(preview(self.task(*args, **kwargs)))

    def map(self, rows: object, /, *args: object, **kwargs: object) -> object:
        """The result for each row, given as the first parameter, in order.

        It finishes every row, and then raises `MapError` if any failed.
        """
        from endturn.functions.mapping import Rows, map_rows

        return map_rows(Rows(self, rows, args, kwargs), self.definition.is_async)

    def imap(self, rows: object, /, *args: object, **kwargs: object) -> object:
        """Each row's finished `Task`, in order, reading only a bounded number of rows ahead."""
        from endturn.functions.lazy_mapping import LazyMap
        from endturn.functions.mapping import Rows

        run = LazyMap(Rows(self, rows, args, kwargs))
        return run.tasks_async() if self.definition.is_async else run.tasks()

    def map_frame(self, frame: object, /, *, prefix: str = "", **keywords: object) -> object:
        """A pandas, polars or Arrow table, with each row's result and `error` as new columns.

        Columns fill parameters by name, and `keywords` fill the rest. `prefix` goes before each new name.
        """
        from endturn.functions.frame_mapping import map_frame

        return map_frame(self, frame, prefix, keywords)

    def with_options(self, **options: object) -> Self:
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

    def __reduce__(self) -> tuple[object, ...]:
        if self._original is None:
            return self._handles.reduced(type(self))
        return _restore, (self._original, self.layers[1:], self.bound, self.learned)

    def __setstate__(self, attributes: Callable[[], dict[str, object]]) -> None:
        if not vars(self):  # or it was found by its name
            vars(self).update(attributes())

    @functools.cached_property
    def _handles(self) -> Handles:
        inner = self.definition.inner
        return handles_for(self, inner.__module__, f"{inner.__qualname__}._handles")

    def __repr__(self) -> str:
        return f"<task function {self.definition.inner.__qualname__}>"

    def as_tool(self) -> Callable[..., Awaitable[object]]:
        """A plain async function with the same signature, from which pydantic-ai makes a tool."""
        from endturn.values.tool_results import tool_result_data

        async def tool(*args: object, **kwargs: object) -> object:
            task = self.task(*args, **kwargs)
            await task.run_async()
            result = result_as_declared(task)
            return tool_result_data(result.value, result.declared)

        annotations = {name: self.definition.annotations[name] for name in self.__signature__.parameters}
        parameters = [
            p.replace(annotation=annotations[name]) for name, p in self.__signature__.parameters.items()
        ]
        tool.__name__, tool.__doc__ = self.definition.name, self.definition.instructions
        tool.__annotations__ = annotations
        vars(tool)["__signature__"] = inspect.Signature(parameters)
        return tool


class _TaskMethod(TaskFunction):
    """It passes for a function until its class exists, or a pydantic model would take it for a field.

    No longer than that: cloudpickle would copy it as the plain function under it.
    """

    _is_in_class = False
    __class__ = property(lambda self: _TaskMethod if self._is_in_class else FunctionType)
    __globals__ = property(lambda self: self.definition.inner.__globals__)
    __closure__ = property(lambda self: self.definition.inner.__closure__)

    def __set_name__(self, owner: type, name: str) -> None:
        self._is_in_class = True


def _restore(
    original: TaskFunction, layers: tuple[dict[str, Any], ...], bound: tuple[object, ...], learned: Learned
) -> TaskFunction:
    restored = original.__get__(bound[0]) if bound else original
    return restored.variant(layers=(*original.layers, *layers), learned=learned)


class AwaitableItems:
    """What an `AsyncIterator` task returns. `async for` works on it with or without `await` first."""

    def __init__(self, items: AsyncGenerator[object, None]) -> None:
        self._items = items

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[object]:
        return self._items.__anext__()

    def aclose(self) -> Awaitable[None]:
        return self._items.aclose()

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


def task(function: Any = None, /, **options: object) -> Any:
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
