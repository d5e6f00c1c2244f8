"""From format 1, as the released version wrote it, to format 2."""

import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, inspect

from endturn import Memory, Task, Thread, say
from tests.fakes import answering, python

HERE = Path(__file__).parent


@contextmanager
def connected(location):
    url = (
        location.replace("postgresql:", "postgresql+psycopg:")
        if "://" in location
        else f"sqlite:///{location}"
    )
    with create_engine(url, poolclass=NullPool).begin() as connection:
        yield connection


def layout(location):
    with connected(location) as connection:
        found = inspect(connection)
        return {
            table: (
                [
                    (column["name"], str(column["type"]), column["nullable"])
                    for column in found.get_columns(table)
                ],
                [index["name"] for index in found.get_indexes(table)],
            )
            for table in found.get_table_names()
        }


def version(location):
    with connected(location) as connection:
        return connection.exec_driver_sql("SELECT version FROM endturn_format").scalar_one()


@pytest.fixture
def released(store):
    if "://" in store:
        with connected(store) as connection:
            connection.exec_driver_sql((HERE / "format_1.sql").read_text())
    else:
        shutil.copy(HERE / "format_1.sqlite", store)
    return store


def assert_whole(location):
    assert Memory("facts", store=location).search("cats") == {1: "Al has a cat named Mo."}
    assert Thread("chat", store=location).get_messages()[0].parts[0].content == "I am Al."
    assert Task("Pick.", ["a", "b"], model=answering("not from the cache"), cache=location).run() == "b"


def test_a_released_store_opens_whole_and_goes_on(released):
    assert_whole(released)
    assert version(released) == 2
    say("Who am I?", thread=Thread("chat", store=released), model=(model := answering("Al")))
    assert model.requests[0].prompts == ["I am Al.", "Who am I?"]
    assert Memory("facts", store=released).add("Mo is grey.") == 2


def test_a_migrated_store_has_the_tables_of_a_new_one(released, tmp_path, request):
    new = (
        request.getfixturevalue("postgres").new_database() if "://" in released else str(tmp_path / "new.db")
    )
    for location in (released, new):
        Memory("facts", store=location).list()
    assert layout(released) == layout(new)


def test_a_kill_in_the_middle_leaves_format_1(released):
    before = layout(released)
    killed = python(f"""
        import os, signal
        from sqlalchemy import Engine, event
        from endturn import Memory

        @event.listens_for(Engine, "before_cursor_execute")
        def die(connection, cursor, statement, *_):
            if statement.startswith("UPDATE endturn_format"):
                os.kill(os.getpid(), signal.SIGKILL)

        Memory("facts", store={released!r}).list()
    """)
    assert killed.returncode == -9
    assert version(released) == 1
    assert layout(released) == before
    assert_whole(released)
    assert version(released) == 2


def test_two_processes_migrate_at_once(released):
    # Each stops once it has seen format 1, until the other has too.
    code = textwrap.dedent(f"""
        from sqlalchemy import Engine, event
        from endturn import Memory

        @event.listens_for(Engine, "before_cursor_execute")
        def meet(connection, cursor, statement, *_):
            if "BEGIN IMMEDIATE" in statement or "advisory" in statement:
                print("ready", flush=True)
                input()

        Memory("facts", store={released!r}).add("A dog.")
    """)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", code], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", code], **pipes) as second,
    ):
        assert [first.stdout.readline(), second.stdout.readline()] == ["ready\n"] * 2
        for process in (first, second):
            print(file=process.stdin, flush=True)
    assert first.returncode == 0
    assert second.returncode == 0
    assert_whole(released)
    assert list(Memory("facts", store=released).search("dogs")) == [2, 3]


@contextmanager
def unable_to_write(location, *, folder_too):
    if "://" in location:
        yield f"{location}?options=-c default_transaction_read_only%3Don"
        return
    with connected(location) as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(location, folder))
        copy.chmod(0o444)
        Path(folder).chmod(0o555 if folder_too else 0o777)
        yield str(copy)
        assert list(Path(folder).iterdir()) == [copy]
        assert copy.read_bytes() == Path(location).read_bytes()


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_store_that_cannot_be_written_is_still_read(released, tmp_path, stored_format):
    if stored_format == 2:
        assert_whole(released)
    with unable_to_write(released, folder_too=stored_format == 1) as location:
        done = python(f"""
            import os, pytest
            from endturn import Memory, SetupError, Task, Thread
            from tests.fakes import answering
            from tests.store.test_migration import assert_whole

            if os.geteuid() == 0:  # root may write anything
                assert_whole({shutil.copy(HERE / "format_1.sqlite", tmp_path)!r})  # imports while it may
                os.setuid(65534 if "://" not in {location!r} else 0)
            assert_whole({location!r})
            with pytest.raises(SetupError, match="read-?only"):
                Thread("chat", store={location!r}).add_user_message("More.")
            assert_whole({location!r})
        """)
        assert done.stderr == ""
    assert version(released) == stored_format
