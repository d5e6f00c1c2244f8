"""Masking API keys in errors, since some servers quote the key that they were sent."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from pydantic_ai.models import Model

from endturn.text import mask_secrets

_SECRET_HEADER = re.compile(r"key|token|secret|password|authorization|cookie", re.IGNORECASE)
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, such as "ollama", and may be an ordinary word


def client_keys(model: Model) -> tuple[str, ...]:
    """The credentials that a model's SDK client shows."""
    client = model.provider and model.provider.client
    values = (getattr(client, name, None) for name in ("api_key", "auth_token"))
    return tuple(value for value in values if isinstance(value, str))


class ErrorMasking:
    """A block that masks a model's credentials in any error that leaves it, and in its causes, in place."""

    __slots__ = ("_earlier", "_model")

    def __init__(self, model: Model) -> None:
        self._model = model

    def __enter__(self) -> None:
        self._earlier = sys.exception()  # one that the caller is handling is not ours to change

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and self._model.provider is not None:
            _mask(error, self._model, self._earlier)


def _mask(error: BaseException, model: Model, earlier: BaseException | None) -> None:
    chain = list(_with_causes(error, {id(earlier)}))
    found = {*client_keys(model), unquote(urlsplit(model.base_url or "").password or "")}
    for each in chain:
        found.update(_sent_secrets(each))
    secrets = [text for text in found if len(text) >= _SHORTEST_SECRET]
    for each in chain:
        each.args = tuple(_masked(value, secrets) for value in each.args)
        for name, value in list(vars(each).items()):
            if (masked := _masked(value, secrets)) is not value:
                setattr(each, name, masked)


def _with_causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    for cause in (error.__cause__, error.__context__, *getattr(error, "exceptions", ())):
        yield from _with_causes(cause, seen)


def _sent_secrets(error: BaseException) -> Iterator[str]:
    """The credentials in the headers of the HTTP request that an SDK's error is about."""
    for holder in (error, getattr(error, "response", None)):
        with suppress(AttributeError, RuntimeError):  # httpx raises the latter if there is no request
            for name, value in holder.request.headers.items():  # type: ignore[union-attr]
                if _SECRET_HEADER.search(name):
                    yield value.strip().rpartition(" ")[2]  # without a scheme such as "Bearer"


def _masked(value: object, secrets: Collection[str]) -> object:
    if isinstance(value, str):
        return mask_secrets(value, secrets)
    if type(value) is dict:
        return {_masked(key, secrets): _masked(item, secrets) for key, item in value.items()}
    if type(value) is list:
        return [_masked(item, secrets) for item in value]
    return value
