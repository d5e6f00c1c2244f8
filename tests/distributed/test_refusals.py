"""What cannot work is said at once, with the mend, and before anything is queued."""

import socket
import subprocess
import sys
from dataclasses import dataclass

import pytest
from pydantic import SecretStr
from pydantic_ai.models.test import TestModel

import endturn
from endturn import Agent, SetupError, TaskDefinitionError, Thread, budget, run_tasks, task, using
from endturn.distributed import workers
from endturn.testing import override
from tests.distributed import app
from tests.distributed.fleet import ROOT
from tests.learning.tickets import embedder

PASSWORD = "s3cr3t-pw"


@pytest.fixture(scope="module")
def empty_database(postgres):
    """No worker has made its tables, so a row that was not refused ends in another error."""
    return postgres.new_database()


def local_function():
    @task
    def inner(text: str) -> str:
        """Repeat it."""

    inner("x")


def local_class():
    @dataclass
    class Point:
        x: int

    app.same(Point(1))


def within(block, call):
    with block:
        call("x")


@pytest.mark.parametrize(
    ("call", "mend"),
    [
        (local_function, "inner: it cannot run on workers.*top level of a module"),
        (local_class, "'value' cannot travel.*Point. Define it at the top of a module"),
        (lambda: app.Desk().answer("x"), "staticmethod"),
        (lambda: endturn.run("Say hello."), "only task functions"),
        (lambda: app.echo.with_options(model=TestModel())("x"), "Give the model by name"),
        (lambda: within(using(model=TestModel()), app.twice), "Give the model by name"),
        (lambda: app.echo.with_options(tools=[app.look_up])("x"), r"tools=.*in @task"),
        (lambda: app.echo.with_options(agent=Agent())("x"), r"agent=.*in @task"),
        (lambda: app.echo.with_options(cache="cache.db")("x"), r"cache=.*in @task"),
        (lambda: app.echo.with_options(model_settings={"extra_headers": {"a": "b"}})("x"), "may hold keys"),
        (lambda: within(budget(requests=5), app.echo), "budget cannot be held"),
        (lambda: app.echo.with_options(batch_api=True).map(["x"]), "batch service needs no workers"),
        (lambda: app.echo.with_examples([("a", "a")]).map(["x"]), "examples or classifier"),
        (lambda: app.echo.with_options(model=["test", TestModel()])("x"), "Give the model by name"),
        (lambda: within(Thread(), app.echo), "thread's history"),
        (lambda: app.log_in(app.Login("ann", SecretStr("x"))), "'login' cannot travel: it holds a secret"),
        (lambda: app.same.map([1, 2, object()]), "'value' cannot travel: a object has no JSON form"),
        (lambda: app.echo.map(["a", 5]), "text: Input should be a valid string"),
        (lambda: run_tasks([app.same.task([app.echo.task("x"), print])]), "'value' cannot travel"),
    ],
)
def test_what_cannot_travel_is_refused(empty_database, call, mend):
    with workers(empty_database, wait_for_worker=0), pytest.raises(TaskDefinitionError, match=mend):
        call()


@pytest.mark.parametrize("max_error", [None, 0.05])
def test_a_learned_function_is_refused_before_a_row_is_queued(empty_database, max_error):
    examples = [("refund my invoice", app.Team.BILLING), ("the app crashes", app.Team.SUPPORT)]
    with workers(empty_database, wait_for_worker=0):
        fast = app.route.learn(examples, max_error, embedder=embedder())  # it needs no worker
        with pytest.raises(TaskDefinitionError, match="examples or classifier"):
            fast.map(["refund me"])


def test_a_tests_override_is_not_slipped_past(empty_database):
    with workers(empty_database), override(model=TestModel()), pytest.raises(SetupError, match="real ones"):
        app.echo("x")


def test_no_live_worker_is_reported_with_the_command(empty_database, caplog):
    command = "python -m endturn.worker --database URL --queue tickets tests.distributed.app"
    with (
        workers(empty_database, queue="tickets", wait_for_worker=2),
        pytest.raises(SetupError, match=command),
    ):
        app.echo("x")
    assert "Waiting for a worker on the queue 'tickets'" in caplog.text


@pytest.fixture
def refusing_port():
    with socket.socket() as bound:  # ours, and not listening
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://ann:{password}@127.0.0.1:{port}/jobs", "cannot be used"),
        ("postgresql://ann@127.0.0.1:{port}/jobs?password={password}", "cannot be used"),
        ("postgresql://ann:a@{password}@127.0.0.1:{port}/jobs", "malformed|cannot be used"),
        ("postgresql://ann:{password}", "malformed"),
        ("{password}", "malformed"),
        ("sqlite:///{password}", "postgresql://"),
    ],
)
def test_an_unusable_database_is_reported_without_its_password(refusing_port, url, said):
    with (
        pytest.raises(SetupError, match=said) as raised,
        workers(url.format(password=PASSWORD, port=refusing_port)),
    ):
        pytest.fail("the block was entered")
    assert PASSWORD not in str(raised.value)
    assert raised.value.__cause__ is None


@pytest.mark.parametrize("options", [{"queue": ""}, {"run_id": 7}, {"wait_for_worker": -1}])
def test_a_senseless_option_is_refused(empty_database, options):
    with pytest.raises(TaskDefinitionError, match=next(iter(options))), workers(empty_database, **options):
        pytest.fail("the block was entered")


def test_a_missing_extra_names_the_mend(monkeypatch):
    monkeypatch.setitem(sys.modules, "dbos", None)
    with pytest.raises(SetupError, match="`distributed` extra"), workers("postgresql://127.0.0.1/jobs"):
        pytest.fail("the block was entered")


def test_importing_loads_no_database_library():
    check = "import sys, endturn.distributed; sys.exit(bool({'dbos', 'sqlalchemy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--database", "URL", "tests.distributed.app"], "cannot be used"),
        (["--database", "URL", "no_such_module"], "There is no module 'no_such_module'"),
        (["--database", "URL", "json"], "There is no @task function in json"),
        (["app", "--queue", "q", "--data-base", "URL"], "unrecognized arguments"),
    ],
)
def test_a_worker_that_cannot_start_says_why(refusing_port, arguments, said):
    url = f"postgresql://ann:{PASSWORD}@127.0.0.1:{refusing_port}/jobs"
    command = [
        sys.executable,
        "-m",
        "endturn.worker",
        *(url if each == "URL" else each for each in arguments),
    ]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ended.returncode != 0
    assert said in ended.stderr
    assert PASSWORD not in ended.stderr
    assert "Traceback" not in ended.stderr
