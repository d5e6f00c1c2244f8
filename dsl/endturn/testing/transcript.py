"""Requests and replies as plain data, without the times, ids and addresses that differ between runs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Set
from decimal import Decimal
from hashlib import sha256
from typing import Any

from pydantic_ai import messages as pai
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_jsonable_python

from endturn.models.logprobs import tokens_of
from endturn.models.request import Request
from endturn.models.settings import DELIVERY_SETTINGS
from endturn.testing.credentials import unsigned, without_environment_secrets, without_secret_fields
from endturn.usage import price_of

Json = dict[str, Any]

_FIGURES = ("probabilities", "confidence")


def describe_request(model: str, sent: Request) -> Json:
    """Everything that shapes the reply. Two requests are the same if this is."""
    messages, settings, parameters = sent.messages, sent.settings, sent.parameters
    shaping = {
        name: value for name, value in sorted((settings or {}).items()) if name not in DELIVERY_SETTINGS
    }
    request = {
        "model": model,
        "settings": without_secret_fields(_plain(shaping)),
        "instructions": "\n\n".join(part.content for part in parameters.instruction_parts or ()),
        "messages": [entry for message in messages for entry in _entries(message)],
        "tools": {
            tool.name: {"description": tool.description, "parameters": tool.parameters_json_schema}
            for tool in (*parameters.function_tools, *parameters.output_tools)
        },
        "native_tools": [tool.kind for tool in parameters.native_tools],
        "output_schema": parameters.output_object and parameters.output_object.json_schema,
    }
    return _fit_to_keep(request)


def describe_reply(response: pai.ModelResponse) -> Json:
    cost = price_of(response)
    reply = {
        "parts": _entries(response),
        "finish_reason": response.finish_reason,
        **{name: (response.provider_details or {}).get(name) for name in _FIGURES},
        "logprobs": _logprobs(response),
        "input_tokens": response.usage.input_tokens,
        "output_tokens": response.usage.output_tokens,
        "cost": None if cost is None else str(cost),
    }
    return _fit_to_keep(reply)


def _logprobs(response: pai.ModelResponse) -> list[Json]:
    tokens = tokens_of(response)
    text = "".join(token.token for token in tokens)
    if without_environment_secrets(text) != text:  # split into tokens, a secret could not be masked
        return []
    return [token.as_data() for token in tokens]


def rebuild_reply(reply: Json, serial: int) -> pai.ModelResponse:
    """`serial` keeps the ids of tool calls apart. With no model's name, an unknown cost stays unknown."""
    parts = [
        pai.ToolCallPart(part["call"], part["arguments"], f"call_{serial}_{number}")
        if "call" in part
        else pai.TextPart(part["assistant"])
        for number, part in enumerate(reply.get("parts", ()))
    ]
    usage = RequestUsage(
        input_tokens=reply.get("input_tokens", 0),
        output_tokens=reply.get("output_tokens", 0),
        cost=Decimal(reply["cost"]) if "cost" in reply else None,
    )
    details = {name: reply[name] for name in (*_FIGURES, "logprobs") if name in reply} or None
    return pai.ModelResponse(
        parts, usage=usage, finish_reason=reply.get("finish_reason"), provider_details=details
    )


def _fit_to_keep(fields: Json) -> Json:
    kept: Json = without_environment_secrets(_plain({name: v for name, v in fields.items() if v}))
    return kept


def _entries(message: pai.ModelMessage) -> list[Json]:
    entries: list[Json] = []
    for part in message.parts:
        match part:
            case pai.TextPart():
                entries.append({"assistant": part.content})
            case pai.ToolCallPart():
                entries.append({"call": part.tool_name, "arguments": _readable(part.args)})
            case pai.UserPromptPart():
                entries.append({"user": part.content})
            case pai.ToolReturnPart():
                entries.append({"tool": part.tool_name, part.outcome: part.content})
            # Other parts of a reply, such as thinking, are the provider's own, and the engine reads none.
            case _ if isinstance(message, pai.ModelRequest):
                entries.append({part.part_kind: getattr(part, "content", None)})
    return entries


def _readable(arguments: str | Mapping[str, Any] | None) -> str | Mapping[str, Any]:
    """Parsed, unless that would lose something, such as a fault, a repeated key or a number's digits."""
    if not isinstance(arguments, str):
        return arguments or {}
    try:
        parsed = json.loads(arguments)
        spellings = [
            json.dumps(parsed, ensure_ascii=escaped, allow_nan=False, separators=separators)
            for escaped in (False, True)
            for separators in ((",", ":"), (", ", ": "))
        ]
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) and arguments in spellings else arguments


def _plain(value: Any) -> Any:
    match value:
        case str() | int() | None:
            return value
        case pai.BinaryContent():
            return {"media_type": value.media_type, "sha256": sha256(value.data).hexdigest()}
        case pai.FileUrl():
            return {"url": unsigned(value.url)}
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case Set():
            return sorted(map(_plain, value), key=repr)
    return to_jsonable_python(
        value, bytes_mode="base64", inf_nan_mode="strings", fallback=lambda other: type(other).__name__
    )
