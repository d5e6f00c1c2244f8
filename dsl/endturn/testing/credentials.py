"""Keeping credentials out of recordings."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import urlsplit

from endturn.text import mask_secrets

_SECRET_NAME = re.compile(r"(key|token|secret|password|credentials?|authorization)$", re.IGNORECASE)
# A shorter value is likely a placeholder, and an ordinary word that prompts may well contain.
_SHORTEST_SECRET = 12


def _environment_secrets() -> dict[str, str]:
    """Each secret in the environment, with the name that stands for it."""
    names = {}
    for name, value in sorted(os.environ.items()):
        if len(value) < _SHORTEST_SECRET:
            continue
        masked = mask_secrets(value)
        if _SECRET_NAME.search(name) or masked != value:
            names[value] = name
        # A prompt may hold a URL's password without the rest.
        before, mask, after = masked.partition("***")
        password = value.removeprefix(before).removesuffix(after)
        if mask and masked != value and len(password) >= _SHORTEST_SECRET:
            names.setdefault(password, f"password of {name}")
    return names


def without_environment_secrets(data: Any) -> Any:
    """JSON data, with `<NAME>` for the value of a variable such as `OPENAI_API_KEY` or `DATABASE_URL`."""
    names = _environment_secrets()
    secrets = sorted(names, key=len, reverse=True)  # one may contain another

    def masked(node: object) -> object:
        if isinstance(node, dict):
            return {masked(key): masked(value) for key, value in node.items()}
        if isinstance(node, list):
            return [masked(item) for item in node]
        if isinstance(node, str):
            for secret in secrets:
                node = node.replace(secret, f"<{names[secret]}>")
        return node

    return masked(data) if secrets else data


def without_secret_fields(settings: Any) -> Any:
    """Model settings without headers, nor any field that is named like a credential."""
    if isinstance(settings, dict):
        return {
            name: without_secret_fields(value)
            for name, value in settings.items()
            if not (name.lower().endswith("headers") or _SECRET_NAME.search(name))
        }
    return [without_secret_fields(item) for item in settings] if isinstance(settings, list) else settings


def unsigned(url: str) -> str:
    """A URL without its user, password and query, which is where a signature goes."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
