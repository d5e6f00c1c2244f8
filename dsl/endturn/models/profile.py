"""`AnswerProfile`: the ways in which a model can be asked for a typed answer."""

from __future__ import annotations

import re
import weakref
from dataclasses import dataclass
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic_ai.models import Model

from endturn.models.info import serving_models

Kind: TypeAlias = Literal["embedded", "decision", "self-hosted", "hosted", "custom"]

_SELF_HOSTED_SYSTEMS = frozenset({"ollama", "vllm", "sglang", "llama-cpp", "llamacpp", "lmstudio"})
_OPENAI_HOSTS = (".openai.com", ".azure.com")
# Behind another address, these names mean a proxy in front of the hosted model.
_HOSTED_NAME = re.compile(r"(^|/)(gpt-\d|o\d|chatgpt|claude|gemini|grok)")


@dataclass(frozen=True)
class AnswerProfile:
    """What is known of a model before it is asked. The defaults are those of a `Model` that a user wrote."""

    kind: Kind = "custom"
    has_tools: bool = True
    has_json_schema: bool = False
    can_be_forced: bool = True
    """Whether a request can make it call a tool."""
    can_be_forced_while_thinking: bool = True
    thinks_by_default: bool = False
    buffers_tool_calls: bool = False
    """Whether a stream gives a call's arguments only once they are whole."""
    has_logprobs: bool = False

    @property
    def chooses_among_names(self) -> bool:
        """Whether it scores each label's name, and so can be asked in no other way."""
        return self.kind in ("embedded", "decision")


_profiles: dict[int, AnswerProfile] = {}


def profile_of(model: Model) -> AnswerProfile:
    if (profile := _profiles.get(id(model))) is None:
        profile = _examine(list(serving_models(model)))
        set_profile(model, profile)
    return profile


def set_profile(model: Model, profile: AnswerProfile) -> None:
    _profiles[id(model)] = profile
    weakref.finalize(model, _profiles.pop, id(model), None)


def _examine(models: list[Model]) -> AnswerProfile:
    """The profile that suits all the models, since any of a `FallbackModel`'s may get the request."""

    def all_have(flag: str, default: bool) -> bool:
        return all(model.profile.get(flag, default) for model in models)

    def any_has(flag: str) -> bool:
        return any(model.profile.get(flag) for model in models)

    kinds = {_kind_of(model) for model in models}
    demanding_first: tuple[Kind, ...] = ("decision", "embedded", "hosted", "self-hosted", "custom")
    return AnswerProfile(
        kind=next(kind for kind in demanding_first if kind in kinds),
        has_tools=all_have("supports_tools", True),
        has_json_schema=all_have("supports_json_schema_output", False),
        can_be_forced=all_have("supports_forced_tool_choice", True),
        can_be_forced_while_thinking=(
            all_have("supports_forced_tool_choice_with_thinking", True)
            and not any_has("forced_tool_choice_disables_thinking")
        ),
        thinks_by_default=any_has("thinking_enabled_by_default") or any_has("thinking_always_enabled"),
        buffers_tool_calls=any(model.system.startswith(("anthropic", "google")) for model in models),
        has_logprobs=all(map(_gives_logprobs, models)),
    )


def _kind_of(model: Model) -> Kind:
    if model.system == "local":
        return "embedded"
    if not model.profile.get("supports_text_output", True):
        return "decision"
    if getattr(model, "provider", None) is None:
        return "custom"
    if model.system in _SELF_HOSTED_SYSTEMS:
        return "self-hosted"
    host = urlsplit(model.base_url or "").hostname or ""
    is_elsewhere = model.system == "openai" and not host.endswith(_OPENAI_HOSTS)
    return "self-hosted" if is_elsewhere and not _HOSTED_NAME.search(model.model_name) else "hosted"


def _gives_logprobs(model: Model) -> bool:
    if model.profile.get("openai_supports_reasoning") and model.profile.get("thinking_always_enabled"):
        return False
    # By name, since importing those classes needs the SDK.
    return any(base.__name__ in ("OpenAIChatModel", "OpenAIResponsesModel") for base in type(model).__mro__)
