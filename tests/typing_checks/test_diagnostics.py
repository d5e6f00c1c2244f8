"""The files in `cases/` get exactly the messages that they are marked with, however mypy is run."""

import shutil

import pytest

from tests.typing_checks.checkers import HERE, configure, daemon, differences, mypy

MARKED = sorted(file.name for file in (HERE / "cases").glob("*.py") if file.name != "unfinished.py")


def touch(folder, *names):
    for name in names:
        with (folder / name).open("a") as file:
            file.write("\n")


def warm(folder):
    """The classes come from the cache, and the tasks that use them are checked again."""
    mypy(folder, ".")
    touch(folder, *MARKED, "unfinished.py")
    return mypy(folder, ".")


def replayed(folder):
    mypy(folder, ".")
    return mypy(folder, ".")


def daemon_after_edits(folder):
    with daemon(folder) as check:
        first = check()
        touch(folder, *MARKED, "unfinished.py")
        again = check()
    assert {m for m in first if m.file in MARKED} == {m for m in again if m.file in MARKED}
    return again


MODES = {
    "cold": lambda folder: mypy(folder, "."),
    "warm": warm,
    "replayed": replayed,
    "parallel": lambda folder: mypy(folder, "-n", "2", "."),
    "python-parser": lambda folder: mypy(folder, "--no-native-parser", "."),
    "daemon": daemon_after_edits,
    "before-pydantic": lambda folder: mypy(configure(folder, "endturn_mypy, pydantic.mypy"), "."),
    "after-pydantic": lambda folder: mypy(configure(folder, "pydantic.mypy, endturn_mypy"), "."),
}


@pytest.mark.parametrize("mode", MODES)
def test_each_case_gets_its_messages_and_no_others(mode, tmp_path):
    folder = configure(shutil.copytree(HERE / "cases", tmp_path / "cases"))
    messages = MODES[mode](folder)

    assert [line for name in MARKED for line in differences(folder / name, messages)] == []
    last_line = len((HERE / "cases" / "unfinished.py").read_text().splitlines())
    assert ("unfinished.py", last_line, "task-labels") in {message[:3] for message in messages}


@pytest.mark.parametrize(
    "flag", ["--no-warn-no-return", "--show-error-code-links", "--disallow-any-decorated"]
)
def test_an_empty_body_is_accepted_under_other_flags(flag, project):
    (project / "flags.py").write_text("from endturn import task\n@task\ndef count() -> int: ...\n")
    assert mypy(project, flag, "flags.py") == []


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


def test_the_portable_suite_holds_with_the_plugin(project):
    for name in ("functions.py", "results.py"):
        shutil.copy(HERE / "portable" / name, project)
    assert mypy(project, "functions.py", "results.py") == []
