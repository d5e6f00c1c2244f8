"""Keeping credentials out of recordings."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import urlsplit

_SECRET_NAME = re.compile(r"(key|token|secret|password|credentials?|authorization)$", re.IGNORECASE)
# A shorter value is likely a placeholder, and an ordinary word that prompts may well contain.
_SHORTEST_SECRET = 12


def without_environment_secrets(data: Any) -> Any:
    """JSON data, with `<NAME>` wherever it has the value of a variable such as `OPENAI_API_KEY`."""
    names = {
        value: name
        for name, value in sorted(os.environ.items())
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name)
    }
    secrets = sorted(names, key=len, reverse=True)  # one may contain another

    def masked(node: Any) -> Any:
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
