import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_BY_THEIR_OWN_TESTS = {"testing.md", "distributed.md"}
ON_A_REAL_MODEL = {"embedded-model.md", "documents.md", "tutorial.md"}
SMALL_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


def run(script, folder, *arguments):
    """What a program prints. It must succeed."""
    done = subprocess.run([sys.executable, script, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if code_of(p) and p.name not in RUN_BY_THEIR_OWN_TESTS], ids=lambda p: p.name
)
def test_the_examples_of_a_page_run(page, server, tmp_path, monkeypatch):
    if page.name in ON_A_REAL_MODEL:
        monkeypatch.setenv("ENDTURN_MODEL", SMALL_MODEL)
    if page.name == "agents.md":
        server.reset(script=["ok"] * 3 + [{"value": {"result": [{"id": 1, "instructions": "Cook."}]}}])
    (script := tmp_path / "page.py").write_text(code_of(page))
    run(script, tmp_path)
    if page.name == "tutorial.md":
        assert "2 passed" in run("-m", tmp_path, "pytest", script)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_api_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert maker["PAGE"].read_text() == maker["render"](), "run: python docs/make_api.py"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "script", "prints"),
    [
        ("pipeline", [], "flowchart TD"),
        ("tool_use", [{"tool": "units", "value": {"product": "kettle"}}], "(looking up 'kettle')"),
        ("streaming", [], "Ingredient(name="),
        ("team", [{"tool": "Delegate"}], "Billing: "),
        ("planning", [{"value": {"result": [{"id": 1, "instructions": "Name it."}]}}], "Name it.\n  -> "),
    ],
)
def test_an_example_runs(name, script, prints, server, tmp_path):
    server.reset(script=script)
    assert prints in run(ROOT / "examples" / f"{name}.py", tmp_path)


@pytest.mark.slow
def test_the_quickstart_runs_on_a_real_model(tmp_path, monkeypatch):
    monkeypatch.setenv("ENDTURN_MODEL", SMALL_MODEL)
    printed = run(ROOT / "examples" / "quickstart.py", tmp_path)
    assert re.fullmatch(r"('[a-z ]+' +<- .*\n){3}Order\(customer=.*quantity=\d+, city=.*\)\n", printed)
