import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def mypy(tmp_path_factory):
    """Runs `mypy --strict` with the plugin, as in a user's project. Runs share one cache."""
    home = tmp_path_factory.mktemp("mypy")
    (home / "mypy.ini").write_text("[mypy]\nstrict = True\nplugins = endturn_mypy\n")

    def run(*paths):
        return subprocess.run(
            [sys.executable, "-m", "mypy", *paths], cwd=home, capture_output=True, text=True
        )

    return run
