"""The HTTP transport under the SDK of a model that is given by name."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterator,
    Mapping,
)
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx2

from endturn.errors import SetupError
from endturn.limits import MAX_CHARACTERS
from endturn.models.reply_size import reply_too_long

if TYPE_CHECKING:
    import aiohttp

# These three are the defaults of OpenAI's and Anthropic's SDKs.
TIMEOUT = httpx2.Timeout(600, connect=5)
_MOST_CONNECTIONS = 1000
_KEEP_ALIVE = 5

_MOST_BYTES = 4 * MAX_CHARACTERS
_EVENT_OVERHEAD = 200  # the bytes around each piece of a streamed reply, which are not kept
_DECODED_AWAY = (b"content-encoding", b"content-length")

RawHeaders = tuple[tuple[bytes, bytes], ...]


class Reply(NamedTuple):
    """An HTTP response that has been read whole."""

    status: int
    headers: RawHeaders
    body: bytes


class Tap:
    """Answers the next HTTP request in the server's place, and keeps that request."""

    def __init__(self, outcome: Reply | httpx2.TransportError, answers_all: bool = False) -> None:
        self.requests: list[httpx2.Request] = []
        self._outcome = outcome
        self._answers_all = answers_all

    def answer(self, request: httpx2.Request) -> httpx2.Response | None:
        if self.requests and not self._answers_all:
            return None  # a redirect is followed over the network
        self.requests.append(request)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        status, headers, body = self._outcome
        return httpx2.Response(status, headers=_decoded(headers), content=body)

    @contextmanager
    def installed(self) -> Iterator[None]:
        token = _tap.set(self)
        try:
            yield
        finally:
            _tap.reset(token)


_tap: ContextVar[Tap | None] = ContextVar("endturn_tap", default=None)


class HttpTransport(httpx2.AsyncBaseTransport):
    """Sends with aiohttp, which takes a third less CPU than httpx, and bounds the size of a reply.

    The SDK and compiled requests share its connections. httpx sends whatever needs a proxy.
    """

    def __init__(self) -> None:
        self._has_aiohttp = _has_aiohttp()
        self._is_direct: dict[tuple[str, int | None], bool] = {}
        self._closers: list[Callable[[], Awaitable[None]]] = []
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    def is_direct(self, url: httpx2.URL) -> bool:
        """Whether aiohttp can send to `url`."""
        key = url.host, url.port
        if key not in self._is_direct:
            has_proxy = not getproxies().keys().isdisjoint((url.scheme, "all"))
            needs_proxy = has_proxy and not proxy_bypass(url.netloc.decode())
            self._is_direct[key] = not needs_proxy and self._has_aiohttp
        return self._is_direct[key]

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (tap := _tap.get()) and (response := tap.answer(request)):
            return response
        if self.is_direct(request.url):
            return await self._send_direct(request)
        response = await self._httpx.send(request, stream=True)
        body = _Body(request, response.aiter_bytes(), response.aclose)
        return httpx2.Response(
            response.status_code, headers=_decoded(tuple(response.headers.raw)), stream=body
        )

    async def _send_direct(self, request: httpx2.Request) -> httpx2.Response:
        url = sendable_url(request)
        with _as_httpx_errors():
            response = await self._session(url).request(
                request.method,
                url,
                headers=sendable_headers(request),
                data=await request.aread() or None,
                allow_redirects=False,
                timeout=client_timeout(request),
            )

        async def close() -> None:
            response.release()

        body = _Body(request, response.content.iter_any(), close)
        return httpx2.Response(response.status, headers=_decoded(response.raw_headers), stream=body)

    async def post(
        self, url: str, headers: Mapping[str, str], body: bytes, timeout: aiohttp.ClientTimeout
    ) -> Reply:
        """Send a request without httpx, to a URL that `is_direct`. Faults are raised as httpx's."""
        with _as_httpx_errors():
            async with self._session(url).post(
                url, headers=headers, data=body, allow_redirects=False, timeout=timeout
            ) as response:
                chunks, size = [], 0
                while not response.content.at_eof():
                    chunks.append(await response.content.readany())
                    size += len(chunks[-1])
                    _check_size(size)
                return Reply(response.status, response.raw_headers, b"".join(chunks))

    def _session(self, url: str) -> aiohttp.ClientSession:
        is_secure = url.startswith("https:")
        if (session := self._sessions.get(is_secure)) is None:
            import aiohttp

            connector = aiohttp.TCPConnector(
                limit=_MOST_CONNECTIONS,
                keepalive_timeout=_KEEP_ALIVE,
                ssl=httpx2.create_ssl_context() if is_secure else True,  # the SDK's trust store
            )
            session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
            self._sessions[is_secure] = session
            self._closers.append(session.close)
        return session

    @cached_property
    def _httpx(self) -> httpx2.AsyncClient:
        try:
            client = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=_MOST_CONNECTIONS))
        except ImportError:
            raise SetupError("A SOCKS proxy is set, which needs the socksio package. Install it.") from None
        except ValueError:
            raise SetupError("A proxy is set whose URL is not http://, https:// or socks5://.") from None
        self._closers.append(client.aclose)
        return client

    async def aclose(self) -> None:
        for close in self._closers:
            await close()


def _has_aiohttp() -> bool:
    try:
        import aiohttp  # noqa: F401
    except ImportError:
        return False
    return True


def sendable_url(request: httpx2.Request) -> str:
    """A request's URL, without the user and password that httpx has put in a header."""
    url = request.url
    return str(url.copy_with(userinfo=b"") if url.userinfo else url)


def sendable_headers(request: httpx2.Request) -> dict[str, str]:
    """A request's headers, without those that aiohttp writes itself."""
    own = ("accept-encoding", "content-length", "transfer-encoding")
    return {name: value for name, value in request.headers.items() if name not in own}


def client_timeout(request: httpx2.Request) -> aiohttp.ClientTimeout:
    """A request's timeouts, as aiohttp takes them."""
    import aiohttp

    seconds = request.extensions.get("timeout", {})
    return aiohttp.ClientTimeout(
        connect=seconds.get("pool"), sock_connect=seconds.get("connect"), sock_read=seconds.get("read")
    )


class _Body(httpx2.AsyncByteStream):
    """The decoded body of a response. That of a model's reply is bounded, unlike a downloaded file."""

    def __init__(
        self, request: httpx2.Request, chunks: AsyncIterable[bytes], close: Callable[[], Awaitable[None]]
    ) -> None:
        self._is_bounded = request.method == "POST"
        self._chunks = chunks
        self._close = close

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        with _as_httpx_errors():
            async for chunk in self._chunks:
                if self._is_bounded:
                    size += _kept_bytes(chunk)
                    _check_size(size)
                yield chunk

    async def aclose(self) -> None:
        if isinstance(self._chunks, AsyncGenerator):
            await self._chunks.aclose()
        await self._close()


def _kept_bytes(chunk: bytes) -> int:
    """Roughly what a chunk adds to the reply. It is never nothing, so that an endless stream is ended."""
    overhead = _EVENT_OVERHEAD * chunk.count(b"\ndata:")
    return max(len(chunk) - overhead, len(chunk) // 16)


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise reply_too_long()


def _decoded(headers: RawHeaders) -> list[tuple[bytes, bytes]]:
    """The headers of a response whose body has been decompressed."""
    return [(name, value) for name, value in headers if name.lower() not in _DECODED_AWAY]


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """Raise aiohttp's errors as httpx's, which the SDKs know."""
    try:
        yield
    except Exception as error:
        if kind := _httpx_error_class(error):
            raise kind(str(error) or type(error).__name__) from error
        raise


def _httpx_error_class(error: Exception) -> type[httpx2.TransportError] | None:
    if not type(error).__module__.startswith("aiohttp"):
        return None
    import aiohttp

    kinds: dict[type[Exception], type[httpx2.TransportError]] = {
        aiohttp.ConnectionTimeoutError: httpx2.ConnectTimeout,
        aiohttp.ServerTimeoutError: httpx2.ReadTimeout,
        aiohttp.ClientConnectorError: httpx2.ConnectError,
        aiohttp.InvalidURL: httpx2.UnsupportedProtocol,
        aiohttp.NonHttpUrlClientError: httpx2.UnsupportedProtocol,
    }
    return next((ours for theirs, ours in kinds.items() if isinstance(error, theirs)), httpx2.ReadError)
