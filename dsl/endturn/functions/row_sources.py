"""Sync sources of rows that wait for another thread or process, such as a queue."""

from __future__ import annotations

import asyncio
import contextvars
import gc
import io
import queue
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from types import BuiltinMethodType, GeneratorType, MethodType

_END = object()
_MOST_OBJECTS_SEEN = 200
_WAITING = (
    queue.Queue,
    queue.SimpleQueue,
    threading.Event,
    threading.Condition,
    threading.Semaphore,
    socket.socket,
)
_DATABASE_METHODS = ("cursor", "execute", "fetchone", "objects")


def may_fall_idle(rows: Iterator[object]) -> bool:
    """Whether an iterator draws on a queue, pipe or socket, and on no database.

    A thread that waits for the next row cannot yield a finished one, so such a source needs a thread of
    its own. Others must not get one: a database connection often belongs to the thread that opened it.
    """
    found: dict[int, object] = {id(rows): rows}
    pending: list[object] = [rows]
    while pending and len(found) < _MOST_OBJECTS_SEEN:
        for part in _parts_of(pending.pop()):
            if id(part) not in found:
                found[id(part)] = part
                pending.append(part)
    return any(map(_waits, found.values())) and not any(map(_is_database, found.values()))


def _parts_of(source: object) -> list[object]:
    """The objects that a generator's code names, or that `map`, `iter(get, None)` and the like wrap."""
    if isinstance(source, GeneratorType) and (frame := source.gi_frame):
        names = frame.f_code.co_names
        named = [*frame.f_locals.values(), *(frame.f_globals[n] for n in names if n in frame.f_globals)]
        holders = [getattr(each, "__dict__", {}) for each in named]
        return named + [holder[name] for holder in holders for name in names if name in holder]
    if isinstance(source, MethodType | BuiltinMethodType):
        return [source.__self__]
    if isinstance(source, Iterator) and not isinstance(source, io.IOBase):
        return [*gc.get_referents(source), *getattr(source, "__dict__", {}).values()]
    if type(source) is tuple:  # in which `map` and `zip` keep their iterators
        return [each for each in source[:_MOST_OBJECTS_SEEN] if isinstance(each, Iterator)]
    return []


def _waits(part: object) -> bool:
    if isinstance(part, io.IOBase):
        return not part.closed and part.readable() and not part.seekable()
    return isinstance(part, _WAITING) or type(part).__module__.startswith("multiprocessing.")


def _is_database(part: object) -> bool:
    cls = part if isinstance(part, type) else type(part)
    return any(name in vars(base) for base in cls.__mro__ for name in _DATABASE_METHODS)


async def read_in_thread(rows: Iterator[object]) -> AsyncIterator[object]:
    """The rows, each read when it is asked for. The thread is a daemon, since a read may never end."""
    requests: queue.SimpleQueue[Future[object] | None] = queue.SimpleQueue()

    def serve() -> None:
        while request := requests.get():
            if request.set_running_or_notify_cancel():
                try:
                    request.set_result(next(rows, _END))
                except BaseException as error:
                    request.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(serve,), name="endturn-rows", daemon=True).start()
    try:
        while True:
            request: Future[object] = Future()
            requests.put(request)
            row = await asyncio.wrap_future(request)
            if row is _END:
                return
            yield row
    finally:
        requests.put(None)
