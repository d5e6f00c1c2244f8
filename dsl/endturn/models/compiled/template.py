"""`Template`: the bytes of a request as pydantic-ai writes it, with gaps for a turn's texts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import httpx2
from pydantic_ai.exceptions import ModelAPIError
from pydantic_core import to_json

from endturn.models.compiled.turn import Turn
from endturn.models.http import HttpTransport, Tap, client_timeout, sendable_headers, sendable_url
from endturn.models.request import Request, Transport

if TYPE_CHECKING:
    from aiohttp import ClientTimeout

_PADDINGS = "", ' "quoted"\n\\ é ' + "word " * 400  # unlike in length and in escapes


class Template(NamedTuple):
    """A compiled request. Its headers hold the API key, so it is never stored or shown."""

    url: str
    headers: dict[str, str]
    timeout: ClientTimeout
    pieces: list[bytes]
    """The body around the gaps."""
    gaps: list[int]
    """For each gap, which of the texts fills it."""

    def body(self, texts: Sequence[str]) -> bytes:
        parts = [self.pieces[0]]
        for gap, piece in zip(self.gaps, self.pieces[1:], strict=True):
            parts += (to_json(texts[gap]), piece)
        return b"".join(parts)

    def __repr__(self) -> str:
        return "Template(...)"


async def compile_template(
    request: Request, turn: Turn, usual: Transport, http: HttpTransport
) -> Template | None:
    """The template, if two requests with different markers differ in nothing else.

    One that is signed, stamped or reshaped by its content has none.
    """
    first, second = [
        await _capture(request, turn.with_markers(padding), usual, http) for padding in _PADDINGS
    ]
    return first if first == second else None


async def _capture(request: Request, turn: Turn, usual: Transport, http: HttpTransport) -> Template | None:
    tap = Tap(httpx2.ConnectError("not sent"), answers_all=True)  # a made-up reply would show in the logs
    with tap.installed(), suppress(ModelAPIError):
        await usual.send(request._replace(messages=[*turn.earlier, *turn.messages]))
    if len(tap.requests) != 1 or not http.is_direct(tap.requests[0].url):
        return None
    [sent] = tap.requests
    markers = [to_json(text) for text in turn.texts]
    split = re.split(b"(%s)" % b"|".join(map(re.escape, markers)), sent.content)
    gaps = [markers.index(marker) for marker in split[1::2]]
    if set(gaps) != set(range(len(markers))):
        return None
    headers = sendable_headers(sent)
    headers.pop("cookie", None)  # it would go stale
    return Template(sendable_url(sent), headers, client_timeout(sent), split[::2], gaps)
