"""Keeping HTTP connections on the event loop that opened them."""

from __future__ import annotations

import asyncio
import atexit
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.models import Model

from endturn.errors import SetupError
from endturn.sync import ProcessLock, clean_up_on, on_background_loop, unblocked_loop

T = TypeVar("T")

_SECONDS_TO_ANSWER = 3
_LOOP_ENDED = "The event loop that held the connection has ended."
_lock = ProcessLock()


class Tenants:
    """The models whose connections live on one loop. They are closed when it shuts down."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.named: dict[object, Model] = {}
        self.closers: list[Callable[[], Awaitable[object]]] = []
        self.entered: WeakValueDictionary[int, Model] = WeakValueDictionary()
        self.watch = self._until_shutdown()

    async def _until_shutdown(self) -> AsyncIterator[None]:
        # Closing async generators is the one notice that asyncio gives of a loop's end.
        try:
            yield
        finally:
            if _tenants.pop(self._loop, None):
                await self.close()

    async def close(self) -> None:
        leaving: list[Callable[[], Awaitable[object]]] = [
            partial(model.__aexit__, None, None, None) for model in self.entered.values()
        ]
        for close in [*self.closers, *leaving]:
            with suppress(RuntimeError):  # the loop was closed without notice
                await close()

    async def enter(self, model: Model) -> None:
        """Entering renews a client that was closed along with an earlier loop."""
        if id(model) not in self.entered:
            self.entered[id(model)] = model
            await model.__aenter__()


_tenants: dict[asyncio.AbstractEventLoop, Tenants] = {}


async def tenants() -> Tenants:
    loop = asyncio.get_running_loop()
    if (found := _tenants.get(loop)) is None:
        found = _tenants[loop] = Tenants()
        await anext(found.watch)
        for other in list(_tenants):
            if other.is_closed() and (left := _tenants.pop(other, None)):
                await left.close()
    return found


@atexit.register
def _close_at_exit() -> None:
    """Or aiohttp prints a warning for each session that is still open."""
    while _tenants:
        loop, left = _tenants.popitem()
        if loop.is_running():
            clean_up_on(loop, left.close)
        elif loop.is_closed():
            asyncio.run(left.close())
        else:
            loop.run_until_complete(left.close())


class Home:
    """The one loop on which a user's own `Model` instance makes its requests.

    That is the application's loop if it asks first, since it may use the same client elsewhere.
    Callers on other loops send their requests there.
    """

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._pid = os.getpid()
        self._shared = False

    async def visit(self, model: Model, request: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._pid != os.getpid():
            raise SetupError(
                "This Model instance has connections from before a fork. "
                "Create it in the child process, or give the model by name."
            )
        here = asyncio.get_running_loop()
        with _lock:
            if self._loop is None or not (self._loop.is_running() or self._loop is unblocked_loop()):
                self._loop = unblocked_loop() if self._shared or on_background_loop() else here
            home = self._loop
        started = False

        async def at_home() -> T:
            nonlocal started
            started = True
            await (await tenants()).enter(model)
            try:
                return await request()
            except RuntimeError as error:
                if str(error) != "Event loop is closed":
                    raise
                # A client that the user made kept a connection from an earlier loop. It has now dropped it.
                raise ModelConnectionError(model.model_name, _LOOP_ENDED) from error

        if home is here:
            return await at_home()
        if home is unblocked_loop():
            return await on_loop(home, at_home())

        self._shared = True
        deadline = time.monotonic() + _SECONDS_TO_ANSWER
        answer = on_loop(home, at_home())
        try:
            while not answer.done() and home.is_running():
                if not started and time.monotonic() > deadline:
                    raise SetupError(
                        "This Model instance belongs to an event loop that is blocked, as by a sync call "
                        "inside `async def`. Await the task, or give the model by name."
                    )
                await asyncio.wait([answer], timeout=0.1)
        finally:
            answer.cancel()
        if not answer.cancelled():
            return answer.result()
        raise ModelConnectionError(model.model_name, _LOOP_ENDED)


def on_loop(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """Run a coroutine on another loop. The future is cancelled if that loop has closed."""
    try:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))
    except RuntimeError:
        coroutine.close()
        never: asyncio.Future[T] = asyncio.Future()
        never.cancel()
        return never
