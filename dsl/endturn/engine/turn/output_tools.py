"""`OutputTools`: the EndTurn tools of a turn, as a model is offered them. Built once for each combination."""

from __future__ import annotations

import inspect
import re
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

from endturn.engine.turn import schemas
from endturn.engine.turn.wording import OutputFormat, ToolSchema
from endturn.errors import TaskDefinitionError
from endturn.models.output_mode import Mode
from endturn.models.profile import Kind
from endturn.results.compiler import compile_result
from endturn.results.result_type import ResultType
from endturn.tasks.end_turn import EndTurn, MarkTaskSuccessful

SUCCESS = MarkTaskSuccessful.__name__

_LONGEST_NAME = 64


class OutputTool(NamedTuple):
    """One way to end a turn."""

    ending: type[EndTurn]
    type: ResultType
    """Of the result for `MarkTaskSuccessful`, and of the tool itself for any other."""

    @property
    def gives_result(self) -> bool:
        return issubclass(self.ending, MarkTaskSuccessful)


class OutputTools:
    """The endings by their names on the wire, and the format in which they are asked for."""

    def __init__(
        self, result: ResultType, endings: tuple[type[EndTurn], ...], kind: Kind, mode: Mode
    ) -> None:
        self.result = result
        self.kind = kind
        self.mode = mode
        self.by_name = schemas.goes_by_name(result, kind)
        self.takes_prose = mode == "text" and result.annotation is str
        """Whether a reply's whole text may be the result."""
        self.tools = _named(result, endings)
        self._endings = endings
        self.format = OutputFormat(
            {name: self._wire_schema(tool) for name, tool in self.tools.items()}, kind, mode
        )

    def in_mode(self, mode: Mode) -> OutputTools:
        return output_tools_for(self.result, self._endings, self.kind, mode)

    def _wire_schema(self, tool: OutputTool) -> ToolSchema:
        if tool.gives_result:
            schema = schemas.object_of({"result": schemas.result_schema(tool.type, self.kind)})
        else:
            schema = schemas.fields_schema(tool.type)
        return ToolSchema(_description(tool), schemas.for_the_wire(schema, self.kind))

    @cached_property
    def canonical(self) -> list[object]:
        """The tools as cache keys spell them, which is the same in every mode."""
        by_name = self.kind in ("embedded", "decision")
        described: list[object] = []
        for name, tool in self.tools.items():
            if tool.gives_result:
                schema = schemas.object_of({"result": tool.type.schema(by_name)})
            else:
                schema = schemas.fields_schema(tool.type)
            described.append((name, _description(tool), schema))
        return described


def output_tools_for(
    result: ResultType, endings: tuple[type[EndTurn], ...], kind: Kind, mode: Mode
) -> OutputTools:
    """The same object for equal arguments."""
    return _cached(result, cast(Hashable, endings), kind, mode)  # mypy doubts that classes have a hash


_cached = lru_cache(maxsize=512)(OutputTools)


def _named(result: ResultType, endings: Iterable[type[EndTurn]]) -> Mapping[str, OutputTool]:
    tools: dict[str, OutputTool] = {}
    for ending in endings:
        if ending.run is EndTurn.run:
            raise TaskDefinitionError(f"{ending.__name__} must define `async def run(self, context)`.")
        if not issubclass(ending, MarkTaskSuccessful):
            compiled = compile_result(ending)
        elif ending.task is not None:  # made for another task
            compiled = ending.task.spec.result
        else:
            compiled = result
        tools[legal_name(ending.__name__, tools)] = OutputTool(ending, compiled)
    return tools


def _description(tool: OutputTool) -> str | None:
    return inspect.cleandoc(tool.ending.__doc__ or "") or None


def legal_name(wanted: str, taken: Iterable[str] = ()) -> str:
    """A tool name that every provider accepts, and that is not taken."""
    base = re.sub(r"[^A-Za-z0-9_-]", "_", wanted) or "_"
    name, number, taken = base[:_LONGEST_NAME], 1, set(taken)
    while name in taken:
        number += 1
        name = f"{base[: _LONGEST_NAME - 1 - len(str(number))]}_{number}"
    return name
