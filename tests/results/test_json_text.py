import copy
import json
import pickle

import pytest
from hypothesis import given

from endturn.results.json_text import dump_json, find_json, parse_json
from tests.results.strategies import json_values, seeded


def test_numbers_keep_their_digits():
    text = '{"a":[19.90,12345678901234567.89,1E3,1e400,-0.0,0.1,7]}'
    value = parse_json(text)
    assert dump_json(value) == text
    assert dump_json(copy.deepcopy(value)) == text
    assert dump_json(pickle.loads(pickle.dumps(value))) == text


@seeded
@given(json_values)
def test_any_value_is_written_and_read_back(value):
    assert parse_json(dump_json(value)) == value
    assert json.loads(dump_json(value)) == value


@pytest.mark.parametrize(
    "text",
    [
        "",
        "NaN",
        "[1,]",
        "1 2",
        '"\\ud800"',
        '"\ud800"',
        '{"a":1,"a":true}',
        "[" * 500 + "]" * 500,
        "[" * 10**5,
    ],
    ids=range(9),
)
def test_what_is_not_one_json_value_is_a_value_error(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse_json(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (' "a {b}" ', ["a {b}"]),
        ('Sure! {"a": "}"} I hope that helps.', [{"a": "}"}]),
        ('It\'s "this": ```json\n{"a": "```"}\n```', [{"a": "```"}]),
        ("```json\n42\n```", [42]),
        ("```\ntrue\n```", [True]),
        ('{"a": 1} or {"a": 2}', [{"a": 1}, {"a": 2}]),
        ("See [the docs] for {name}, 42 times.", []),
        ('{"result": [{"a": 1}, {"a": 2}', []),
        ('{"result": [{"a": 1}, oops]}', []),
        ('{result: [{"a": 1}], more: [2}', []),
        ("{'result': [1, 2], 'skip': True}", []),
        ("[{" * 50_000, []),
    ],
    ids=range(12),
)
def test_values_are_found_in_prose_but_never_inside_a_broken_one(text, expected):
    assert find_json(text) == expected
