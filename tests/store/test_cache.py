import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from typing import Literal

import pytest
from pydantic import BaseModel, Field, SecretStr
from pydantic_ai import BinaryContent

from endturn import InvalidResult, SetupError, Task, Thread, task, using
from tests.fakes import answering, wait_until


@task
def pick(x: object) -> Literal["a", "b"]:
    """Pick."""


def test_a_hit_makes_no_request(store):
    with using(model=(model := answering(1, 0)), cache=store):
        assert [pick("x"), pick("x"), pick("y")] == ["b", "b", "a"]
    assert len(model.requests) == 2


def test_all_that_shapes_the_request_is_in_the_key(store, server, monkeypatch):
    def images(data):
        return BinaryContent(data, media_type="image/png")

    def in_thread(said):
        with Thread() as thread:
            thread.add_user_message(said)
            pick("x"), pick("x")

    def elsewhere():
        with monkeypatch.context() as patch:
            patch.setenv("OPENAI_BASE_URL", server.base_url + "/other")
            pick("x")

    for _ in range(2):
        with using(cache=store):
            pick("x"), pick(images(b"1")), pick(images(b"2")), in_thread("one"), in_thread("two"), elsewhere()
            for options in (
                {"instructions": "More."},
                {"model_settings": {"seed": 1}},
                {"model": "openai-chat:other"},
            ):
                pick.with_options(**options)("x")
            Task("Pick.", ["b", "a"], context={"x": "x"}).run()
        assert server.stats.requests == 12


def test_values_survive_the_cache_whole(store):
    class Login(BaseModel):
        secret: SecretStr = Field(alias="Secret")

    with using(model=answering({"Secret": "中\0文"}, "unused"), cache=store):
        assert [Task("Go.", Login).run().secret.get_secret_value() for _ in range(2)] == ["中\0文"] * 2


def test_a_hit_is_validated_again_from_before_the_validator(store):
    def above_one(n):
        if n <= 1:
            raise ValueError("Too low.")
        return n

    with using(model=(model := answering(1, 5)), cache=store):
        assert [Task("Go.", int, result_validator=lambda n: n * 10).run() for _ in range(2)] == [10, 10]
        assert (Task("Go.", int, result_validator=above_one).run(), Task("Go.", int).run()) == (5, 5)
    assert len(model.requests) == 2


def test_failures_and_tasks_with_effects_are_not_kept(store):
    with using(model=(model := answering(9, 1)), cache=store, retries=0):
        with pytest.raises(InvalidResult):
            pick("x")
        assert pick("x") == "b"
        for _ in range(2):
            pick.with_options(tools=[lambda: 1])("x"), Task("Go.", int, plan=True).run()
    assert len(model.requests) == 6


def test_packed_rows_are_cached_one_by_one(store, server):
    with using(cache=store, batch_size=10):
        pick.map(range(10))
        requests = server.stats.requests
        assert (pick.map([7, 3]), server.stats.requests) == (["a", "a"], requests)


def test_equal_rows_of_a_map_are_asked_once(store, server):
    server.reset(latency_ms=20, script=["invalid"])
    rows = list(pick.with_options(cache=store, retries=0).imap(["x"] * 12))
    assert ([row.is_successful() for row in rows].count(True), server.stats.requests) == (11, 2)


def test_memory_is_not_taken_for_a_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with using(model=answering(1, 0), cache=":memory:"):
        assert ([pick("x"), pick("x")], list(tmp_path.iterdir())) == (["b", "b"], [])


def test_the_files_are_private(tmp_path):
    pick.with_options(model=answering(0), cache=tmp_path / "new" / "cache.db")("x")
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "new").iterdir()} == {0o600}


def test_a_deleted_cache_starts_afresh(tmp_path):
    with using(model=answering(0, 1), cache=tmp_path / "cache.db"):
        assert pick("x") == "a"
        (tmp_path / "cache.db").unlink()
        assert [pick("x"), pick("x")] == ["b", "b"]


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda path: path.write_text("name,label\n" * 100), "not a database"),
        (lambda path: path.write_text("x"), "not a database"),
        (lambda path: execute(path, "CREATE TABLE orders (id)"), "no endturn store"),
        (lambda path: execute(path, "CREATE TABLE endturn_format AS SELECT 3 AS version"), "format 3"),
    ],
)
def test_what_is_no_store_of_ours_is_refused_by_name_and_untouched(tmp_path, make, says):
    make(path := tmp_path / "precious")
    before = path.read_bytes()
    with pytest.raises(SetupError, match=f"precious.*{says}"):
        pick.with_options(model=(model := answering(0)), cache=path)("x")
    assert (path.read_bytes(), list(tmp_path.iterdir()), model.requests) == (before, [path], [])


def test_an_unreachable_database_is_named_without_its_password(postgres):
    url = f"postgresql://postgres:hunter2@127.0.0.1:{postgres.port}/absent?password=hunter2"
    with pytest.raises(SetupError, match=r"127\.0\.0\.1.*absent") as caught:
        pick.with_options(model=answering(0), cache=url)("x")
    assert "hunter2" not in str(caught.value)


def start_map(cache, rows):
    code = f"""
from endturn import task
@task(cache={cache!r}, concurrency=16)
def same(text: str) -> str: ...
assert same.map(f"ECHO:r{{n}}" for n in {rows}) == [f"r{{n}}" for n in {rows}]
"""
    return subprocess.Popen([sys.executable, "-c", code])


@pytest.mark.slow
def test_a_map_killed_half_way_repeats_only_requests_in_flight(tmp_path, server):
    first = start_map(cache := str(tmp_path / "cache.db"), range(10_000))
    wait_until(lambda: server.stats.requests >= 5000, 300)
    first.kill()
    first.wait()
    assert start_map(cache, range(10_000)).wait() == 0
    assert 10_000 <= server.stats.requests <= 10_016


@pytest.mark.slow
def test_four_processes_share_one_new_cache(store, server):
    processes = [start_map(store, range(start, start + 300)) for start in range(0, 400, 100)]
    assert [process.wait() for process in processes] == [0] * 4
    server.reset()
    assert (start_map(store, range(600)).wait(), server.stats.requests) == (0, 0)
