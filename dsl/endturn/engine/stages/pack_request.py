"""One request for several tasks, and each task's part of its reply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pydantic_ai.messages import ModelRequest, ModelResponse, UserPromptPart

from endturn.engine.context import Work
from endturn.engine.turn import schemas
from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.output_tools import SUCCESS
from endturn.engine.turn.reading import arguments_of, calls_written_in, tool_calls_in
from endturn.engine.turn.wording import OutputFormat, ToolSchema
from endturn.json_schemas import Schema
from endturn.models import transport
from endturn.models.errors import provider_errors, require_finished
from endturn.models.output_mode import Mode
from endturn.models.profile import Kind
from endturn.models.request import Request
from endturn.results.json_text import parse_json
from endturn.results.result_type import ResultType
from endturn.tasks.prompt import element
from endturn.values.serialise import guard_text

_DESCRIPTION = "Call this to finish. Answer each numbered input by itself."


class Row(NamedTuple):
    """A task in a pack."""

    work: Work
    config: TurnConfig


class PackedAnswer(NamedTuple):
    """One row's part of a reply."""

    raw: object
    model_name: str


async def ask_together(rows: Sequence[Row]) -> dict[int, PackedAnswer]:
    """The answers by each row's index. A row that the reply leaves in doubt has none."""
    work, config = rows[0]
    numbered = {str(number): row for number, row in enumerate(rows, 1)}
    groups: dict[tuple[ResultType, str], list[str]] = {}
    for key, row in numbered.items():
        groups.setdefault((row.work.task.spec.result, row.config.instructions), []).append(key)
    shape = tuple((result, tuple(keys)) for (result, _), keys in groups.items())
    output = _format_for(shape, config.profile.kind, config.output_tools.mode)

    are_alike = len(groups) == 1
    settings = work.task.spec.settings
    request = Request(
        config.model,
        [ModelRequest([UserPromptPart(_prompt(numbered, are_alike))])],
        config.model_settings,
        output.parameters(config.instructions if are_alike else ""),
        usages=[row.work.task.usage for row in rows],
        budgets=settings.budgets,
        rate_limit=settings.rate_limit,
        slots=work.run.slots,
        timeouts=[row.work.timeout for row in rows if row.work.timeout],
        prefix_is_reused=True,
    )
    with provider_errors(config.model.model_name):
        response = await transport.send(request)
    require_finished(response)

    results = _results(response, dict(zip(output.names, groups.values(), strict=True)))
    model_name = response.model_name or config.model.model_name
    return {int(key) - 1: PackedAnswer(raw, model_name) for key, raw in results.items()}


def _prompt(rows: Mapping[str, Row], are_alike: bool) -> str:
    if are_alike and all(row.work.prompt.has_only_context for row in rows.values()):
        inputs = ",".join(f'"{key}":{row.work.prompt.context}' for key, row in rows.items())
        return element("context", f"{{{inputs}}}")
    blocks = []
    for key, (work, config) in rows.items():
        instructions = ""
        if config.instructions and not are_alike:
            instructions = element("instructions", guard_text(config.instructions)) + "\n"
        blocks.append(f'<task id="{key}">{instructions}{work.prompt.text}</task>')
    return "\n".join(blocks)


@lru_cache(maxsize=128)
def _format_for(
    shape: tuple[tuple[ResultType, tuple[str, ...]], ...], kind: Kind, mode: Mode
) -> OutputFormat:
    """One tool for each kind of task, whose result has a key for each of its rows."""
    tools = {}
    for number, (result, keys) in enumerate(shape, 1):
        name = SUCCESS if len(shape) == 1 else f"{SUCCESS}_{number}"
        schema = _rows_schema(schemas.result_schema(result, kind), keys)
        tools[name] = ToolSchema(
            _DESCRIPTION, schemas.for_the_wire(schemas.object_of({"result": schema}), kind)
        )
    return OutputFormat(tools, kind, mode)


def _rows_schema(one: Schema, keys: Sequence[str]) -> Schema:
    """The first row's schema is written out for the model to see. To repeat it would multiply the request."""
    first, *others = keys
    wrapped = schemas.object_of({first: one})
    definitions = dict(wrapped.get("$defs", {}))
    name = "R"
    while name in definitions:
        name += "_"
    definitions[name] = wrapped["properties"][first]
    properties = wrapped["properties"] | {key: {"$ref": f"#/$defs/{name}"} for key in others}
    return {**schemas.object_of(properties), "$defs": definitions}


def _results(response: ModelResponse, keys: Mapping[str, Sequence[str]]) -> dict[str, object]:
    results: dict[str, object] = {}
    contradicted: set[str] = set()
    for call in tool_calls_in(response) or calls_written_in(response.text or "", list(keys)):
        with suppress(ValueError):
            arguments = arguments_of(call)
            given = arguments.get("result") if isinstance(arguments, dict) else None
            given = parse_json(given) if isinstance(given, str) else given
            # A number that nobody asked for means that the model lost count, so none can be trusted.
            if isinstance(given, dict) and given.keys() <= set(keys.get(call.name, ())):
                contradicted |= {key for key, raw in given.items() if results.get(key, raw) != raw}
                results |= given
    return {key: raw for key, raw in results.items() if key not in contradicted}
