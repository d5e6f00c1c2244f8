"""Making the `Model` for a name, with an SDK client that suits endturn's transports."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping
from typing import Any, get_args

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, OpenAIChatCompatibleProvider, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from endturn.errors import SetupError
from endturn.models.collector import collector_paused
from endturn.models.compiled.sender import CompiledSender
from endturn.models.connections import LoopClients
from endturn.models.http import TIMEOUT, HttpTransport
from endturn.models.info import model_info
from endturn.models.schema_cache import remember_rewrites
from endturn.text import mask_secrets, one_line

_EXTRAS = ("openai", "anthropic", "google")
_OPENAI_COMPATIBLE = get_args(OpenAIChatCompatibleProvider.__value__)
# The providers that need nothing of their HTTP client. The others sign in through theirs.
_TAKE_OUR_CLIENT = {
    *_EXTRAS,
    "openai-chat",
    "openai-responses",
    "azure-responses",
    *_OPENAI_COMPATIBLE,
} - {"github-copilot", "snowflake"}


def connect(name: str, clients: LoopClients) -> Model:
    """A new model, whose connections belong to the running loop."""
    with collector_paused():
        http = HttpTransport() if name.partition(":")[0] in _TAKE_OUR_CLIENT else None
        model = _infer_model(name, http)
        if http and _is_chat_completions(model):
            _skip_message_transform(model)  # the SDK imports more here
    info = model_info(model)
    info.affinity = None
    if http:
        clients.closers.append(http.aclose)
    if info.sdk_retries and model.provider:
        model.provider.client.max_retries = 0  # cheaper than the setting, which copies the client each time
        info.sdk_retries = None
    remember_rewrites(model)
    if http and _is_chat_completions(model):
        info.compiled = CompiledSender(model, http)
    return model


def _is_chat_completions(model: Model) -> bool:
    """Whether a model is of the plain class for that API. A subclass may write and read in its own way."""
    kind = type(model)
    return kind.__module__.startswith("pydantic_ai.") and kind.__name__ in ("OpenAIChatModel", "OllamaModel")


def _infer_model(name: str, http: HttpTransport | None) -> Model:
    def on_our_client(provider: str) -> Provider[Any]:
        provider_class: Any = infer_provider_class(provider)
        client = httpx2.AsyncClient(transport=http, timeout=TIMEOUT, follow_redirects=True)
        made: Provider[Any] = provider_class(http_client=client)
        return made

    try:
        model = infer_model(name, on_our_client if http else infer_provider)
    except ImportError as error:
        if extra := _extra_for(name):
            raise SetupError(f"The model {name!r} needs endturn's `{extra}` extra. Install it.") from None
        raise SetupError(f"The model {name!r} needs a package: {one_line(str(error), 300)}") from None
    except (UserError, httpx2.InvalidURL) as error:
        # What follows is about pydantic-ai's own Agent.
        raise _unusable(name, str(error).partition("To try Pydantic AI")[0]) from None
    if http and model.base_url and not model.base_url.lower().startswith(("http://", "https://")):
        raise _unusable(name, "its server's address must start with http:// or https://")
    return model


def _extra_for(name: str) -> str | None:
    """The extra of endturn that installs a model's SDK, if one does."""
    provider = name.partition(":")[0]
    if provider in _OPENAI_COMPATIBLE:
        return "openai"
    family = provider.partition("-")[0]
    return family if family in _EXTRAS else None


def _unusable(name: str, reason: str) -> SetupError:
    reason = one_line(mask_secrets(reason), 400).strip()
    if not reason.endswith((".", "?")):
        reason += "."
    if ":" not in name:
        reason += ' Write "provider:model", or "local" for the embedded model.'
    return SetupError(f"The model {name!r} cannot be used: {reason}")


def _skip_message_transform(model: Model) -> None:
    """Have the SDK send `messages` as they are, by way of `extra_body`.

    They are plain JSON already, and its walk over their types is two thirds of a long thread's CPU.
    """
    assert model.provider is not None
    completions = model.provider.client.chat.completions
    create = completions.create

    def create_untransformed(
        *, messages: object, extra_body: Mapping[str, object] | None = None, **options: object
    ) -> Awaitable[object]:
        body = {"messages": messages, **(extra_body or {})}
        sent: Awaitable[object] = create(messages=[], extra_body=body, **options)
        return sent

    completions.create = create_untransformed
