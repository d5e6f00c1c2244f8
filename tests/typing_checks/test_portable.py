"""The `assert_type` suite in `portable/`, with no plugin, on each checker and each kind of install.

`assert_type` fails on `Any`, so an install whose stubs a checker cannot find does not pass.
"""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pydantic
import pytest

from tests.typing_checks.checkers import HERE, ROOT, configure, differences, mypy, run


@pytest.fixture(scope="module", params=["wheel", "editable"])
def python(request, tmp_path_factory):
    """The interpreter of a new environment that has endturn installed, and borrows all else from this one."""
    folder = tmp_path_factory.mktemp(request.param)
    build = f"import hatchling.build as backend; backend.build_{request.param}({str(folder)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=ROOT, check=True)
    venv.create(folder / "env", symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", vars={"base": folder / "env", "platbase": folder / "env"})
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(paths["purelib"])
    # Python does not read the .pth files of a folder named in one, so this install is the only one.
    Path(paths["purelib"], "borrowed.pth").write_text(str(Path(pydantic.__file__).parent.parent))
    return Path(paths["scripts"], "python")


def by_mypy(folder, python):
    configure(folder, plugins="", also=["polars"])
    messages = mypy(folder, ".", "--exclude", "(unpacked|messages).py", python=python)
    return [(m.file, m.line, m.text) for m in messages if m.code != "note"]


def by_pyright(folder, python):
    report = json.loads(run(folder, "pyright", "--outputjson", "--pythonpath", str(python), "."))
    assert report["summary"]["filesAnalyzed"] == len(list(folder.glob("*.py")))
    found = report["generalDiagnostics"]
    return [(Path(each["file"]).name, each["range"]["start"]["line"] + 1, each["message"]) for each in found]


def by_ty(folder, python):
    output = run(folder, "ty", "check", "--python", str(python), "--output-format", "concise")
    found = re.findall(r"^(.+?):(\d+):\d+: (.*)", output, re.MULTILINE)
    return [(file, int(line), text) for file, line, text in found]


@pytest.mark.parametrize("check", [by_mypy, by_pyright, by_ty])
@pytest.mark.slow
def test_types_are_exact_and_mistakes_are_refused(check, python, tmp_path):
    folder = shutil.copytree(HERE / "portable", tmp_path / "suite")
    lines = (folder / "mistakes.py").read_text().splitlines()
    marked = {("mistakes.py", number) for number, line in enumerate(lines, 1) if line.endswith("# refused")}

    found = check(folder, python)

    assert [each for each in found if each[:2] not in marked] == []
    assert {each[:2] for each in found} == marked


def test_the_installed_plugin_loads(python, tmp_path):
    case = Path(shutil.copy(HERE / "cases" / "prompts.py", configure(tmp_path)))
    assert differences(case, mypy(tmp_path, case.name, python=python)) == []


@pytest.mark.parametrize(
    ("check", "reported"),
    [(by_mypy, {5, 6}), (by_pyright, {4, 5, 6}), (by_ty, {4, 6})],
    ids=["mypy", "pyright", "ty"],
)
@pytest.mark.slow
def test_a_scored_taken_for_its_value_is_reported_and_hides_no_later_mistake(check, reported, tmp_path):
    (tmp_path / "misuse.py").write_text(
        "# pyright: reportUnnecessaryComparison=true\n"
        "from endturn import Scored\n"
        "def misuse(urgent: Scored[bool]) -> None:\n"
        "    if urgent:\n"
        '        print(urgent == "yes")\n'
        "    print(urgent.valeu)\n"
    )
    assert {line for _, line, _ in check(tmp_path, sys.executable)} == reported
