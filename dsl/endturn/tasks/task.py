"""`Task`: one piece of work with a typed result."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence, Set
from types import EllipsisType, MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, Unpack, cast, overload

from typing_extensions import TypeForm, TypeVar

from endturn import scope
from endturn.errors import TaskDefinitionError, TaskFailed, TaskNotComplete
from endturn.options import Handler, Settings, validate_options
from endturn.sync import Offload, run_sync
from endturn.tasks import end_turn
from endturn.tasks.inputs import Inputs
from endturn.tasks.lifecycle import Lifecycle
from endturn.tasks.ref import Ref
from endturn.tasks.state import Subtasks, TaskState, next_serial
from endturn.usage import Usage
from endturn.values.walk import copy_of_result

if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Generator
    from concurrent.futures import Future

    from pydantic_ai.messages import UserContent

    from endturn.events import Event
    from endturn.results.labels import ManyLabels, OneLabel
    from endturn.threads.thread import Thread
    from endturn.values.serialise import Serialiser
    from endturn_typing.options import TaskOptions

T_co = TypeVar("T_co", covariant=True, default=str)
R = TypeVar("R")


class Task(Lifecycle, Generic[T_co]):
    """One piece of work for a model, and in the end its result.

    `result_type` is a type, `["a", "b"]` to choose one label, or `[["a", "b"]]` to choose several.
    A `Task` inside `context` is run first and replaced by its result. `depends_on` tasks and
    subtasks are run first too, and the model is told how each ended.
    """

    result_type: Any
    attachments: Sequence[UserContent] = ()
    prompt_template: str | None = None
    allow_fail = False
    allow_skip = False
    plan = False

    _parent: Task[Any] | None = None
    _children: Mapping[Task[Any], None] = MappingProxyType({})
    _crash: BaseException | None = None  # what a direct call raises in place of TaskFailed
    _waiters: list[Future[None]] | None = None  # a list while the engine holds the task

    # fmt: off
    @overload
    def __init__(self: Task[str], instructions: str, *, allow_skip: Literal[False] = False, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[str | None], instructions: str, *, allow_skip: bool, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[list[R]], instructions: str, result_type: ManyLabels[R], *, allow_skip: Literal[False] = False, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[list[R] | None], instructions: str, result_type: ManyLabels[R], *, allow_skip: bool, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[R], instructions: str, result_type: OneLabel[R], *, allow_skip: Literal[False] = False, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[R | None], instructions: str, result_type: OneLabel[R], *, allow_skip: bool, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[R], instructions: str, result_type: TypeForm[R], *, allow_skip: Literal[False] = False, **options: Unpack[TaskOptions]) -> None: ...
    @overload
    def __init__(self: Task[R | None], instructions: str, result_type: TypeForm[R], *, allow_skip: bool, **options: Unpack[TaskOptions]) -> None: ...
    # fmt: on
    def __init__(
        self,
        instructions: str,
        result_type: Any = str,
        *,
        name: str | None = None,
        context: Mapping[str, object] | None = None,
        attachments: Sequence[UserContent] = (),
        depends_on: Iterable[Task[Any]] = (),
        parent: Task[Any] | EllipsisType | None = ...,
        prompt_template: str | None = None,
        result_validator: Callable[[Any], Any] | None = None,
        allow_fail: bool = False,
        allow_skip: bool = False,
        plan: bool = False,
        **options: Any,
    ) -> None:
        from endturn.results.compiler import compile_result

        if not isinstance(instructions, str):
            raise TaskDefinitionError(f"instructions must be a string, not a {type(instructions).__name__}.")
        if not (instructions.strip() or context or attachments or prompt_template):
            raise TaskDefinitionError("the task says nothing. Give it instructions.")
        if not isinstance(context, Mapping | None):
            raise TaskDefinitionError('context= takes a dict, such as {"text": text}.')
        earlier = [depends_on] if isinstance(depends_on, Task) else list(depends_on)
        if not all(isinstance(each, Task) for each in earlier):
            raise TaskDefinitionError("depends_on= takes Task objects. Make one with `function.task(...)`.")
        self.instructions, self.result_type, self.name = instructions, result_type, name
        self.attachments, self.prompt_template = tuple(attachments), prompt_template
        self.result_validator = result_validator
        self.allow_fail, self.allow_skip, self.plan = allow_fail, allow_skip, plan
        self._type = compile_result(result_type)
        around = scope.current_scope()
        settings = around.settings.merged(validate_options(options))
        self._begin(settings, Inputs(context or {}), around.parent if parent is ... else parent)
        self.depends_on.update(earlier)

    def _begin(self, settings: Settings, inputs: Inputs, parent: Task[Any] | None) -> None:
        self._serial = next_serial()
        self._settings = settings
        self._inputs = inputs
        self.depends_on: set[Task[Any]] = {link.task for link in inputs.links}
        self.usage = Usage()
        self.attempts = []
        if parent is not None:
            self.parent = parent

    # Running. These are the one place where this layer reaches up to the engine.

    def run(self) -> T_co:
        """Run the task, after all that it depends on, and return its result."""
        from endturn.engine import api

        return api.run(self)

    # With `Any` for the first two, mypy would type `asyncio.gather` of this as `Any`.
    def run_async(self) -> Coroutine[object, None, T_co]:
        from endturn.engine import api

        return api.run_async(self)

    def stream(self) -> Generator[Event, None, None]:
        """Run the task and yield its events. A failure raises after the last one."""
        from endturn.engine import api

        return api.stream(self)

    def stream_async(self) -> AsyncGenerator[Event, None]:
        from endturn.engine import api

        return api.stream_async(self)

    # The result

    @property
    def result(self) -> T_co:
        """The result. Raises `TaskNotComplete` before the end, and `TaskFailed` after a failure."""
        if self.state is TaskState.SUCCESSFUL:
            return cast(T_co, self._type.present(self._value))
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if self.is_incomplete():
            raise TaskNotComplete(
                f"{self.friendly_name()} is {self.state}. Run it before reading its result."
            )
        if self.allow_skip:
            return cast(T_co, None)
        error = TaskFailed(f"{self.friendly_name()} was skipped. With allow_skip=True its result is None.")
        error.task = self
        raise error

    @property
    def ref(self) -> T_co:
        """The task itself, typed as its result, to pass as an argument of another task."""
        return cast(T_co, Ref(self))

    def _as_input(self, as_data: bool) -> Any:
        if self.is_successful():
            if as_data:
                return self._type.as_data(self._value)
            # A body may change its argument.
            return self._type.present(copy_of_result(self._value, self.is_classifier()))
        return None if self.is_skipped() else f"(the result of {self.name or 'an earlier task'})"

    def is_classifier(self) -> bool:
        return self._type.labels is not None

    def get_result_type(self) -> Any:
        """The type that the model answers in: `int` or `list[int]` for labels that go by index."""
        return self._type.raw_type()

    def get_result_type_str(self) -> str:
        """The legend of labels, or the JSON schema."""
        return self._type.describe()

    def validate_result(self, raw: object) -> T_co:
        """Decode an answer, and pass it through `result_validator`. `ValueError` if it is refused."""
        value = self._type.coerce(raw)
        if self.result_validator is not None:
            returned = self.result_validator(value)
            value = self._rechecked(value, run_sync(returned) if inspect.iscoroutine(returned) else returned)
        return cast(T_co, value)

    # Setting the state by hand

    async def mark_running(self, thread: Thread | None = None) -> None:
        """Also adds the task's prompt to `thread`, or to its own thread if it has one."""
        self._move_to(TaskState.RUNNING)
        if thread := thread or self._settings.thread:
            await thread.add_user_message_async(self.get_prompt())

    async def mark_successful(
        self, result: object = None, validate_result: bool = True, thread: Thread | None = None
    ) -> None:
        """`result` is an answer in the form of `get_result_type()`, or the value itself."""
        if validate_result and self.is_incomplete():
            result = await self._approved(self._type.coerce(result))
        self._succeed(result)
        await self._tell(thread)

    async def mark_failed(self, error: str | BaseException, thread: Thread | None = None) -> None:
        self._move_to(TaskState.FAILED)
        failure = TaskFailed(str(error))
        failure.__cause__ = error if isinstance(error, BaseException) else None
        self._fail(failure)
        await self._tell(thread)

    async def mark_skipped(self, thread: Thread | None = None) -> None:
        self._move_to(TaskState.SKIPPED)
        await self._tell(thread)

    async def _tell(self, thread: Thread | None) -> None:
        from endturn.tasks.prompt import outcome_of
        from endturn.values.serialise import Serialiser

        if thread is not None and self._waiters is None:  # the engine records its own turns
            await thread.add_agent_message_async(Serialiser().as_object(outcome_of(self)))

    # Other tasks

    @property
    def parent(self) -> Task[Any] | None:
        return self._parent

    @parent.setter
    def parent(self, parent: Task[Any] | None) -> None:
        if self._parent is not None:
            del vars(self._parent)["_children"][self]
        self._parent = parent
        if parent is not None:
            vars(parent).setdefault("_children", {})[self] = None

    @property
    def subtasks(self) -> Subtasks:
        return Subtasks(self)

    @subtasks.setter
    def subtasks(self, tasks: Iterable[Task[Any]]) -> None:
        wanted = list(tasks)
        self.subtasks.clear()
        for each in wanted:
            each.parent = self

    def _prerequisites(self) -> Set[Task[Any]]:
        return self.depends_on.union(self._children) if self._children else self.depends_on

    def is_ready(self) -> bool:
        """Incomplete, with every dependency and subtask complete."""
        return self.is_incomplete() and all(each.is_complete() for each in self._prerequisites())

    def __enter__(self) -> Self:
        scope.enter(self, parent=self)
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self)

    # What the model is given

    @property
    def context(self) -> Mapping[str, Any]:
        """The inputs, as they were when the task was made."""
        return MappingProxyType(self._inputs.values)

    def get_prompt(self) -> str | list[UserContent]:
        """A `<task>` block. If there are attachments, a list of that block and them."""
        from endturn.tasks.prompt import full_prompt

        return full_prompt(self).content

    def get_end_turn_tools(self) -> list[type[end_turn.EndTurn]]:
        """The tools that can end this task, each a class made for it."""
        own = [tool for tool in self._settings.tools if end_turn.is_end_turn(tool)]
        return [*(end_turn.made_for(self, base) for base in self._endings()), *cast("list[Any]", own)]

    def _endings(self) -> list[type[end_turn.EndTurn]]:
        offered: dict[type[end_turn.EndTurn], bool] = {
            end_turn.MarkTaskSuccessful: True,
            end_turn.MarkTaskFailed: self.allow_fail,
            end_turn.MarkTaskSkipped: self.allow_skip,
            end_turn.PlanSubtasks: self.plan,
        }
        return [ending for ending, is_offered in offered.items() if is_offered]

    # What a task function's tasks do differently

    def _brief(self, serialiser: Serialiser) -> tuple[str, bool, str | None]:
        """The instructions, whether they are the same in every call, and the context as JSON."""
        values = self._inputs.resolved(as_data=True)
        return self.instructions, True, serialiser.as_object(values) if values else None

    def _admits_none(self, name: str, depth: int) -> bool:
        return True

    async def _run_body(self, offload: Offload, handlers: tuple[Handler, ...]) -> None:
        """Run any Python that comes before the model. It may complete the task."""

    def __reduce__(self) -> tuple[Any, ...]:
        from endturn.tasks.snapshot import Snapshot, data_of

        return object.__new__, (Snapshot,), data_of(self)
