"""The options that `@task`, `.with_options`, `Task` and `using` share, and how they combine."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, TypedDict

from endturn.errors import TaskDefinitionError

if TYPE_CHECKING:
    from pydantic_ai import Tool
    from pydantic_ai.models import Model
    from pydantic_ai.settings import ModelSettings

    from endturn.actors.actor import Actor
    from endturn.budgets import Budget
    from endturn.events import Event
    from endturn.tasks.task import Task
    from endturn.threads.memory import Memory
    from endturn.threads.thread import Thread

Handler: TypeAlias = "Callable[[Event], object]"
ToolLike: TypeAlias = "Callable[..., object] | Tool[Any]"
Location: TypeAlias = "str | os.PathLike[str]"


class CommonOptions(TypedDict, total=False):
    """The options but `instructions`, which `Task` and `run` take as their first argument."""

    model: str | Model | None
    model_settings: ModelSettings | None
    agent: Actor | None
    tools: Sequence[ToolLike]
    memories: Sequence[Memory]
    thread: Thread | None
    handlers: Sequence[Handler]
    retries: int
    timeout: float | None
    max_turns: int
    concurrency: int
    batch_size: int
    cache: Location | None


class Runner(Protocol):
    """Runs task functions somewhere other than this process."""

    window: int
    """How many tasks it wants in hand at once. It takes the place of `concurrency`."""

    def accept(self, task: Task[Any]) -> None:
        """Raise if the task cannot be run there. Every task of a map or graph passes here first."""

    async def run(self, task: Task[Any]) -> None:
        """Bring a ready task to a final state, or raise what it failed with."""


class Settings(NamedTuple):
    """The options in force, after every layer that gave some."""

    model: str | Model | None = None
    model_settings: ModelSettings | None = None
    agent: Actor | None = None
    agent_outranks_model: bool = False
    instructions: tuple[str, ...] = ()
    tools: tuple[ToolLike, ...] = ()
    memories: tuple[Memory, ...] = ()
    thread: Thread | None = None
    handlers: tuple[Handler, ...] = ()
    retries: int = 3
    timeout: float | None = None
    max_turns: int = 25
    concurrency: int = 16
    batch_size: int = 1
    cache: str | None = None
    budgets: tuple[Budget, ...] = ()
    runner: Runner | None = None

    def merged(self, layer: Mapping[str, Any]) -> Settings:
        """These settings with a more specific layer, as `validate_options` returned it, on top."""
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

    def inside_tool(self, model: str | Model | None, handlers: tuple[Handler, ...]) -> Settings:
        """What a call made by a tool or a validator inherits."""
        return Settings(model, self.model_settings, handlers=handlers, budgets=self.budgets)


OPTION_NAMES = CommonOptions.__optional_keys__ | {"instructions"}
_ALL_OPTIONS = f"Use {', '.join(sorted(OPTION_NAMES))}. A model's own settings go in model_settings={{...}}."
_ADDING = frozenset({"instructions", "tools", "memories", "handlers"})
_LOWEST = {"retries": 0, "max_turns": 1, "concurrency": 1, "batch_size": 1}


def without_repeats(items: Iterable[Any]) -> tuple[Any, ...]:
    kept: list[Any] = []
    for item in items:
        if item not in kept:  # not a set: tools need not be hashable
            kept.append(item)
    return tuple(kept)


def store_location(location: Location) -> str:
    """A URL as it is, or a path that a later `chdir` does not move."""
    text = os.fspath(location)
    if text == ":memory:":
        return "sqlite:///:memory:"
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111


def validate_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A private copy of the options that a user gave, refused if any cannot be meant."""
    layer: dict[str, Any] = {}
    for name, given in options.items():
        if name not in OPTION_NAMES:
            close = get_close_matches(name, OPTION_NAMES, 1)
            mend = f"Did you mean {close[0]!r}?" if close else _ALL_OPTIONS
            raise TaskDefinitionError(f"{name!r} is not an option here. {mend}")
        if given is None and (name in _ADDING or name in ("model", "model_settings")):
            continue
        value: Any = list(given) if isinstance(given, Iterator) else given
        if wanted := _wanted_instead(name, value):
            raise TaskDefinitionError(f"{name}= takes {wanted}, not {_shown(value)}.")
        if name in _ADDING:
            value = (value,) if name == "instructions" else tuple(value)
        elif name == "model_settings":
            value = _copied(value)
        elif name == "cache" and value is not None:
            value = store_location(value)
        layer[name] = value
    return layer


def _copied(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _class_of(value: object) -> str:
    return f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}".removeprefix("builtins.")


def _shown(value: object) -> str:
    return repr(value) if isinstance(value, int | float | None) else f"a {_class_of(value)}"


def _wanted_instead(name: str, value: Any) -> str | None:
    if name in _LOWEST:
        fits = type(value) is int and value >= _LOWEST[name]
        return None if fits else f"a whole number from {_LOWEST[name]} up"
    if value is None:
        return None
    match name:
        case "timeout" if not (isinstance(value, int | float) and value > 0):
            return "seconds, above 0"
        case "instructions" if not isinstance(value, str):
            return "a string"
        case "tools" | "memories" | "handlers" if isinstance(value, str) or not isinstance(value, Iterable):
            return "a list"
        case "handlers" if not all(map(callable, value)):
            return "a list of functions"
        case "memories" if not all(hasattr(each, "search_async") for each in value):
            return "a list of Memory objects"
        case "model" if not (isinstance(value, str) or hasattr(value, "request_stream")):
            return 'a name such as "openai:gpt-5" or "local", or a pydantic-ai Model'
        case "model_settings" if not isinstance(value, Mapping):
            return "a dict"
        case "agent" if not hasattr(value, "get_end_turn_tools"):
            return "an endturn Agent or Team"
        case "thread" if not hasattr(value, "get_messages"):
            return "a Thread"
        case "cache" if not (value and isinstance(value, str | os.PathLike)):
            return "a file path or a database URL"
    return None
