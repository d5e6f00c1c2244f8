"""The examples, and the page on typing, on real mypy."""

import ast
import re
import shutil
import sys

import pytest

from tests.typing_checks.checkers import HERE, ROOT, configure, differences, mypy, run


@pytest.mark.slow
def test_the_examples_and_the_portable_suite_pass_strict_mypy_with_nothing_ignored(tmp_path):
    """The one run that follows every import, as users' runs do."""
    examples = sorted(shutil.copytree(ROOT / "examples", tmp_path / "examples").rglob("*.py"))
    shutil.copytree(HERE / "portable", tmp_path / "portable", ignore=shutil.ignore_patterns("mistakes.py"))
    assert examples
    assert [file.name for file in examples if re.search(r"#\s*(type|mypy):", file.read_text())] == []
    assert mypy(configure(tmp_path, light=False), "examples", "portable") == []


def test_the_page_on_typing_shows_what_mypy_says(project):
    """Its blocks are one module, in which each `# error: text [code]` stands below its line."""
    page = (ROOT / "docs" / "typing.md").read_text()
    code = "".join(re.findall(r'^```python(?: title="error")?\n(.*?)^```', page, re.MULTILINE | re.DOTALL))
    marked = re.sub(r"\n *# error: (.*?)(?: \.\.\.)? +\[([a-z-]+)\]", r"  # E: \2 \1", code)
    (project / "page.py").write_text(marked)

    assert differences(project / "page.py", mypy(project, "page.py")) == []
    shown = set(re.findall(r"# E: ([a-z-]+)", marked))
    assert shown >= {"arg-type", "task-return", "task-schema", "task-prompt", "task-labels", "task-validator"}


def blocks_of(page, language):
    return re.findall(rf"^```{language}(?: [^\n]*)?\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
def test_the_first_example_of_the_readme_is_clean_in_each_checker(project):
    (project / "first.py").write_text(blocks_of(ROOT / "README.md", "python")[0])
    (project / "pyproject.toml").write_text("\n".join(blocks_of(ROOT / "docs" / "typing.md", "toml")))

    assert mypy(project, "first.py") == []
    assert "0 errors" in run(project, "pyright", "--pythonpath", sys.executable, "first.py")
    assert "All checks passed" in run(project, "ty", "check", "--python", sys.executable, "first.py")


def test_no_task_in_the_manual_or_the_examples_is_only_a_docstring():
    """pyright reports that body, unless the result is `None`."""
    programs = [(file, file.read_text()) for file in (ROOT / "examples").rglob("*.py")]
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        if page.name != "api.md":
            programs += [(page, block) for block in blocks_of(page, "python")]
    found = [
        f"{file.name}: {node.name}"
        for file, code in programs
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and any(ast.unparse(each).startswith("task") for each in node.decorator_list)
        and len(node.body) == 1
        and ast.get_docstring(node)
        and ast.unparse(node.returns) != "None"
    ]
    assert not found, f"End these with `...`: {found}"
