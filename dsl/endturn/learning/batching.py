"""`Batcher`: joins the calls that concurrent rows make into calls on many."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Batcher(Generic[T, R]):
    """Makes a function of many items a function of one. Any number of event loops may share it.

    A lone call waits for nobody. Calls that come while a batch is at work make up the next batch.
    """

    def __init__(self, process: Callable[[Sequence[T]], Awaitable[Sequence[R]]]) -> None:
        self._process = process
        self._waiting: dict[asyncio.AbstractEventLoop, dict[asyncio.Future[R], T]] = {}
        self._workers: set[asyncio.Task[None]] = set()  # a loop holds its tasks only weakly

    def __reduce__(self) -> tuple[object, ...]:
        return Batcher, (self._process,)

    async def __call__(self, item: T) -> R:
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            self._waiting[loop] = {}
            worker = loop.create_task(self._work(loop))
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        result: asyncio.Future[R] = loop.create_future()
        self._waiting[loop][result] = item
        return await result

    async def _work(self, loop: asyncio.AbstractEventLoop) -> None:
        waiting = self._waiting[loop]
        try:
            while waiting:
                batch = {result: item for result, item in waiting.items() if not result.done()}
                if batch:
                    await self._settle(batch)
                for result in [result for result in waiting if result.done()]:
                    del waiting[result]
        finally:
            for result in self._waiting.pop(loop):
                result.cancel()

    async def _settle(self, batch: dict[asyncio.Future[R], T]) -> None:
        try:
            values = await self._process(list(batch.values()))
        except Exception as error:
            for result in batch:
                if not result.done():
                    result.set_exception(error)
            return
        for result, value in zip(batch, values, strict=True):
            if not result.done():
                result.set_result(value)
