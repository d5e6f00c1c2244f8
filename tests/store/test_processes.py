"""Stores that processes share, across forks, exits and kills."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from endturn import Memory, Thread
from tests.fakes import python

QUIET = "-Wignore::DeprecationWarning"  # about forking a process that has threads


def said(thread):
    return [message.parts[0].content for message in thread.get_messages()]


def test_a_child_loses_nothing_when_its_parent_exits(store):
    done = python(
        f"""
        import os, time
        from endturn import Thread
        thread = Thread("chat", store={store!r})
        thread.add_user_message("parent")
        parent = os.getpid()
        has_written, wrote = os.pipe()
        if os.fork():
            os.read(has_written, 1)
        else:
            thread.add_user_message("child")
            os.write(wrote, b"x")
            while os.getppid() == parent:
                time.sleep(0.01)
            for number in range(20):
                thread.add_user_message(str(number))
            os._exit(0)
        """,
        QUIET,
    )
    assert done.stderr == ""
    assert said(Thread("chat", store=store)) == ["parent", "child", *map(str, range(20))]


def test_a_memory_with_no_store_is_copied_into_a_child():
    done = python(
        """
        import os
        from endturn import Memory
        memory = Memory("facts")
        memory.add("green tea")
        if os.fork():
            os.wait()
        else:
            memory.add("black tea")
        print(len(memory.search("tea")))
        """,
        QUIET,
    )
    assert done.stdout.split() == ["2", "1"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", ["0", "1"])
def test_no_acknowledged_write_is_lost_among_forks_exits_and_kills(tmp_path, seed):
    path = tmp_path / "store.db"
    command = [sys.executable, QUIET, Path(__file__).with_name("forking_writers.py"), path, seed]
    # The output ends only when the last descendant has.
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    acknowledged = done.stdout.split()

    assert done.stderr == ""
    assert len({text.partition("-")[0] for text in acknowledged}) == 15
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    stored = [*said(Thread("chat", store=path)), *Memory("facts", store=path).list().values()]
    assert set(acknowledged) - set(stored) == set()


def test_a_live_thread_follows_a_file_that_another_process_made_anew(tmp_path):
    thread = Thread("chat", store=(path := tmp_path / "store.db"))
    for text in ["a", "b", "c"]:
        thread.add_user_message(text)
    assert said(thread) == ["a", "b", "c"]

    path.unlink()
    done = python(f"""
        import os
        from endturn import Thread
        for text in "vwxy":
            Thread("chat", store={str(path)!r}).add_user_message(text)
        os._exit(0)
    """)
    assert done.stderr == ""
    thread.add_user_message("z")
    assert said(thread) == list("vwxyz")
