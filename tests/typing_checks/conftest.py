import pytest

from tests.typing_checks.checkers import configure


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("mypy_cache")


@pytest.fixture
def project(tmp_path, shared_cache):
    """An empty folder with the plugin turned on. Its runs share a cache, so give modules distinct names."""
    return configure(tmp_path, cache=shared_cache)
