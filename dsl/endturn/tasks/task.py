"""`Task`: one piece of work with a typed result."""

from __future__ import annotations

from collections.abc import Coroutine, Iterable, Mapping, Sequence, Set
from types import EllipsisType, MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, Unpack, cast, overload

from typing_extensions import TypeForm, TypeVar

from endturn import scope
from endturn.errors import Attempt, EndTurnError, TaskDefinitionError, TaskFailed, TaskNotComplete
from endturn.options import validate_options
from endturn.sync import Caller
from endturn.tasks import end_turn
from endturn.tasks.arguments import as_attachments, require
from endturn.tasks.inputs import Inputs
from endturn.tasks.outcome import Outcome
from endturn.tasks.ref import Ref
from endturn.tasks.spec import SpecField, TaskSpec, Validator
from endturn.tasks.state import Subtasks, TaskState, id_of, next_serial
from endturn.tasks.status import TaskStatus
from endturn.text import kind_of, one_line
from endturn.usage import Usage
from endturn.values.validators import require_one_argument

if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Generator

    from pydantic_ai.messages import UserContent

    from endturn.events import Event
    from endturn.results.labels import ManyLabels, OneLabel
    from endturn.threads.thread import Thread
    from endturn_typing.options import TaskOptions

T_co = TypeVar("T_co", covariant=True, default=str)
R = TypeVar("R")


class Task(TaskStatus, Generic[T_co]):
    """One piece of work for a model, and in the end its result.

    `result_type` is a type, `["a", "b"]` to choose one label, or `[["a", "b"]]` to choose several.
    A `Task` inside `context` is run first and replaced by its result. `depends_on` tasks and
    subtasks are run first too, and the model is told how each ended.
    """

    name: SpecField[str | None] = SpecField()
    instructions: SpecField[str] = SpecField()
    attachments: SpecField[Sequence[UserContent]] = SpecField()
    prompt_template: SpecField[str | None] = SpecField()
    result_validator: SpecField[Validator | None] = SpecField()
    allow_fail: SpecField[bool] = SpecField()
    allow_skip: SpecField[bool] = SpecField()
    plan: SpecField[bool] = SpecField()

    spec: TaskSpec
    usage: Usage
    attempts: list[Attempt]
    """Each reply that was rejected, and why."""

    _id: str | None = None
    _parent: Task[Any] | None = None
    _subtasks: Subtasks | None = None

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
        result_type: object = str,
        *,
        name: str | None = None,
        context: Mapping[str, object] | None = None,
        attachments: Sequence[UserContent] | None = (),
        depends_on: Task[object] | Iterable[Task[object]] | None = (),
        parent: Task[object] | EllipsisType | None = ...,
        prompt_template: str | None = None,
        result_validator: Validator | None = None,
        allow_fail: bool = False,
        allow_skip: bool = False,
        plan: bool = False,
        **options: object,
    ) -> None:
        from endturn.results.compiler import compile_result
        from endturn.tasks.graph import as_task_list  # that module imports this one

        if not isinstance(instructions, str):
            raise TaskDefinitionError(f"instructions must be a string, not {kind_of(instructions)}.")
        if not (instructions.strip() or context or attachments or prompt_template):
            raise TaskDefinitionError("the task says nothing. Give it instructions.")
        require("name", name, str, "a string")
        require("context", context, Mapping, 'a dict, such as {"text": text}')
        require("parent", parent, (Task, EllipsisType), "a Task")
        earlier = [] if depends_on is None else as_task_list(depends_on)
        if result_validator is not None:
            require_one_argument(result_validator)

        around = scope.current_scope()
        spec = TaskSpec(
            instructions,
            compile_result(result_type),
            around.settings_with(validate_options(options), has_parent=parent is not ...),
            Inputs(context or {}),
            name,
            result_validator=result_validator,
            allow_fail=allow_fail,
            allow_skip=allow_skip,
            plan=plan,
            attachments=as_attachments(attachments),
            prompt_template=prompt_template,
        )
        self._start_from(spec, around.parent if parent is ... else parent)
        self.depends_on.update(earlier)

    @classmethod
    def from_spec(cls, spec: TaskSpec, parent: Task[object] | None = None) -> Task[Any]:
        """A task with this spec, which is taken as checked."""
        task = object.__new__(cls)
        task._start_from(spec, parent)
        return task

    def _start_from(self, spec: TaskSpec, parent: Task[object] | None) -> None:
        self.serial = next_serial()
        self.spec = spec
        self.depends_on: set[Task[Any]] = {link.task for link in spec.inputs.links}
        self.usage = Usage()
        self.attempts = []
        if parent is not None:
            self.parent = parent

    @property
    def id(self) -> str:
        """Eight hex digits, unique in this process."""
        return self._id or id_of(self.serial)

    def friendly_name(self) -> str:
        """The task as people would name it."""
        return f'Task {self.id} ("{one_line(self.name or self.instructions, 50)}")'

    def __repr__(self) -> str:
        return f"<{self.friendly_name()} {self.state}>"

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

    # The outcome

    @property
    def result(self) -> T_co:
        """The result. Raises `TaskNotComplete` before the end, and `TaskFailed` after a failure."""
        outcome = self.outcome
        if outcome is None:
            raise TaskNotComplete(
                f"{self.friendly_name()} is {self.state}. Run it before reading its result."
            )
        if outcome.state is TaskState.SUCCESSFUL:
            return cast(T_co, self.spec.result.present(outcome.value))
        if outcome.failure is not None:
            raise outcome.failure.with_traceback(None)
        if self.allow_skip:
            return cast(T_co, None)
        error = TaskFailed(f"{self.friendly_name()} was skipped. With allow_skip=True its result is None.")
        error.task = self
        raise error

    @property
    def ref(self) -> T_co:
        """The task itself, typed as its result, to pass as an argument of another task."""
        return cast(T_co, Ref(self))

    @property
    def probabilities(self) -> dict[Any, float] | None:
        """Each label's probability, if the result is a label and its source gave them."""
        answer = self.outcome and self.outcome.answer
        by_name = answer and answer.probabilities and answer.probabilities.get("result")
        return self.spec.result.probabilities(by_name) if by_name else None

    def finish(self, outcome: Outcome) -> None:
        """Take an outcome. A failure is tied to this task, and names it from now on."""
        if (failure := outcome.failure) is not None:
            failure.args = (f"{self.friendly_name()} failed: {one_line(outcome.error or '', 5000)}",)
            failure.task = self
        self.outcome = outcome  # before the state, which other threads read
        self.state = outcome.state

    # The result's type

    @property
    def result_type(self) -> Any:
        """The type or the labels, as they were given."""
        return self.spec.result.annotation

    def is_classifier(self) -> bool:
        return self.spec.result.labels is not None

    def get_result_type(self) -> Any:
        """The type that `mark_successful` takes: `int` or `list[int]` for labels that have indices."""
        return self.spec.result.raw_type()

    def get_result_type_str(self) -> str:
        """The legend of labels, or the JSON schema."""
        return self.spec.result.describe()

    def validate_result(self, raw: object) -> T_co:
        """Decode an answer, and pass it through `result_validator`. `ValueError` if it is rejected."""
        from endturn.tasks.validator import validated

        caller = Caller()
        return cast(T_co, caller.wait(validated(self.spec, raw, caller.offload)))

    # Setting the state by hand

    async def mark_running(self, thread: Thread | None = None) -> None:
        """Also adds the task's prompt to `thread`, or to its own thread if it has one."""
        self._require_incomplete()
        self.state = TaskState.RUNNING
        if thread := thread or self.spec.settings.thread:
            await thread.add_user_message_async(self.get_prompt())

    async def mark_successful(
        self, result: object = None, validate_result: bool = True, thread: Thread | None = None
    ) -> None:
        """`result` is an answer in the form of `get_result_type()`, or the value itself."""
        from endturn.tasks.validator import validated

        self._require_incomplete()
        if validate_result:
            result = await validated(self.spec, result)
        await self._mark(Outcome.success(result), thread)

    async def mark_failed(self, error: str | BaseException, thread: Thread | None = None) -> None:
        failure = TaskFailed(str(error))
        if isinstance(error, BaseException):
            failure.__cause__ = error
        await self._mark(Outcome.failed(failure), thread)

    async def mark_skipped(self, thread: Thread | None = None) -> None:
        await self._mark(Outcome.skipped(), thread)

    async def _mark(self, outcome: Outcome, thread: Thread | None) -> None:
        from endturn.tasks.prompt import outcome_as_json

        self._require_incomplete()
        self.finish(outcome)
        engine_records_it = self.transcript is not None and self.transcript.is_open
        if thread is not None and not engine_records_it:
            await thread.add_agent_message_async(outcome_as_json(self))

    def _require_incomplete(self) -> None:
        if self.is_complete():
            raise EndTurnError(f"{self.friendly_name()} is already {self.state}, which is final.")

    # Other tasks

    @property
    def parent(self) -> Task[Any] | None:
        return self._parent

    @parent.setter
    def parent(self, parent: Task[Any] | None) -> None:
        former, self._parent = self._parent, parent
        if former is not None and former is not parent:
            former.subtasks.discard(self)
        if parent is not None:
            parent.subtasks.add(self)

    @property
    def subtasks(self) -> Subtasks:
        if self._subtasks is None:
            self._subtasks = Subtasks(self)
        return self._subtasks

    @subtasks.setter
    def subtasks(self, tasks: Iterable[Task[Any]]) -> None:
        wanted = list(tasks)
        self.subtasks.clear()
        for each in wanted:
            each.parent = self

    @property
    def prerequisites(self) -> Set[Task[object]]:
        """The dependencies and the subtasks."""
        return self.depends_on.union(self._subtasks) if self._subtasks else self.depends_on

    def is_ready(self) -> bool:
        """Incomplete, with every dependency and subtask complete."""
        return self.is_incomplete() and all(map(Task.is_complete, self.prerequisites))

    def __enter__(self) -> Self:
        scope.enter(self, parent=self)
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self)

    # What the model is given

    @property
    def context(self) -> Mapping[str, Any]:
        """The inputs, as they were when the task was made."""
        return MappingProxyType(self.spec.inputs.values)

    def get_prompt(self) -> str | list[UserContent]:
        """A `<task>` block. If there are attachments, a list of that block and them."""
        from endturn.tasks.prompt import full_prompt

        return full_prompt(self).content

    def get_end_turn_tools(self) -> list[type[end_turn.EndTurn]]:
        """The tools that can end this task, each a class made for it."""
        built_in = [end_turn.made_for(self, base) for base in end_turn.built_in_endings(self.spec)]
        return [*built_in, *filter(end_turn.is_end_turn, self.spec.settings.tools)]

    def __getstate__(self) -> dict[str, object]:
        """A pickled task keeps its outcome, and not its model, tools or links."""
        from endturn.tasks.detached import detach

        return {
            "spec": detach(self),
            "outcome": self.outcome and self.outcome._replace(raised=None),
            "state": self.state,
            "usage": self.usage,
            "attempts": self.attempts,
            "transcript": self.transcript,
            "depends_on": set(),
            "serial": self.serial,
            "_id": self.id,
        }
