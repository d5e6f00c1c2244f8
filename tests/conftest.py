import os
import signal

import pytest

from tests.mock_openai import MockOpenAI
from tests.postgres import Postgres, find_programs

pytest_plugins = ["pytester"]

# Tests press Ctrl-C, which a background job inherits as ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """A test that forgets to choose a model fails at once, and no developer's key is ever used."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ENDTURN_MODEL", "no-model-was-chosen")


@pytest.fixture(scope="session")
def running_server():
    with MockOpenAI().running() as mock:
        yield mock


@pytest.fixture
def server(running_server, no_real_provider, monkeypatch):
    """An OpenAI-compatible server on loopback. It is the default model, in subprocesses too."""
    running_server.reset()
    monkeypatch.setenv("OPENAI_BASE_URL", running_server.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("ENDTURN_MODEL", "openai-chat:mock")
    return running_server


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    server = Postgres(programs)
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """The location of an empty store, on each database in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_database()
