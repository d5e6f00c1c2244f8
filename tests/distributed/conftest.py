import pytest

from tests.distributed.fleet import Fleet


@pytest.fixture
def fleet(postgres, server, tmp_path):
    """An empty database, with no worker yet."""
    with Fleet(postgres.new_database(), tmp_path, server) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def running_fleet(postgres, running_server, tmp_path_factory):
    with Fleet(postgres.new_database(), tmp_path_factory.mktemp("fleet"), running_server) as fleet:
        [fleet.worker] = fleet.start()
        yield fleet


@pytest.fixture
def manned(running_fleet, server):
    """A database with one worker, which the tests of a module share."""
    return running_fleet
