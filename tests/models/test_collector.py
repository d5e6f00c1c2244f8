"""The garbage collector is left as it was found."""

import gc

import pytest

from endturn.models.collector import CollectorHeadroom, collector_paused


@pytest.fixture(autouse=True)
def restored():
    thresholds = gc.get_threshold()
    yield
    gc.set_threshold(*thresholds)
    gc.enable()


def test_overlapping_runs_each_give_back_what_they_took():
    before = gc.get_threshold()
    first, second = CollectorHeadroom(16), CollectorHeadroom(10**9)
    assert gc.get_threshold()[0] == 200_000
    for headroom in (first, first, second):
        headroom.release()
    assert gc.get_threshold() == before


@pytest.mark.parametrize("own", [0, 50])
def test_a_threshold_that_the_application_sets_meanwhile_stays(own):
    headroom = CollectorHeadroom(16)
    gc.set_threshold(own)
    headroom.release()
    assert gc.get_threshold()[0] == own


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    with collector_paused():
        pass
    assert not gc.isenabled()
