"""`Actor` and `Agent`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from endturn.errors import TaskDefinitionError
from endturn.options import ToolLike, validate_options, without_repeats
from endturn.tasks.end_turn import EndTurn, is_end_turn
from endturn.text import kind_of

if TYPE_CHECKING:
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model
    from pydantic_ai.settings import ModelSettings
    from pydantic_ai.toolsets import AbstractToolset

    from endturn.threads.memory import Memory

T = TypeVar("T")


def as_sequence(name: str, given: Iterable[T] | None) -> Sequence[T]:
    """An argument that takes a list. A generator is read now, or it would be empty the second time."""
    if isinstance(given, str) or not isinstance(given, Iterable | None):
        raise TaskDefinitionError(f"{name}= takes a list, not {kind_of(given)}.")
    return given if isinstance(given, Sequence) else list(given or ())


@dataclass(eq=False, repr=False)
class Actor:
    """The base of agents and teams. `description` is what other members of a team are told of it."""

    name: str = "Agent"
    instructions: str | None = None
    model: str | Model | Sequence[str | Model] | None = None
    tools: Sequence[ToolLike] = ()
    toolsets: Sequence[AbstractToolset[Any]] = ()
    capabilities: Sequence[AbstractCapability[Any]] = ()
    memories: Sequence[Memory] = ()
    end_turn_tools: Sequence[type[EndTurn]] = ()
    _: KW_ONLY
    description: str | None = None
    model_settings: ModelSettings | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TaskDefinitionError(f"name= takes a string, not {kind_of(self.name)}.")
        for name in ("tools", "toolsets", "capabilities", "memories", "end_turn_tools"):
            setattr(self, name, as_sequence(name, getattr(self, name)))
        options = ("instructions", "model", "model_settings", "tools", "memories")
        validate_options({name: getattr(self, name) for name in options})
        if not all(map(is_end_turn, self.end_turn_tools)):
            raise TaskDefinitionError("end_turn_tools= takes subclasses of EndTurn. Put others in tools=.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def get_tools(self) -> list[ToolLike]:
        """The ordinary tools, those of memories included, each once."""
        of_memories = [tool for memory in self.memories for tool in memory.get_tools()]
        return [tool for tool in without_repeats([*self.tools, *of_memories]) if not is_end_turn(tool)]

    def get_end_turn_tools(self) -> list[type[EndTurn]]:
        """The ways to end a turn that this actor adds to those of its task."""
        return list(without_repeats([*self.end_turn_tools, *filter(is_end_turn, self.tools)]))


@dataclass(eq=False, repr=False)
class Agent(Actor):
    """A name, instructions, a model and tools, to use for many tasks.

    `toolsets` (MCP servers too) and `capabilities` are pydantic-ai's.
    """
