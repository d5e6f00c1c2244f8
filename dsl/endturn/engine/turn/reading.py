"""Finding the calls in a reply, in whichever form they came."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pydantic_ai.messages import ModelResponse

from endturn.engine.turn.output_tools import OutputTools, legal_name
from endturn.errors import LimitExceeded
from endturn.limits import MAX_CHARACTERS
from endturn.results.json_text import find_json, parse_json

_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_CALL_KEYS = {"name", "id", "type", *_ARGUMENT_KEYS}
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class Call(NamedTuple):
    """A tool call, or what a reply's text says in the place of one."""

    name: str
    arguments: object
    """JSON data, unless `is_parsed` is false."""
    id: str = ""
    """Empty if the call was read from text."""
    is_parsed: bool = True


def calls_in(response: ModelResponse, output_tools: OutputTools) -> list[Call]:
    """The reply's tool calls if it has any, and else the endings that its text holds."""
    if calls := tool_calls_in(response):
        return calls
    text = (response.text or "").strip()
    require_reply_size(len(text))
    if not text:
        return []
    calls_in_text = calls_written_in(text, output_tools.format.names)
    if _is_bare_result(text, calls_in_text, output_tools):
        return [Call(output_tools.format.names[0], {"result": text})]
    if not calls_in_text and (quoted := _quoted_string(text)) and not output_tools.result.may_be_prose:
        return [Call(output_tools.format.names[0], {"result": quoted})]
    return calls_in_text


def _unfenced(text: str) -> str:
    return fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text


def _quoted_string(text: str) -> str | None:
    """The string, if the whole text is one in JSON."""
    try:
        value = parse_json(_unfenced(text))
    except ValueError:
        return None
    return value if isinstance(value, str) else None


def tool_calls_in(response: ModelResponse) -> list[Call]:
    return [
        Call(part.tool_name, part.args or {}, part.tool_call_id, is_parsed=not isinstance(part.args, str))
        for part in response.tool_calls
    ]


def _is_bare_result(text: str, calls: list[Call], output_tools: OutputTools) -> bool:
    """Whether the whole text is the result: a label's name, or prose where text was asked for."""
    result = output_tools.result
    if result.annotation is str and output_tools.mode == "text":
        spells_an_ending = any(
            call.name != output_tools.format.names[0] or _has_result(call) for call in calls
        )
        return not (spells_an_ending or text.startswith('{"result"'))
    return (
        not calls and result.labels is not None and not result.labels.many and _is_label(text, output_tools)
    )


def _has_result(call: Call) -> bool:
    return isinstance(call.arguments, dict) and call.arguments.keys() == {"result"}


def _is_label(text: str, output_tools: OutputTools) -> bool:
    try:
        output_tools.result.without_indices(text, output_tools.by_name)
    except ValueError:
        return False
    return True


def calls_written_in(text: str, names: Collection[str]) -> list[Call]:
    """The calls that a text spells as JSON. JSON that names no tool is for the first: the result."""
    first, *others = names
    whole = _unfenced(text)
    try:
        value = parse_json(whole)
    except ValueError:
        values = find_json(text)
        # As in `MarkTaskFailed({...})`: the JSON alone does not say which tool is meant.
        if any(name in text for name in others) and not all(_named_calls(v, names) for v in values):
            return []
        if not values and whole.startswith('{"'):  # so that the model is told what is wrong with it
            return [Call(first, whole, is_parsed=False)]
    else:
        # A quoted sentence is still prose.
        values = [] if isinstance(value, str) else [value]
    return [call for each in values for call in _named_calls(each, names) or [Call(first, each)]]


def _named_calls(value: object, names: Collection[str]) -> list[Call]:
    """The calls in a JSON value that names its tools in one of the ways that models do."""
    if isinstance(value, list):
        calls = [_named_calls(item, names) for item in value[:1]]
        if any(calls):
            calls += (_named_calls(item, names) for item in value[1:])
        return [call for each in calls for call in each] if all(calls) else []
    if not (isinstance(value, dict) and value):
        return []
    for wrapper in ("function", "tool_calls", "tool_call"):
        if wrapper in value and value.keys() <= {wrapper, "id", "type"}:
            return _named_calls(value[wrapper], names)
    if all(key in names for key in value):
        return [Call(name, arguments) for name, arguments in value.items() if arguments is not None]
    name = value.get("name")
    if isinstance(name, str) and name in names and value.keys() <= _CALL_KEYS:
        return [Call(name, each, is_parsed=not isinstance(each, str)) for each in _arguments_in(value)]
    return []


def _arguments_in(call: dict[str, object]) -> Iterator[object]:
    given = [call[key] for key in _ARGUMENT_KEYS if key in call]
    return iter(given or [{}])


def arguments_of(call: Call) -> object:
    """A call's arguments as JSON data, or `ValueError`."""
    if call.is_parsed or not isinstance(call.arguments, str):
        return call.arguments
    require_reply_size(len(call.arguments))
    try:
        arguments = parse_json(call.arguments.strip() or "{}")
        is_encoded_twice = isinstance(arguments, str) and arguments.lstrip().startswith("{")
        return parse_json(arguments) if is_encoded_twice and isinstance(arguments, str) else arguments
    except ValueError as error:
        raise ValueError(f"The arguments are not valid JSON: {error}") from None


def require_reply_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise LimitExceeded(f"the reply is longer than {MAX_CHARACTERS:,} characters")


def make_calls_legal(response: ModelResponse, offered: Collection[str]) -> None:
    """Give each call an id of its own, and an invented tool a name that a strict server will take back."""
    seen = {""}
    for call in response.tool_calls:
        while call.tool_call_id in seen:
            call.tool_call_id = f"{call.tool_call_id or 'call'}_{len(seen)}"
        seen.add(call.tool_call_id)
        if call.tool_name not in offered:
            call.tool_name = legal_name(call.tool_name, offered)


def as_sent(response: ModelResponse) -> str:
    """A reply as the model wrote it."""
    calls = (
        f"{call.tool_name}({call.args if isinstance(call.args, str) else call.args_as_json_str()})"
        for call in response.tool_calls
    )
    return "\n".join(filter(None, (response.text, *calls)))
