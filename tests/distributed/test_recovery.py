"""Workers, callers and the database each go down mid-run."""

import asyncio
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from endturn import MapError, SetupError, TaskFailed
from endturn.distributed import workers
from tests.distributed import app
from tests.distributed.fleet import rows_of, times_asked, until, words

CALLER = """
import json, sys
from endturn.distributed import workers
from tests.distributed import app
with workers(sys.argv[1], run_id="nightly"):
    print(json.dumps(app.echo.map(sys.argv[2:])))
"""
HOLDER = """
import asyncio, signal, sys
from endturn.distributed import workers
from tests.distributed import app
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
with workers(sys.argv[1]):
    asyncio.run(app.held.map(range(10), "gate"))
"""


@pytest.fixture
def background():
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


def echo_all(fleet, expected):
    with workers(fleet.url, wait_for_worker=60):
        return app.echo.map(rows_of(expected))


def hold(fleet, count, **options):
    with workers(fleet.url, **options):
        return asyncio.run(app.held.map(range(count), str(fleet.folder / "gate")))


def started_rows(fleet):
    """Each row of `hold` that has started, with the process that it is in."""
    return sorted(tuple(map(int, path.name.split(".")[1:])) for path in fleet.folder.glob("gate.*"))


def test_of_1000_rows_only_those_in_flight_on_a_killed_worker_run_twice(fleet, server, background):
    server.reset(latency_ms=100, keep=5000)
    victim, survivor = fleet.start(2, "--concurrency", "32")
    results = background(echo_all, fleet, words(1000))
    until(lambda: server.stats.requests >= 300)
    of_victim = f"""
        SELECT given.inputs FROM endturn_queue.workflow_status
        JOIN endturn_queue.workflow_input given USING (workflow_uuid)
        WHERE status = 'PENDING' AND executor_id LIKE '%-{victim.pid}-%'
    """
    until(lambda: len(fleet.sql(of_victim)) >= 16)
    victim.kill()
    victim.wait()
    in_flight = set(re.findall(r"ECHO:(\w+)", str(fleet.sql(of_victim))))

    assert results.result(300) == words(1000)
    asked = times_asked(server)
    assert {word for word in asked if asked[word] > 1} <= in_flight
    assert max(asked.values()) <= 2
    assert 0 < len(in_flight) <= 32
    assert "rows are queued again" in survivor.log


def test_a_killed_caller_pays_for_no_row_twice_and_changed_input_gets_new_results(fleet, server):
    server.reset(latency_ms=50, keep=5000)
    fleet.start(1, "--concurrency", "16")
    first = fleet.python("-c", CALLER, fleet.url, *rows_of(words(400)))
    until(lambda: server.stats.requests >= 50)
    first.kill()
    assert first.wait() == -signal.SIGKILL

    changed = ["changed", *words(400)[1:]]
    second = fleet.python("-c", CALLER, fleet.url, *rows_of(changed))
    assert second.wait(300) == 0, second.log
    assert json.loads(second.log) == changed
    assert times_asked(server) == dict.fromkeys([*words(400), "changed"], 1)


def test_workers_and_caller_ride_out_a_restart_of_postgresql(fleet, server, postgres, background):
    server.reset(latency_ms=100, keep=5000)
    both = fleet.start(2, "--concurrency", "16")
    results = background(echo_all, fleet, words(400))
    until(lambda: server.stats.requests >= 100)
    postgres.restart()
    assert not results.done()

    assert results.result(300) == words(400)
    assert times_asked(server) == dict.fromkeys(words(400), 1)
    assert [worker.poll() for worker in both] == [None, None]


def test_on_sigterm_a_worker_finishes_its_rows_and_takes_no_more(fleet, background):
    [leaving] = fleet.start(1, "--concurrency", "4")
    results = background(hold, fleet, 10, wait_for_worker=120)
    until(lambda: len(started_rows(fleet)) == 4)
    leaving.terminate()
    leaving.until_logged("Finishing the rows in flight")
    [staying] = fleet.start(1, "--concurrency", "8")
    until(lambda: len(started_rows(fleet)) == 10)
    (fleet.folder / "gate").touch()

    assert results.result(120) == list(range(10))
    assert leaving.wait(120) == 0
    assert sorted(pid for _, pid in started_rows(fleet)) == sorted([leaving.pid] * 4 + [staying.pid] * 6)


def test_ctrl_c_withdraws_a_callers_rows_and_a_second_signal_stops_a_worker_at_once(fleet):
    [worker] = fleet.start(1, "--concurrency", "2")
    caller = fleet.python("-c", HOLDER, fleet.url)
    until(lambda: len(started_rows(fleet)) == 2)
    caller.send_signal(signal.SIGINT)
    caller.wait(120)
    assert "KeyboardInterrupt" in caller.log
    assert not fleet.statuses()

    worker.terminate()
    worker.until_logged("Finishing the rows in flight")
    worker.terminate()
    assert worker.wait(120) == -signal.SIGTERM


@pytest.mark.slow
def test_losing_every_worker_is_reported_and_a_rerun_takes_up_their_rows(fleet, background):
    [worker] = fleet.start(1, "--concurrency", "2")
    results = background(hold, fleet, 5, run_id="job", wait_for_worker=0.5)
    until(lambda: len(started_rows(fleet)) == 2)
    worker.kill()
    with pytest.raises(MapError, match="no live worker"):
        results.result(120)
    until(lambda: fleet.statuses() == {"PENDING": 2, "CANCELLED": 3})

    (fleet.folder / "gate").touch()
    [worker] = fleet.start()
    assert hold(fleet, 5, run_id="job") == list(range(5))

    worker.kill()
    worker.wait()
    assert hold(fleet, 5, run_id="job", wait_for_worker=0) == list(range(5))  # finished rows need no worker


@pytest.mark.slow
def test_a_row_that_keeps_killing_workers_is_given_up(fleet, background):
    def call():
        with workers(fleet.url, wait_for_worker=120):
            return app.go_wrong("die")

    [first] = fleet.start()
    result = background(call)
    assert first.wait(120) == 9
    fleet.sql(
        "UPDATE endturn_queue.workflow_status SET recovery_attempts = 4 RETURNING 1"
    )  # as after three more
    [last] = fleet.start()
    with pytest.raises(TaskFailed, match="every worker that took it died"):
        result.result(120)
    assert last.poll() is None


def test_a_database_that_stays_away_is_reported(fleet, postgres):
    name = fleet.url.rpartition("/")[2]
    with workers(fleet.url, wait_for_database=0.5):
        with psycopg.connect(postgres.new_database(), autocommit=True) as other:
            other.execute(f"DROP DATABASE {name} WITH (FORCE)")
        with pytest.raises(SetupError, match=f"{name} cannot be used"):
            app.echo("x")


def test_a_run_id_never_mixes_the_answers_of_two_default_models(fleet, server):
    def run(count):
        with workers(fleet.url, run_id="nightly"):
            return {row.model_name for row in app.echo.imap(rows_of(words(count)))}

    [old] = fleet.start(ENDTURN_MODEL="openai-chat:old")
    assert run(2) == {"old"}
    old.terminate()
    old.wait()
    fleet.start(ENDTURN_MODEL="openai-chat:new")
    assert run(3) == {"new"}
    assert run(3) == {"new"}
    assert server.stats.requests == 5
