"""Choosing how a model is asked for an ending, and choosing again when its server refuses that way."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from pydantic_ai import exceptions
from pydantic_ai.models import Model, ModelRequestParameters

from endturn.errors import TaskDefinitionError
from endturn.models.profile import AnswerProfile
from endturn.options import OutputMode

Mode: TypeAlias = Literal["tool", "optional tool", "json", "text"]
"""With `"optional tool"` the request does not force a call, so the instructions ask for one."""

_REFUSING_STATUSES = (400, 404, 422, 500, 501)
_ABOUT_TOOLS = re.compile(
    r"(not support|unsupported|not enabled|not available|no endpoints).{0,40}\b(tool|function)"
    r"|\b(tool|function)s?\b.{0,40}(not supported|unsupported|not enabled|not allowed|requires? --)",
    re.IGNORECASE,
)
_ABOUT_FORCING = re.compile(r"tool[_ ]choice", re.IGNORECASE)
_ABOUT_JSON = re.compile(
    r"response_format|json[_ ]schema|response_schema|output_(config|format)|structured output|grammar",
    re.IGNORECASE,
)
_ABOUT_ONE_SCHEMA = re.compile(r"invalid schema|schema conversion|too (complex|large)|grammar", re.IGNORECASE)


class Needs(NamedTuple):
    """What about a task bears on the mode."""

    output_mode: OutputMode
    has_tools: bool
    """Ordinary tools, or endings beyond success, failure and skipping."""
    has_one_ending: bool
    streams_items: bool
    wants_logprobs: bool
    is_short_of_room: bool = False
    """Whether a request was too long for the model."""


_refused: dict[tuple[str, str | None, str], frozenset[Mode]] = {}


def choose_mode(
    model: Model,
    profile: AnswerProfile,
    needs: Needs,
    settings: Mapping[str, object] | None,
    tried: frozenset[Mode] = frozenset(),
) -> Mode | None:
    """The best mode that neither this task has tried nor this endpoint has refused."""
    modes = _modes(profile, needs, _can_force(profile, {**(model.settings or {}), **(settings or {})}))
    untried = [mode for mode in modes if mode not in tried]
    refused = _refused.get(_endpoint(model), ()) if _refused else ()
    for mode in untried:
        if mode not in refused:
            return mode
    # All were refused once. Trying one gives the caller the server's own reason.
    return None if tried else modes[-1]


def _can_force(profile: AnswerProfile, settings: Mapping[str, object]) -> bool:
    if not profile.can_be_forced or settings.get("tool_choice") == "auto":
        return False
    if profile.can_be_forced_while_thinking:
        return True
    asks_for_thinking = any(value and "thinking" in name for name, value in settings.items())
    return not (profile.thinks_by_default or asks_for_thinking)


@lru_cache(maxsize=256)
def _modes(profile: AnswerProfile, needs: Needs, can_force: bool) -> tuple[Mode, ...]:
    """The modes to try, best first."""
    if profile.chooses_among_names:
        return ("tool",)
    by_tool: tuple[Mode, ...] = ("tool", "optional tool") if can_force else ("optional tool",)
    if needs.output_mode == "tool":
        return by_tool
    if needs.output_mode != "auto":
        if needs.output_mode == "json" and not profile.has_json_schema and profile.kind != "custom":
            raise TaskDefinitionError('this model cannot enforce a JSON schema. Use output_mode="auto".')
        return (needs.output_mode,)

    by_json: tuple[Mode, ...] = ("json",) if profile.has_json_schema else ()
    if not profile.has_tools:
        return (*by_json, "text")
    if needs.wants_logprobs and not (needs.has_tools and profile.kind == "self-hosted"):
        # A tool call may come without them. But a self-hosted server's grammar would shut tools out.
        return (*by_json, "text", *by_tool)
    prefers_json = profile.kind == "self-hosted" or (needs.streams_items and profile.buffers_tool_calls)
    if prefers_json and needs.has_one_ending and not needs.has_tools:
        return (*by_json, *by_tool, "text")
    return (*by_tool, *by_json, "text")


def refusal_reason(error: BaseException | None) -> str:
    """The server's words, if the error may mean that it does not take such a request. Else empty."""
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code in _REFUSING_STATUSES:
        return str(error.body)
    return ""


def refused_modes(model: Model, mode: Mode, error: BaseException | None) -> frozenset[Mode]:
    """The modes that an error rules out, which are remembered for the endpoint. Empty for other errors."""
    if isinstance(error, exceptions.ModelSchemaTooComplexError):
        return frozenset({mode})
    reason = refusal_reason(error)
    refused: set[Mode] = set()
    if mode == "json" and _ABOUT_JSON.search(reason):
        refused = {"json"}
    elif mode == "tool" and _ABOUT_FORCING.search(reason):
        refused = {"tool"}
    elif mode in ("tool", "optional tool") and (_ABOUT_TOOLS.search(reason) or _ABOUT_FORCING.search(reason)):
        refused = {"tool", "optional tool"}
    if refused and not _ABOUT_ONE_SCHEMA.search(reason):
        remember_refused(model, refused)
    return frozenset(refused)


def remember_refused(model: Model, modes: Collection[Mode]) -> None:
    if modes:
        endpoint = _endpoint(model)
        _refused[endpoint] = _refused.get(endpoint, frozenset()).union(modes)


def mode_of(parameters: ModelRequestParameters) -> Mode:
    if parameters.output_mode == "tool":
        return "optional tool" if parameters.allow_text_output else "tool"
    return "json" if parameters.output_mode == "native" else "text"


def _endpoint(model: Model) -> tuple[str, str | None, str]:
    return model.system, model.base_url, model.model_name
