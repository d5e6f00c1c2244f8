"""What happens to a store's file, and what is left in it."""

import asyncio
import os
import random
import re
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from endturn import EndTurnError, Memory, SetupError, Task, TaskDefinitionError, Thread
from endturn.store import sqlite
from endturn.store.backend import parse_url
from endturn.store.postgres import Postgres
from tests.fakes import answering


def said(thread):
    return [message.parts[0].content for message in thread.get_messages()]


def on_disk(folder):
    """Read by another process, since closing a file here would drop SQLite's locks on it."""
    with os.popen(f"cat {folder}/*") as files:
        return files.buffer.read()


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize("deleted", ["store.db", "store.db*"])
def test_a_live_thread_follows_its_deleted_file(tmp_path, deleted):
    thread = Thread("chat", store=tmp_path / "store.db")
    thread.add_user_message("old")
    assert said(thread) == ["old"]
    for file in tmp_path.glob(deleted):
        file.unlink()
    Thread("chat", store=tmp_path / "store.db").add_user_message("new")
    assert said(thread) == ["new"]


def test_a_live_thread_follows_a_restored_backup(tmp_path):
    thread = Thread("chat", store=(path := tmp_path / "store.db"))
    thread.add_user_message("kept")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"VACUUM INTO '{tmp_path / 'backup'}'")
    thread.add_user_message("undone")
    assert said(thread) == ["kept", "undone"]
    shutil.move(tmp_path / "backup", path)
    assert said(thread) == ["kept"]


def test_a_path_is_not_read_as_a_uri(tmp_path):
    Thread("chat", store=(path := tmp_path / "a b?mode=memory#%41.db")).add_user_message("Hi.")
    assert path.stat().st_size > 0


@pytest.mark.parametrize("how", ["memory.delete", "memory.clear", "thread.delete"])
def test_what_is_deleted_is_gone_from_the_files(tmp_path, how):
    path = tmp_path / "store.db"
    secret = "My diagnosis is zanzibaritis. " * 500
    memory, thread = Memory("ann", store=path), Thread("ann", store=path)
    Memory("bob", store=path).add("Bob likes tea.")
    Thread("bob", store=path).add_user_message("I am Bob.")
    fact = thread.add_user_message(secret) if how == "thread.delete" else memory.add(secret)
    assert b"zanzibar" in on_disk(tmp_path)

    {
        "memory.delete": lambda: memory.delete(fact),
        "memory.clear": memory.clear,
        "thread.delete": thread.delete,
    }[how]()

    assert b"zanzibar" not in on_disk(tmp_path)
    assert list(Memory("bob", store=path).search("tea").values()) == ["Bob likes tea."]
    assert said(Thread("bob", store=path)) == ["I am Bob."]


@pytest.mark.parametrize("megabytes", [0, 9])
def test_no_copy_of_a_deleted_fact_is_left_by_rows_that_moved(tmp_path, megabytes):
    async def delete(doomed):
        await asyncio.gather(*map(memory.delete_async, doomed))

    Thread("bob", store=tmp_path / "store.db").add_user_message("." * megabytes * 2**20)
    chance = random.Random(12)  # with these sizes, `secure_delete` alone leaves one
    memory = Memory("ann", store=tmp_path / "store.db")
    facts = {memory.add(f"fact{number:04} " + "." * chance.randrange(600)): number for number in range(60)}
    asyncio.run(delete(doomed := chance.sample(sorted(facts), 40)))
    kept = {number for fact, number in facts.items() if fact not in doomed}
    assert set(map(int, re.findall(rb"fact(\d{4})", on_disk(tmp_path)))) == kept


def test_deletions_that_are_made_at_once_share_one_rewrite(tmp_path, monkeypatch):
    async def delete_all():
        await asyncio.gather(*(Thread(name, store=tmp_path / "store.db").delete_async() for name in "abc"))

    rewrites = []
    monkeypatch.setattr(sqlite.SqliteFile, "erase_deleted", lambda *_: rewrites.append(1))
    asyncio.run(delete_all())
    assert len(rewrites) == 1


def test_a_deletion_that_a_reader_keeps_from_being_erased_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_SECONDS_TO_WAIT_FOR_LOCK", 0.1)
    memory = Memory("ann", store=(path := tmp_path / "store.db"))
    fact = memory.add("zanzibar")
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM endturn_memories").fetchall()
        with pytest.raises(SetupError, match="another program is reading"):
            memory.delete(fact)
    memory.delete(fact)
    assert b"zanzibar" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        "'{\"resu'",
        "''",
        "'[]'",
        "'{}'",
        "'null'",
        "x'ff00'",
        "CAST(x'22ff22' AS TEXT)",
        "'{\"result\": [{}]}'",
    ],
)
def test_a_damaged_cache_entry_is_a_miss(tmp_path, damage):
    def pick():
        return Task("Pick.", ["a", "b"], model=model, cache=tmp_path / "cache.db").run()

    model = answering("a", "b", "a")
    assert pick() == "a"
    execute(tmp_path / "cache.db", f"UPDATE endturn_cache SET answer = {damage}")
    assert [pick(), pick()] == ["b", "b"]


def test_a_damaged_turn_or_fact_is_named_and_can_be_deleted(tmp_path):
    thread, memory = Thread("ann", store=(path := tmp_path / "store.db")), Memory("ann", store=path)
    thread.add_user_message("Hi.")
    memory.add("green tea")
    execute(path, "UPDATE endturn_turns SET messages = x'ff'")
    execute(path, "UPDATE endturn_memories SET content = '\"gre'")
    with pytest.raises(SetupError, match=r"Turn 1 of the thread 'ann' .* is damaged"):
        thread.get_messages()
    with pytest.raises(SetupError, match="memory 1 is damaged"):
        memory.search("tea")
    thread.delete()
    memory.delete(1)
    assert thread.get_messages() == []
    assert memory.list() == {}


USES = {
    "thread": lambda location: Thread("t", store=location).get_messages(),
    "memory": lambda location: Memory("m", store=location).list(),
    "cache": lambda location: Task("Go.", int, model=answering(1), cache=location).run(),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "location",
    [
        "host=db password=hunter2",
        "host=/run/postgresql dbname=app",
        "host=db",
        "Server=db;Uid=ann;Pwd=hunter2",
        "postgresql:/ann:hunter2@db/app",
        "ann:hunter2@db/app",
        "",
    ],
)
def test_a_connection_string_is_not_taken_for_a_file_name(tmp_path, monkeypatch, use, location):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TaskDefinitionError, match="file path") as caught:
        USES[use](location)
    assert "hunter2" not in str(caught.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("location", ["date=2027-01-02/store.db", "user=ann/store.db", "ann@example.com.db"])
def test_an_unusual_file_name_is_still_a_file_name(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    Thread("t", store=location).add_user_message("Hi.")
    assert (tmp_path / location).exists()


@pytest.mark.parametrize("password", ["a@hunter2", "a@hunter2/b", "a@hunter2?b", "a%40hunter2", "a/hunter2#"])
def test_no_part_of_a_password_is_in_an_error(password):
    with socket.socket() as bound:  # ours, and not listening
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(EndTurnError, match=r"malformed|cannot be used") as caught:
            USES["thread"](f"postgresql://ann:{password}@127.0.0.1:{bound.getsockname()[1]}/app")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("options", "seconds"), [("", "5"), ("?connect_timeout=40", "40")])
def test_a_urls_own_connect_timeout_is_used(postgres, options, seconds):
    engine = Postgres(parse_url(postgres.new_database() + options)).connect()
    with engine.connect() as connection:
        used = connection.connection.driver_connection.info.get_parameters()
    engine.dispose()
    assert used["connect_timeout"] == seconds
