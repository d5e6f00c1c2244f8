import json
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Flag
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import HttpUrl, RootModel, SecretStr
from pydantic_ai import BinaryContent, ImageUrl

from endturn import Quote, Scored
from endturn.distributed.wire.codec import Encoder, NotSerialisable, as_text, decode
from tests.distributed import app


class Access(Flag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    left: int
    right: object


@dataclass
class Lazy:
    size: int

    @cached_property
    def handle(self):
        return object()


def travelled(value):
    text = as_text(Encoder()(value))
    assert text.isascii()
    assert "\x00" not in text
    return decode(json.loads(text))


@pytest.mark.parametrize(
    "value",
    [
        *("\x00\ud800", b"\xff", 2**80, -0.0, float("inf"), 1j, Decimal("1.10"), UUID(int=5), Path("a/b")),
        *(date(2027, 1, 2), time(3, 4), timedelta(days=1, microseconds=1), datetime(2027, 1, 2, 3)),
        datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
        *({1: (2,), "1": [3]}, {"tuple": []}, OrderedDict(b=1, a=2), Counter("aab"), deque([1], maxlen=2)),
        *(app.Team.SUPPORT, Access.READ | Access.WRITE, Pair(1, {2}), frozenset({1}), np.int64(3)),
        *(app.Page[int](items=[1]), RootModel[list[int]]([1]), HttpUrl("https://example.com/a")),
        *(BinaryContent(b"\x00", media_type="image/png"), ImageUrl("https://example.com/a.png")),
        app.Login("ann", SecretStr("x")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_the_same(value):
    back = travelled(value)
    assert (type(back), back, repr(back)) == (type(value), value, repr(value))


def test_a_quote_travels_with_its_offsets_and_a_scored_label_with_its_figures():
    scored = Scored(app.Team.SUPPORT, 0.75, {app.Team.SUPPORT: 0.75, None: 0.25})
    quote, back = travelled([Quote("b", 2, "text"), scored])
    assert quote == "b"
    assert vars(quote) == {"start": 2, "argument": "text"}
    assert back == scored


def test_an_aware_time_and_an_array_come_back_equal():
    assert travelled(datetime(2027, 1, 2, tzinfo=UTC)) == datetime(2027, 1, 2, tzinfo=UTC)
    array = travelled(np.array([[1, 2]], dtype="float32"))
    assert (array.dtype, array.tolist()) == ("float32", [[1, 2]])


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.dates()


@settings(deadline=None, database=None)
@given(st.recursive(scalars, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(st.text(), x)))
def test_any_nesting_comes_back_the_same(value):
    assert repr(travelled(value)) == repr(value)


def test_a_cached_property_stays_behind():
    value = Lazy(1)
    assert value.handle
    assert vars(travelled(value)) == {"size": 1}


def test_equal_sets_are_the_same_json():
    assert list({0, 8}) != list({8, 0})
    assert Encoder()({0, 8}) == Encoder()({8, 0})


def test_what_would_change_on_the_way_is_refused():
    endless = []
    endless.append(endless)
    for value in (endless, defaultdict(list), iter([1]), print, int):
        with pytest.raises(NotSerialisable):
            Encoder()(value)


@pytest.mark.parametrize("data", [{"object": ["this:Zen", {}]}, {"object": ["pathlib:Path", {}]}])
def test_reading_makes_only_data_classes_that_are_already_imported(data):
    with pytest.raises(NotSerialisable):
        decode(data)
