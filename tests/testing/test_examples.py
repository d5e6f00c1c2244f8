"""The example application and the page on testing, run as their readers would: with no key and no server."""

import json
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
APP = ROOT / "examples" / "support_app"


def test_the_support_app_passes_on_fakes_and_on_its_recordings(pytester, monkeypatch):
    monkeypatch.delenv("ENDTURN_MODEL")
    shutil.copytree(APP, pytester.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    pytester.makeconftest("import sys; sys.modules.update(dict.fromkeys(['openai', 'onnxruntime']))")
    pytester.runpytest_subprocess().assert_outcomes(passed=6)


def test_its_recordings_are_of_the_embedded_model():
    recordings = [json.loads(path.read_text(encoding="utf-8")) for path in APP.rglob("recordings/*/*.json")]
    assert [each["models"]["default"]["system"] for each in recordings] == ["local", "local"]


def test_the_support_app_and_its_tests_pass_mypy(mypy):
    checked = mypy(APP)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_examples_on_the_testing_page_pass(pytester, server, monkeypatch):
    page = (ROOT / "docs" / "testing.md").read_text(encoding="utf-8")
    source = "\n\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    pytester.makepyfile(test_page=source)
    server.reset(default={"value": {"result": "billing"}})
    pytester.runpytest_subprocess("--endturn-record").assert_outcomes(passed=source.count("def test_"))
    monkeypatch.delenv("OPENAI_API_KEY")
    pytester.runpytest_subprocess().assert_outcomes(passed=source.count("def test_"))
    assert server.stats.requests == 1
