"""From the `model` option to a pydantic-ai `Model`."""

from __future__ import annotations

import os
import re
import sys
from functools import cache
from importlib.util import find_spec

from pydantic_ai.models import Model

from endturn.errors import SetupError
from endturn.models import overrides
from endturn.models.clients import connect
from endturn.models.connections import loop_clients
from endturn.options import ModelChoice
from endturn.sync import ProcessLock, in_thread

_LOCAL_PACKAGES = ("onnxruntime", "onnx", "llguidance", "tokenizers", "huggingface_hub", "filelock")
_OTHER_VARIABLES = {
    "ANTHROPIC": ("ANTHROPIC_AUTH_TOKEN",),
    "AZURE": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION"),
    "BEDROCK": (
        "AWS_ACCESS_KEY_ID",
        "AWS_SESSION_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_PROFILE",
        "AWS_REGION",
    ),
    "GATEWAY": ("PYDANTIC_AI_GATEWAY_API_KEY", "PYDANTIC_AI_GATEWAY_BASE_URL"),
    "GOOGLE": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
}
_notice_lock = ProcessLock()


async def resolve_model(choice: ModelChoice) -> Model:
    if overrides.fakes is not None:
        return await overrides.fakes.resolve(choice, _resolve)
    return await _resolve(choice)


async def _resolve(choice: ModelChoice) -> Model:
    if not isinstance(choice, str | None):
        return choice
    name = (choice or os.environ.get("ENDTURN_MODEL", "")).strip()
    if not name:
        return await in_thread(_default_model)
    provider, _, rest = name.partition(":")
    if provider == "local":
        return _embedded(rest)

    clients = await loop_clients()
    variables, values, model = clients.named.get(name, ((), [], None))
    # A key that the user corrects, in a notebook say, must take effect.
    if model is None or values != [os.environ.get(variable) for variable in variables]:
        model = connect(name, clients)
        variables = _variables(name, model)
        clients.named[name] = variables, [os.environ.get(variable) for variable in variables], model
        await clients.enter(model)
    return model


def _variables(name: str, model: Model) -> tuple[str, ...]:
    """The environment variables from which a model's provider takes its key and address."""
    prefix = re.split("[-/:]", name)[0].upper()
    keys = model.provider.credential_env_vars if model.provider else ()
    return tuple({f"{prefix}_API_KEY", f"{prefix}_BASE_URL", *keys, *_OTHER_VARIABLES.get(prefix, ())})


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
            'No model is chosen. Set ENDTURN_MODEL or model= to a name such as "openai:gpt-6.1-sol", '
            "or install endturn's `local` extra to use the embedded model with no key."
        )
    from endturn.local import DEFAULT_MODEL, download_size

    size = download_size(DEFAULT_MODEL)
    download = "" if size == 0 else " after a download"
    if size:
        download += f" of {size / 1e9:.1f} GB"
    print(
        f"endturn: using the embedded model {DEFAULT_MODEL}{download}. Set ENDTURN_MODEL to choose another.",
        file=sys.stderr,
    )
    return _embedded("")
