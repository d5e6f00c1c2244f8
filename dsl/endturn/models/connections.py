"""Keeping HTTP connections on the event loop that opened them."""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.models import Model

from endturn.errors import SetupError
from endturn.sync import PerProcess, ProcessLock, clean_up_on, is_background, unblocked_loop

T = TypeVar("T")

_SECONDS_TO_ANSWER = 3
_SECONDS_TO_END = 1
_LOOP_ENDED = "The event loop that held the connection has ended."
_lock = ProcessLock()


class LoopClients:
    """The models whose connections live on one loop. They are closed when it shuts down."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.named: dict[str, tuple[Sequence[str], list[str | None], Model]] = {}
        """By name: the environment variables that a model was made from, their values, and the model."""
        self.closers: list[Callable[[], Awaitable[object]]] = []
        self.entered: WeakValueDictionary[int, Model] = WeakValueDictionary()
        self.watch = self._until_shutdown()

    async def _until_shutdown(self) -> AsyncIterator[None]:
        # Closing async generators is the one notice that asyncio gives of a loop's end.
        try:
            yield
        finally:
            if _clients_by_loop.get().pop(self._loop, None):
                await self.close()

    async def close(self) -> None:
        leaving: list[Callable[[], Awaitable[object]]] = [
            partial(model.__aexit__, None, None, None) for model in self.entered.values()
        ]
        for close in [*self.closers, *leaving]:
            with suppress(RuntimeError):  # the loop was closed without notice
                await close()

    async def abandon(self) -> None:
        """Cancel the work that is still running and then close, so that none of it fails aloud."""
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await self.close()

    async def enter(self, model: Model) -> None:
        """Entering renews a client that was closed along with an earlier loop."""
        if id(model) not in self.entered:
            self.entered[id(model)] = model
            await model.__aenter__()


_clients_by_loop: PerProcess[dict[asyncio.AbstractEventLoop, LoopClients]] = PerProcess(dict)


async def loop_clients() -> LoopClients:
    """The clients of the running loop."""
    loop, by_loop = asyncio.get_running_loop(), _clients_by_loop.get()
    if (found := by_loop.get(loop)) is None:
        found = by_loop[loop] = LoopClients()
        await anext(found.watch)
        for other in list(by_loop):
            if other.is_closed() and (left := by_loop.pop(other, None)):
                await left.close()
    return found


@atexit.register
def _close_at_exit() -> None:
    """Or aiohttp prints a warning for each session that is still open."""
    by_loop = _clients_by_loop.get()
    while by_loop:
        loop, left = by_loop.popitem()
        if loop.is_running():
            clean_up_on(loop, left.abandon)
        elif loop.is_closed():
            asyncio.run(left.close())
        else:
            loop.run_until_complete(left.close())


class LoopAffinity:
    """The one loop on which a user's own `Model` instance makes its requests.

    That is the main thread's loop if it asks first, since the application may use the same client there.
    Otherwise it is a background loop, which outlives its callers.
    """

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._pid = os.getpid()
        self._shared = False

    def _is_idle(self) -> bool:
        return self._loop is None or not (self._loop.is_running() or is_background(self._loop))

    async def _choose_loop(self, here: asyncio.AbstractEventLoop) -> asyncio.AbstractEventLoop:
        # An ending loop pauses between its last steps, one of which closes the client. Let it finish.
        deadline = time.monotonic() + _SECONDS_TO_END
        while self._loop and self._is_idle() and not self._loop.is_closed() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        with _lock:
            if self._loop is None or self._is_idle():
                on_main_thread = threading.current_thread() is threading.main_thread()
                self._loop = here if on_main_thread and not self._shared else unblocked_loop()
            return self._loop

    async def run(self, model: Model, request: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._pid != os.getpid():
            raise SetupError(
                "This Model instance has connections from before a fork. "
                "Create it in the child process, or give the model by name."
            )
        here = asyncio.get_running_loop()
        own_loop = here if self._loop is here else await self._choose_loop(here)
        started = False

        async def on_own_loop() -> T:
            nonlocal started
            started = True
            await (await loop_clients()).enter(model)
            try:
                return await request()
            except RuntimeError as error:
                if not str(error).endswith(("Event loop is closed", "client has been closed.")):
                    raise
                # The connection or the client belonged to a loop that has ended. The next try gets another.
                raise ModelConnectionError(model.model_name, _LOOP_ENDED) from error

        if own_loop is here:
            return await on_own_loop()
        if is_background(own_loop):
            return await on_loop(own_loop, on_own_loop())

        self._shared = True
        deadline = time.monotonic() + _SECONDS_TO_ANSWER
        answer = on_loop(own_loop, on_own_loop())
        try:
            while not answer.done() and own_loop.is_running():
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
