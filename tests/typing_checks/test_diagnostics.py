"""The files in `cases/` get exactly the messages that they are marked with, however mypy is run."""

import shutil

import pytest

from tests.typing_checks.checkers import HERE, configure, daemon, differences, mypy

MARKED = sorted(file.name for file in (HERE / "cases").glob("*.py") if file.name != "unfinished.py")


def touch(folder, *names):
    for name in names:
        with (folder / name).open("a") as file:
            file.write("\n")


def assert_as_marked(folder, messages):
    wrong = [line for name in MARKED for line in differences(folder / name, messages)]
    assert not wrong, "\n".join(wrong)
    last_line = len((HERE / "cases" / "unfinished.py").read_text().splitlines())
    assert ("unfinished.py", last_line, "task-labels") in {message[:3] for message in messages}


@pytest.fixture
def cases(tmp_path):
    return configure(shutil.copytree(HERE / "cases", tmp_path / "cases"))


def test_each_case_gets_its_messages_with_and_without_a_cache(cases):
    assert_as_marked(cases, mypy(cases, "."))
    assert_as_marked(cases, mypy(cases, "."))  # replayed from the cache
    touch(cases, *MARKED, "unfinished.py")
    assert_as_marked(cases, mypy(cases, "."))


@pytest.mark.parametrize(
    ("plugins", "flags"),
    [
        pytest.param("endturn_mypy, pydantic.mypy", ["-n", "2"], id="parallel-before-pydantic"),
        pytest.param("pydantic.mypy, endturn_mypy", ["--no-native-parser"], id="old-parser-after-pydantic"),
    ],
)
def test_each_case_gets_its_messages_in_other_set_ups(plugins, flags, cases):
    assert_as_marked(cases, mypy(configure(cases, plugins), *flags, "."))


@pytest.mark.slow
def test_each_case_gets_its_messages_in_the_daemon(cases):
    with daemon(cases) as check:
        assert_as_marked(cases, check())
        touch(cases, *MARKED, "unfinished.py")
        assert_as_marked(cases, check())


def test_an_empty_body_is_accepted_under_other_flags(project):
    (project / "flags.py").write_text("from endturn import task\n@task\ndef count() -> int: ...\n")
    flags = ["--no-warn-no-return", "--show-error-code-links", "--disallow-any-decorated"]
    assert mypy(project, *flags, "--cache-dir", "own_cache", "flags.py") == []


def test_the_type_syntax_of_python_3_12_is_understood(project):
    file = project / "new_syntax.py"
    file.write_text(
        "from endturn import Task, task\n"
        "type Tree[T] = list[Tree[T]] | T\n"
        "@task\n"
        "def fine[T](x: T, y: T) -> Tree[int]: ...\n"
        "@task\n"
        "def variable[T](x: T) -> Tree[T]: ...  # E: task-return\n"
        'Task("x", Tree[slice])  # E: task-schema\n'
    )
    assert differences(file, mypy(project, "--python-version", "3.12", file.name)) == []


def test_each_code_can_be_turned_off(project):
    (project / "turned_off.py").write_text('from endturn import Task\nTask("x", [1, 1])\nTask("x", object)\n')
    messages = mypy(project, "--disable-error-code", "task-labels", "turned_off.py")
    assert [message.code for message in messages] == ["task-return"]
