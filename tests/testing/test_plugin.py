"""The plugin as users meet it: each run is a pytest process of its own."""

import re
import shlex
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

APP = '''
from typing import Literal
from endturn import task

@task
def echo(text: str) -> str:
    """Repeat the word."""

@task(model="openai-chat:mock")
def pick(text: str) -> Literal["a", "b"]:
    """Pick one."""
'''

REPLAYED = """
import pytest
from app import echo, pick

pytestmark = pytest.mark.endturn_replay

@pytest.fixture
def greeting():
    yield echo("ECHO:hello")
    assert echo("ECHO:bye") == "bye"

def test_fixture(greeting):
    assert greeting == "hello"

class TestWords:
    @pytest.mark.parametrize("word", ["up", "UP", "a b/c"])
    def test_word(self, word):
        assert echo(f"ECHO:{word}") == word.split()[0]

def test_beside_a_fake(fake_tasks):
    fake_tasks.returns(pick, "b")
    assert echo.map([f"ECHO:{pick('x')}"]) == ["b"]

def test_no_request():
    assert pick.preview("x").instructions == "Pick one."
"""


@pytest.fixture
def project(pytester):
    pytester.makepyfile(app=APP)
    return pytester


def forget_the_provider(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ENDTURN_MODEL"):
        monkeypatch.delenv(name)


def test_it_does_nothing_until_used(pytester):
    pytester.makepyfile("""
        import sys

        def test_untouched(request):
            assert request.config.pluginmanager.has_plugin("endturn")
            assert not {"endturn", "pydantic", "pydantic_ai"} & set(sys.modules)
            assert request.fixturenames == ["request"]
    """)
    pytester.runpytest_subprocess("--endturn-record").assert_outcomes(passed=1)
    assert not (pytester.path / "recordings").exists()


def test_a_blocked_request_fails_the_test_wherever_it_is_swallowed(project, server):
    project.makepyfile("""
        import contextlib, threading
        import pytest
        from app import echo, pick
        from endturn import run

        def swallowed():
            with contextlib.suppress(Exception):
                pick("x")

        def test_direct(fake_tasks):
            pick("x")

        def test_caught(fake_tasks):
            swallowed()

        def test_imap(fake_tasks):
            list(pick.imap(["x"] * 50))

        def test_tool(fake_tasks):
            run("Use the tool.", tools=[pick], model="test")

        def test_thread(fake_tasks):
            thread = threading.Thread(target=swallowed)
            thread.start()
            thread.join()

        @pytest.fixture
        def early():
            swallowed()

        def test_earlier_fixture(early, fake_tasks):
            pass

        @pytest.fixture
        def late():
            yield
            swallowed()

        def test_teardown(late, fake_tasks):
            fake_tasks.returns(echo, "fake")

        def test_wrong_fake(fake_tasks):
            fake_tasks.returns(pick, "c")

        @pytest.mark.endturn_replay("name.json")
        def test_marker_with_argument():
            pass

        def test_nothing_lingers():
            assert echo("ECHO:real") == "real"
    """)
    result = project.runpytest_subprocess("--strict-markers", "-rN")
    result.assert_outcomes(failed=8, passed=2, errors=1)
    for name in ("teardown", "direct", "caught", "imap", "tool", "thread", "earlier_fixture"):
        result.stdout.fnmatch_lines(
            [f"_* *test_{name} _*", "pick: fake_tasks blocked a request*", "*fake_tasks.returns(*"],
            consecutive=True,
        )
    result.stdout.fnmatch_lines(
        ['>*fake_tasks.returns(pick, "c")', "E *the fake is 'c'*", "*takes no arguments*"]
    )
    assert server.stats.requests == 1


def test_xdist_workers_record_and_then_replay_with_no_provider(project, server, monkeypatch):
    project.makepyfile(test_words=REPLAYED)
    project.runpytest_subprocess("-n2", "--endturn-record").assert_outcomes(passed=6)
    names = {path.name.lower() for path in (project.path / "recordings" / "test_words").iterdir()}
    assert len(names) == 5
    assert {"test_fixture.json", "testwords.test_word[up].json"} < names

    forget_the_provider(monkeypatch)
    server.reset()
    project.makeconftest("""
        import sys
        sys.modules.update(dict.fromkeys(["openai", "anthropic", "onnxruntime", "huggingface_hub"]))
    """)
    project.runpytest_subprocess("-n2").assert_outcomes(passed=6)
    assert server.stats.requests == 0


def test_the_command_that_is_shown_mends_the_recording(project, server, monkeypatch):
    project.makeini("[pytest]\npythonpath = .")
    project.makepyfile(**{"deep/test_words": REPLAYED})
    monkeypatch.chdir(project.path / "deep")

    missing = project.runpytest_subprocess("-k", "b/c")
    missing.assert_outcomes(failed=1)
    missing.stdout.fnmatch_lines(
        ["echo: there is no recording at *deep?recordings?test_words?TestWords*.json."]
    )
    command = re.search(r"^ +pytest (.*--endturn-record)$", missing.stdout.str(), re.MULTILINE)[1]
    assert server.stats.requests == 0
    project.runpytest_subprocess(*shlex.split(command)).assert_outcomes(passed=1)

    project.makepyfile(app=APP.replace("Repeat the word.", "Say the word again."))
    stale = project.runpytest_subprocess("-k", "b/c")
    stale.assert_outcomes(failed=1)
    stale.stdout.fnmatch_lines(["echo: *is stale*", "-*Repeat the word.*", "+*Say the word again.*"])
    assert command in stale.stdout.str()


def test_it_works_from_an_installed_wheel(project, server, tmp_path, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    home = tmp_path / "environment"
    venv.create(home, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(paths["purelib"])
    # This lends the dependencies. The .pth files among them, and so an editable endturn, are not read.
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    project.makepyfile(
        test_words=REPLAYED,
        test_origin="""
            import sys, endturn, endturn_pytest

            def test_origin():
                assert endturn.__file__.startswith(sys.prefix)
                assert endturn_pytest.__file__.startswith(sys.prefix)
        """,
    )
    command = [Path(paths["scripts"], "python"), "-m", "pytest", "-W", "error"]
    project.run(*command, "--endturn-record").assert_outcomes(passed=7)
    forget_the_provider(monkeypatch)
    project.run(*command).assert_outcomes(passed=7)
