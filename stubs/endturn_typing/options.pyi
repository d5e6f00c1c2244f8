"""The keyword arguments of each call. They are closed, because ty lets any name into an open TypedDict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic_ai.messages import UserContent

from endturn.options import CommonOptions
from endturn.tasks.task import Task

class _EndingOptions(CommonOptions, total=False):
    # Loose, since a type variable here would widen a `Literal` result. The plugin checks it.
    result_validator: Callable[[Any], object] | None
    allow_fail: bool
    plan: bool

class _TaskOptions(_EndingOptions, total=False):
    name: str | None
    context: Mapping[str, object] | None
    attachments: Sequence[UserContent]
    depends_on: Task[Any] | Iterable[Task[Any]] | None
    parent: Task[Any] | None
    prompt_template: str | None

class ScopeOptions(CommonOptions, total=False, closed=True):
    instructions: str | None

class DecoratorOptions(_EndingOptions, total=False, closed=True):
    instructions: str | None

class TaskOptions(_TaskOptions, total=False, closed=True): ...

class OneLinerOptions(_TaskOptions, total=False, closed=True):
    instructions: str | None

class PlanOptions(CommonOptions, total=False, closed=True):
    context: Mapping[str, object] | None
