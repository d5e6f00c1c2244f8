"""From the `model` option to a pydantic-ai `Model`."""

from __future__ import annotations

import os
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from endturn.errors import SetupError
from endturn.models import overrides
from endturn.models.connections import LoopClients, loop_clients
from endturn.models.info import model_info
from endturn.models.schema_cache import remember_rewrites
from endturn.sync import ProcessLock, in_thread
from endturn.text import one_line

_LOCAL_PACKAGES = ("onnxruntime", "onnx", "llguidance", "tokenizers", "huggingface_hub", "filelock")
_notice_lock = ProcessLock()


async def resolve_model(choice: overrides.ModelChoice) -> Model:
    if overrides.overrides:
        choice = overrides.override.get() or overrides.overrides[-1]
    return await (overrides.resolver(choice, _resolve) if overrides.resolver else _resolve(choice))


async def _resolve(choice: overrides.ModelChoice) -> Model:
    if not isinstance(choice, str | None):
        return choice
    name = (choice or os.environ.get("ENDTURN_MODEL", "")).strip()
    if not name:
        return await in_thread(_default_model)
    provider, _, rest = name.partition(":")
    if provider == "local":
        return _embedded(rest)

    # A key that the user corrects, in a notebook say, must take effect.
    prefix = provider.partition("-")[0].upper()
    key = name, os.environ.get(f"{prefix}_API_KEY"), os.environ.get(f"{prefix}_BASE_URL")
    here = await loop_clients()
    if (model := here.named.get(key)) is None:
        model = here.named[key] = _connect(name, here)
        remember_rewrites(model)
        info = model_info(model)
        info.home = None  # it is this loop's own
        if info.sdk_retries and model.provider:
            model.provider.client.max_retries, info.sdk_retries = 0, None
        await here.enter(model)
    return model


def _connect(name: str, here: LoopClients) -> Model:
    def with_faster_transport(provider: str) -> Provider[Any]:
        provider_class: Any = infer_provider_class(provider)
        client = __import__(sdk).DefaultAioHttpClient()
        here.closers.append(client.aclose)
        made: Provider[Any] = provider_class(http_client=client)
        return made

    sdk = name.partition(":")[0].removesuffix("-chat").removesuffix("-responses")
    faster = sdk in ("openai", "anthropic") and find_spec("aiohttp")
    try:
        return infer_model(name, with_faster_transport if faster else infer_provider)
    except ImportError as error:
        extra = sdk.partition("-")[0]
        if extra in ("openai", "anthropic", "google"):
            raise SetupError(f"The model {name!r} needs endturn's `{extra}` extra. Install it.") from None
        raise SetupError(f"The model {name!r} needs a package: {one_line(str(error), 300)}") from None
    except UserError as error:
        said = one_line(str(error), 400).rstrip(".")
        hint = "" if ":" in name else ' Write "provider:model", or "local" for the embedded model.'
        raise SetupError(f"The model {name!r} cannot be used: {said}.{hint}") from None


def _has_local_extra() -> bool:
    return all(map(find_spec, _LOCAL_PACKAGES))


@cache
def _embedded(source: str) -> Model:
    if not _has_local_extra():
        raise SetupError("The embedded model needs endturn's `local` extra. Install it.")
    from endturn.local import LocalModel

    return LocalModel(source) if source else LocalModel()


def _default_model() -> Model:
    with _notice_lock:
        return _announced_default()


@cache
def _announced_default() -> Model:
    if not _has_local_extra():
        raise SetupError(
            'No model is chosen. Set ENDTURN_MODEL or model= to a name such as "openai:gpt-5", '
            "or install endturn's `local` extra to use the embedded model with no key."
        )
    from endturn.local import DEFAULT_MODEL, download_size

    size = download_size(DEFAULT_MODEL)
    download = "" if size == 0 else f" after a download{f' of {size / 1e9:.1f} GB' if size else ''}"
    print(
        f"endturn: using the embedded model {DEFAULT_MODEL}{download}. Set ENDTURN_MODEL to choose another.",
        file=sys.stderr,
    )
    return _embedded("")
