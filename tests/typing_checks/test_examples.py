"""The examples, and the page on typing, on real mypy."""

import re
import shutil

import pytest

from tests.typing_checks.checkers import HERE, ROOT, configure, differences, mypy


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
