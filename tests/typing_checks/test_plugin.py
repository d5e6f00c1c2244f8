"""The plugin as a guest in other people's runs."""

import subprocess
import sys

import pytest

import endturn_mypy
from tests.typing_checks.checkers import configure, mypy, run


@pytest.mark.parametrize("version", ["1.18.2", "2.3.0", "3.0.0+dev.abc"])
def test_an_unsupported_mypy_gets_one_line(version, project):
    start = f"import mypy.build, mypy.main; mypy.build.__version__ = {version!r}; mypy.main.main()"
    done = subprocess.run(
        [sys.executable, "-c", start, "-c", ""], cwd=project, capture_output=True, text=True
    )
    [line] = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 2
    assert f"does not support mypy {version}" in line
    assert "mypy>=2.4,<3" in line


@pytest.mark.parametrize("version", ["2.4.0", "2.10.1+dev.abc"])
def test_a_supported_mypy_gets_the_plugin(version):
    assert endturn_mypy.plugin(version).__name__ == "EndTurnPlugin"


def test_it_imports_neither_the_users_code_nor_the_library(project):
    (project / "untouched.py").write_text('from endturn import task\n@task\ndef f() -> int:\n    "{x}"\n')
    (project / "watch.py").write_text(
        "import sys, mypy.api\n"
        "print(mypy.api.run(['untouched.py'])[0])\n"
        "print('imported:', {'untouched', 'endturn', 'pydantic'} & set(sys.modules))"
    )
    output = run(project, "watch")
    assert "[task-prompt]" in output
    assert "imported: set()" in output


def test_a_very_deep_model_and_many_labels_are_checked_to_the_end(project):
    models = ["@dataclass\nclass M0:\n    leaf: slice"]
    models += [f"@dataclass\nclass M{n}:\n    a: M{n - 1}\n    b: M{n - 1}" for n in range(1, 1200)]
    labels = [f"label {n}" for n in range(2000)]
    (project / "large.py").write_text(
        "\n".join(["from dataclasses import dataclass", "from endturn import Task", *models, ""])
        + f'Task("x", M1199)\nTask("x", {labels})\nTask("x", {[*labels, "label 0"]})\n'
    )
    assert [message.code for message in mypy(project, "large.py")] == ["task-schema", "task-labels"]


@pytest.mark.slow
def test_a_package_that_does_not_use_endturn_gets_the_same_output(tmp_path):
    outputs = []
    for plugins in ("", "endturn_mypy"):
        folder = tmp_path / f"with_{plugins}"
        folder.mkdir()
        # This flag prints a type for every expression that holds `Any`, so there is much to compare.
        flags = ["--disallow-any-expr", "--follow-imports=skip", "--no-silence-site-packages"]
        outputs.append(run(configure(folder, plugins, light=False), "mypy", *flags, "-p", "pydantic"))
    assert len(outputs[0].splitlines()) > 500
    assert outputs[0] == outputs[1]
