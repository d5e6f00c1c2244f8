"""The options that `@task`, `.with_options`, `Task` and `using` share, and how they combine."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, TypedDict, TypeVar, get_args

from endturn.errors import PendingCall, TaskDefinitionError
from endturn.locations import Location, store_location
from endturn.text import kind_of, one_line

if TYPE_CHECKING:
    from pydantic_ai import Tool
    from pydantic_ai.models import Model
    from pydantic_ai.settings import ModelSettings

    from endturn.actors.actor import Actor
    from endturn.budgets import Budget
    from endturn.events import Event
    from endturn.pacing import RateLimit
    from endturn.tasks.outcome import Outcome
    from endturn.tasks.task import Task
    from endturn.threads.memory import Memory
    from endturn.threads.thread import Thread

Handler: TypeAlias = "Callable[[Event], object]"
ToolLike: TypeAlias = "Callable[..., object] | Tool[Any]"
Approver: TypeAlias = "Callable[[PendingCall], bool | Awaitable[bool]]"
ModelChoice: TypeAlias = "str | Model | None"
OutputMode: TypeAlias = Literal["auto", "tool", "json", "text"]
Layer: TypeAlias = dict[str, Any]
"""Options that were given together, after `validate_options`."""

T = TypeVar("T")


class CommonOptions(TypedDict, total=False):
    """The options but `instructions`, which `Task` and `run` take as their first argument."""

    model: str | Model | Sequence[str | Model] | None
    model_settings: ModelSettings | None
    output_mode: OutputMode
    votes: int
    agent: Actor | None
    tools: Sequence[ToolLike]
    approve: Approver | None
    memories: Sequence[Memory]
    thread: Thread | None
    handlers: Sequence[Handler]
    retries: int
    timeout: float | None
    max_turns: int
    concurrency: int
    rate_limit: RateLimit | None
    batch_size: int
    batch_api: bool
    cache: Location | None


class Runner(Protocol):
    """Runs task functions somewhere other than this process."""

    window: int
    """How many tasks it wants in hand at once. It takes the place of `concurrency`."""

    def accept(self, task: Task[object]) -> None:
        """Raise if the task cannot be run there. Every task of a map or graph passes here first."""

    async def run(self, task: Task[object]) -> Outcome:
        """The outcome of a ready task."""


class Settings(NamedTuple):
    """The options in force, after every layer that gave some."""

    model: ModelChoice | tuple[str | Model, ...] = None
    model_settings: ModelSettings | None = None
    output_mode: OutputMode = "auto"
    votes: int = 1
    agent: Actor | None = None
    agent_outranks_model: bool = False
    instructions: tuple[str, ...] = ()
    tools: tuple[ToolLike, ...] = ()
    approve: Approver | None = None
    memories: tuple[Memory, ...] = ()
    thread: Thread | None = None
    handlers: tuple[Handler, ...] = ()
    retries: int = 3
    timeout: float | None = None
    max_turns: int = 25
    concurrency: int = 16
    rate_limit: RateLimit | None = None
    batch_size: int = 1
    batch_api: bool = False
    cache: str | None = None
    budgets: tuple[Budget, ...] = ()
    runner: Runner | None = None

    def merged(self, layer: Layer) -> Settings:
        """These settings with a more specific layer on top."""
        if not layer:
            return self
        changes = dict(layer)
        for name in _ADDING.intersection(layer):
            changes[name] = without_repeats((*getattr(self, name), *layer[name]))
        if "model_settings" in layer and self.model_settings:
            changes["model_settings"] = {**self.model_settings, **layer["model_settings"]}
        if "model" in layer or "agent" in layer:
            changes["agent_outranks_model"] = "model" not in layer
        return self._replace(**changes)

    def private_differences(self, other: Settings) -> set[str]:
        """The names of the private options in which `other` differs."""
        return {name for name in _PRIVATE if getattr(self, name) != getattr(other, name)}

    def shared_with(self, other: Settings) -> Settings:
        """These settings, less whatever is private and not in `other` too."""
        shared: Layer = {}
        for name in self.private_differences(other):
            if name in _ADDING:
                shared[name] = tuple(item for item in getattr(self, name) if item in getattr(other, name))
            else:
                shared[name] = None
        return self._replace(**shared)

    def inside_tool(self, models: Sequence[ModelChoice], handlers: tuple[Handler, ...]) -> Settings:
        """What a call made by a tool or a validator inherits."""
        model = models[0] if len(models) == 1 else tuple(filter(None, models))
        return Settings(
            model,
            self.model_settings,
            self.output_mode,
            handlers=handlers,
            rate_limit=self.rate_limit,
            budgets=self.budgets,
        )


OPTION_NAMES = CommonOptions.__optional_keys__ | {"instructions"}
_ALL_OPTIONS = f"Use {', '.join(sorted(OPTION_NAMES))}. A model's own settings go in model_settings={{...}}."
_ADDING = frozenset({"instructions", "tools", "memories", "handlers"})
# The options that may hold one user's data, or show it to another.
_PRIVATE = _ADDING | {"thread", "agent", "approve"}
_IGNORED_IF_NONE = _ADDING | {"model", "model_settings"}
_LOWEST = {"retries": 0, "max_turns": 1, "concurrency": 1, "batch_size": 1, "votes": 1}


def without_repeats(items: Iterable[T]) -> tuple[T, ...]:
    kept: list[T] = []
    for item in items:
        if item not in kept:  # not a set: tools need not be hashable
            kept.append(item)
    return tuple(kept)


def validate_options(options: Mapping[str, object]) -> Layer:
    """A private copy of the options that a user gave. Raises if any cannot be meant."""
    layer = {}
    for name, given in options.items():
        if name not in OPTION_NAMES:
            close = get_close_matches(name, OPTION_NAMES, 1)
            hint = f"Did you mean {close[0]!r}?" if close else _ALL_OPTIONS
            raise TaskDefinitionError(f"{name!r} is not an option here. {hint}")
        if given is None and name in _IGNORED_IF_NONE:
            continue
        value = list(given) if isinstance(given, Iterator) else given
        if wanted := _wanted_instead(name, value):
            raise TaskDefinitionError(f"{name}= takes {wanted}, not {_shown(name, value)}.")
        layer[name] = _normalised(name, value)
    return layer


def _normalised(name: str, value: Any) -> object:
    if name == "instructions":
        return (value,)
    if name in _ADDING or (name == "model" and isinstance(value, list)):
        return tuple(value)
    if name == "model_settings":
        return _copied(value)
    if name == "cache" and value is not None:
        return store_location(value)
    return value


def _copied(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_copied(item) for item in value]
    return value


def _shown(name: str, value: object) -> str:
    """A wrong value by its class, unless it cannot be a secret."""
    if isinstance(value, type):
        return f"the class {value.__name__}"
    if isinstance(value, int | float) or (isinstance(value, str | list) and not value):
        return repr(value)
    if isinstance(value, str) and name == "output_mode":
        return repr(one_line(value, 20))
    if isinstance(value, list | tuple) and name in _ITEM_FITS:
        for item in filterfalse(_ITEM_FITS[name], value):
            return f"a list with {_shown('', item)}"
    return kind_of(value)


def _is_model(value: object) -> bool:
    return isinstance(value, str) or _has(value, "request_stream")


def _is_handler(value: object) -> bool:
    return callable(value) and not isinstance(value, type)


def _is_memory(value: object) -> bool:
    return _has(value, "search_async")


def _has(value: object, attribute: str) -> bool:
    """Stands in for `isinstance` with classes that this module is too low to import."""
    return hasattr(value, attribute) and not isinstance(value, type)


_ITEM_FITS = {"model": _is_model, "handlers": _is_handler, "memories": _is_memory}


def _are_models(value: object) -> bool:
    models = value if isinstance(value, list | tuple) else [value]
    return bool(models) and all(map(_is_model, models))


def _wanted_instead(name: str, value: Any) -> str | None:
    """What an option takes, if the value is not that."""
    if name in _LOWEST:
        fits = type(value) is int and value >= _LOWEST[name]
        return None if fits else f"a whole number from {_LOWEST[name]} up"
    match name:
        case "output_mode" if value not in get_args(OutputMode):
            return '"auto", "tool", "json" or "text"'
        case "batch_api" if not isinstance(value, bool):
            return "True or False"
        case _ if value is None:
            return None
        case "timeout" if not (isinstance(value, int | float) and value > 0):
            return "seconds, above 0"
        case "instructions" if not isinstance(value, str):
            return "a string"
        case "tools" | "memories" | "handlers" if isinstance(value, str) or not isinstance(value, Iterable):
            return "a list"
        case "handlers" if not all(map(_is_handler, value)):
            return "a list of functions"
        case "approve" if not callable(value):
            return "a function that gets a tool call and returns a bool"
        case "memories" if not all(map(_is_memory, value)):
            return "a list of Memory objects"
        case "model" if not _are_models(value):
            return 'a name such as "openai:gpt-6.1-sol" or "local", a pydantic-ai Model, or a list of those'
        case "model_settings" if not isinstance(value, Mapping):
            return "a dict"
        case "agent" if not _has(value, "get_end_turn_tools"):
            return "an endturn Agent or Team"
        case "thread" if not _has(value, "get_messages"):
            return "a Thread"
        case "rate_limit" if not _has(value, "requests_per_minute"):
            return "a RateLimit"
        case "cache" if not (value and isinstance(value, str | os.PathLike)):
            return "a file path or a database URL"
    return None
