"""The examples, and the page on typing, on real mypy with every import followed."""

import re
import shutil

import pytest

from tests.typing_checks.checkers import ROOT, configure, differences, mypy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return configure(tmp_path_factory.mktemp("examples"), light=False)


@pytest.mark.slow
def test_the_examples_pass_strict_mypy_with_nothing_ignored(folder):
    examples = sorted(shutil.copytree(ROOT / "examples", folder / "examples").rglob("*.py"))
    assert examples
    assert [file.name for file in examples if re.search(r"#\s*(type|mypy):", file.read_text())] == []
    assert mypy(folder, "examples") == []


def test_the_page_on_typing_shows_what_mypy_says(folder):
    """Its blocks are one module, in which each `# error: text [code]` stands below its line."""
    page = (ROOT / "docs" / "typing.md").read_text()
    code = "".join(re.findall(r'^```python(?: title="error")?\n(.*?)^```', page, re.MULTILINE | re.DOTALL))
    marked = re.sub(r"\n *# error: (.*?)(?: \.\.\.)? +\[([a-z-]+)\]", r"  # E: \2 \1", code)
    (folder / "page.py").write_text(marked)

    assert differences(folder / "page.py", mypy(folder, "page.py")) == []
    shown = set(re.findall(r"# E: ([a-z-]+)", marked))
    assert shown >= {"arg-type", "task-return", "task-schema", "task-prompt", "task-labels", "task-validator"}
