"""The bridge from sync code: Ctrl-C, and forks."""

import _thread
import asyncio
import os
import threading

import pytest

from endturn import sync
from endturn.sync import PerProcess, run_sync


def test_ctrl_c_just_as_the_work_is_handed_over_cancels_it(monkeypatch):
    async def running_loop():
        return asyncio.get_running_loop()

    loop, started, cancelled = run_sync(running_loop()), threading.Event(), threading.Event()
    hand_over = loop.call_soon_threadsafe

    def interrupted(*args):
        monkeypatch.undo()
        hand_over(*args)
        started.wait()
        raise KeyboardInterrupt

    async def work():
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    monkeypatch.setattr(loop, "call_soon_threadsafe", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_sync(work())
    assert cancelled.is_set()


def test_ctrl_c_that_does_not_wake_a_blocked_thread_still_cancels():
    """That is every Ctrl-C on Windows. `interrupt_main` behaves so on all platforms."""
    finished = []

    async def work():
        await asyncio.sleep(0.05)
        _thread.interrupt_main()
        await asyncio.sleep(10)
        finished.append(True)

    with pytest.raises(KeyboardInterrupt):
        run_sync(work())
    assert not finished


def test_ctrl_c_waits_longer_for_the_unwinding_than_a_finaliser_does(monkeypatch):
    monkeypatch.setattr(sync, "_SECONDS_TO_UNWIND", 0)
    stored = []

    async def work():
        try:
            _thread.interrupt_main()
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.2)
            stored.append("handle")

    with pytest.raises(KeyboardInterrupt):
        run_sync(work())
    assert stored == ["handle"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_makes_its_own_value():
    value = PerProcess(object)
    parents = value.get()
    if (child := os.fork()) == 0:
        os._exit(int(value.get() is parents or value.get() is not value.get()))
    assert os.waitpid(child, 0)[1] == 0
    assert value.get() is parents
