import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, JsonValue

from endturn.results.compiler import compile_result
from endturn.results.item_scanner import ItemScanner
from endturn.results.partial import PartialParser, PartialResult
from tests.results.strategies import json_values, seeded


class Person(BaseModel):
    name: str
    age: int


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def values(result_type, *deltas, **options):
    reader = PartialResult(compile_result(result_type), **options)
    return [reader.feed(delta).value() for delta in deltas]


def is_beginning(part, whole):
    if isinstance(part, str):
        return whole.startswith(part)
    if isinstance(part, list):
        return all(is_beginning(a, b) for a, b in zip(part, whole[: len(part)], strict=True))
    if isinstance(part, dict):
        return all(is_beginning(value, whole[key]) for key, value in part.items())
    return part == whole


@seeded
@given(json_values, st.integers(1, 9), st.sampled_from([None, 1]), st.booleans())
def test_each_value_is_a_beginning_of_the_last_which_is_whole(value, size, indent, escaped):
    text = json.dumps({"result": value}, indent=indent, ensure_ascii=escaped)
    seen = values(list[JsonValue], *pieces(text, size))
    assert seen[-1] == value
    assert all(each is None or is_beginning(each, value) for each in seen)


@seeded
@given(st.lists(st.text('{}[]",:\\u0d8e1 -`tn', max_size=8), max_size=8))
def test_broken_json_raises_nothing(deltas):
    json.dumps(values(Person, *deltas), allow_nan=False)


def test_a_record_fills_and_a_number_shows_only_when_it_has_ended():
    seen = values(Person, '{"res', 'ult": {"name": "A', 'nn", "age": 4', "2}}")
    assert seen == [None, {"name": "A"}, {"name": "Ann"}, {"name": "Ann", "age": 42}]


def test_half_an_escape_is_held_back():
    assert values(str, '{"result": "a\\', "n\\ud83d", '\\ude00"}') == ["a", "a\n", "a\n😀"]


def test_labels_come_as_names():
    assert values(["spam", "ham"], '{"result": 1', "}") == [None, "ham"]
    assert values(["spam", "ham"], '{"result": "Sp', 'am"}') == [None, "spam"]
    assert values(list[Literal["a", "b"]], '{"result": [1, ', "0]}") == [["b"], ["b", "a"]]


@pytest.mark.parametrize(
    ("result_type", "text", "expected"),
    [
        (Person, 'Here it is:\n```json\n{"name": "Ann", "age": 4}\n``` Done.', {"name": "Ann", "age": 4}),
        (Person, "word " * 400 + '{"name": "Ann", "age": 4}', {"name": "Ann", "age": 4}),
        (int, '{"Finish": {"result": 3}}', 3),
        (int, '{"Fail": {"reason": "no"}}', None),
        (int, "12", 12),
        (int, "```json\n12\n```", 12),
        (bool, "true", True),
        (str, '"a [b]"', "a [b]"),
        (list[int], "[1, 2]", [1, 2]),
    ],
)
def test_the_result_is_found_in_any_form(result_type, text, expected):
    assert values(result_type, *pieces(text, 1), endings=["Finish"])[-1] == expected


def test_plain_text_is_the_text_so_far():
    assert values(str, "a {", "b", is_text=True) == ["a {", "a {b"]


@pytest.mark.parametrize("size", [1, 4, 50])
def test_a_sequence_of_labels_keeps_its_repeats_and_a_selection_does_not(size):
    deltas = pieces('{"result": ["a", "ab", "A", "ab"]}', size)
    assert values(list[Literal["a", "ab"]], *deltas)[-1] == ["a", "ab", "a", "ab"]
    assert values([["a", "ab"]], *deltas)[-1] == ["a", "ab"]


def test_a_snapshot_keeps_its_value_when_read_late_or_out_of_order():
    reader = PartialResult(compile_result(list[int]))
    snapshots = [reader.feed(delta) for delta in ("[1,", "2,", "3]")]
    assert [each.value() for each in reversed(snapshots)] == [[1, 2, 3], [1, 2], [1]]


def test_text_is_parsed_once_and_only_when_read(monkeypatch):
    parsed, feed = [], PartialParser.feed
    monkeypatch.setattr(PartialParser, "feed", lambda self, text: (parsed.append(text), feed(self, text)))
    text, reader = json.dumps(list(range(500))), PartialResult(compile_result(list[int]))
    snapshots = [reader.feed(delta) for delta in pieces(text, 5)]
    assert parsed == []
    for snapshot in snapshots:
        snapshot.value()
    assert "".join(parsed) == text


@seeded
@given(
    st.lists(json_values, max_size=5),
    st.integers(1, 9),
    st.sampled_from([None, 1]),
    st.sampled_from(['{"result": %s}', "%s", '```json\n{"result": %s}\n```', '{"Finish": {"result": %s}}']),
)
def test_items_are_found_however_the_reply_is_cut_up(items, size, indent, form):
    text, scanner = form % json.dumps(items, indent=indent), ItemScanner(["Finish"])
    found = [item for piece in pieces(text, size) for item in scanner.feed(piece)]
    assert [json.loads(item) for item in found] == items
