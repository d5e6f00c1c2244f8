import subprocess
import sys

import pytest

# Reading these packages would take most of the time, and nothing that is checked here has their types.
_MYPY_CONFIG = """
[mypy]
strict = True
plugins = endturn_mypy

[mypy-pydantic_ai.*,sqlalchemy.*,numpy.*,rich.*,jinja2.*,opentelemetry.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


@pytest.fixture(scope="session")
def mypy(tmp_path_factory):
    """Runs `mypy --strict` with the plugin, as in a user's project. Runs share one cache."""
    home = tmp_path_factory.mktemp("mypy")
    (home / "mypy.ini").write_text(_MYPY_CONFIG)

    def run(*paths):
        return subprocess.run(
            [sys.executable, "-m", "mypy", *paths], cwd=home, capture_output=True, text=True
        )

    return run
