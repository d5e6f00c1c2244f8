"""Finding the calls in a reply, in whichever form they came."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from pydantic_ai.messages import ModelResponse

from endturn.engine.turn.output_tools import SUCCESS, OutputTools, legal_name
from endturn.results.json_text import find_json, parse_json

_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_CALL_KEYS = {"name", "id", "type", *_ARGUMENT_KEYS}
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_EMPHASISED = re.compile(r"(\*\*|[*`])(.+)\1")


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
    if not text:
        return []
    calls_in_text = calls_written_in(text, output_tools.format.names)
    if output_tools.takes_prose and not _spells_an_ending(text, calls_in_text):
        return [Call(SUCCESS, {"result": text})]
    if (label := _bare_label(text, calls_in_text, output_tools)) is not None:
        return [Call(SUCCESS, {"result": label})]
    if not calls_in_text and (quoted := _quoted_string(text)) and not output_tools.result.may_be_prose:
        return [Call(SUCCESS, {"result": quoted})]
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


def _spells_an_ending(text: str, calls: list[Call]) -> bool:
    return text.startswith('{"result"') or any(call.name != SUCCESS or _has_result(call) for call in calls)


def _bare_label(text: str, calls: list[Call], output_tools: OutputTools) -> str | None:
    """The label that is the whole text, but for a fence, emphasis or a full stop."""
    labels = output_tools.result.labels
    if labels is None or labels.many:
        return None
    if text in labels.names:  # even if it is JSON too, as 1.10 is
        return text
    if calls:
        return None
    unstopped = _unfenced(text).removesuffix(".")
    forms = [text, _unfenced(text), unstopped]
    if emphasised := _EMPHASISED.fullmatch(unstopped):
        forms += [emphasised[2], emphasised[2].removesuffix(".")]
    return next((form for form in forms if _is_label(form, output_tools)), None)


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
        return _named_calls_in_all(value, names)
    if not (isinstance(value, dict) and value):
        return []
    for wrapper in ("function", "tool_calls", "tool_call"):
        if wrapper in value and value.keys() <= {wrapper, "id", "type"}:
            return _named_calls(value[wrapper], names)
    if all(key in names for key in value):
        return [Call(name, arguments) for name, arguments in value.items() if arguments is not None]
    name = value.get("name")
    if isinstance(name, str) and name in names and value.keys() <= _CALL_KEYS:
        given = [value[key] for key in _ARGUMENT_KEYS if key in value] or [{}]
        return [Call(name, each, is_parsed=not isinstance(each, str)) for each in given]
    return []


def _named_calls_in_all(items: list[object], names: Collection[str]) -> list[Call]:
    """The calls in a list, if every item is one."""
    calls = []
    for item in items:
        if not (found := _named_calls(item, names)):
            return []
        calls += found
    return calls


def arguments_of(call: Call) -> object:
    """A call's arguments as JSON data, or `ValueError`."""
    if call.is_parsed or not isinstance(call.arguments, str):
        return call.arguments
    try:
        arguments = parse_json(call.arguments.strip() or "{}")
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):  # encoded twice
            return parse_json(arguments)
        return arguments
    except ValueError as error:
        raise ValueError(f"The arguments are not valid JSON: {error}") from None


def make_calls_legal(response: ModelResponse, offered: Collection[str]) -> None:
    """Give each call an id of its own, and an invented tool a name that a strict server will take back."""
    seen = {""}
    for call in response.tool_calls:
        while call.tool_call_id in seen:
            call.tool_call_id = f"{call.tool_call_id or 'call'}_{len(seen)}"
        seen.add(call.tool_call_id)
        if call.tool_name not in offered:
            call.tool_name = legal_name(call.tool_name, offered)


def as_written(response: ModelResponse) -> str:
    """A reply as the model wrote it."""
    calls = (
        f"{call.tool_name}({call.args if isinstance(call.args, str) else call.args_as_json_str()})"
        for call in response.tool_calls
    )
    return "\n".join(filter(None, (response.text, *calls)))
