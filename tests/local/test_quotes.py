import json

import pytest

from endturn.local.files.convert import ensure_converted
from endturn.local.files.source import Source
from endturn.local.inference.grammar import Grammars
from endturn.local.tokenizer import Chat
from tests.local.asking import COLOURS, SMALLEST, ask, result_of

QUOTE = {"type": "string", "format": "quote"}
OPTIONAL = {"anyOf": [QUOTE, {"type": "null"}]}
SOURCE = 'Ann said "no\\yes"\r\n at  7:30, café. 東京に行く 🙂'


def record(required=None, **fields):
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields) if required is None else required,
    }


@pytest.fixture(scope="module")
def allows():
    chat = Chat(ensure_converted(Source.parse(SMALLEST)), SMALLEST, 8192)
    grammars = Grammars(chat)

    def allows(schema, value, sources=(SOURCE,)):
        matcher = grammars.for_json(schema, sources)
        tokens = chat.encode(json.dumps(value, ensure_ascii=False))
        return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()

    return allows


@pytest.mark.parametrize("text", ["Ann", 'said "no\\yes" at 7:30', "café.", "東京", "🙂"])
def test_a_run_of_the_source_is_allowed(allows, text):
    assert allows(record(q=QUOTE), {"q": text})


@pytest.mark.parametrize("text", ["", " ", "Ann ", "An", "7", "Bob", "Ann at"])
def test_blanks_broken_words_and_other_text_are_not(allows, text):
    assert not allows(record(q=QUOTE), {"q": text})


def test_a_quote_comes_from_any_one_source(allows):
    assert allows(record(q=QUOTE), {"q": "three"}, ["one two", "", "three four"])
    assert not allows(record(q=QUOTE), {"q": "two three"}, ["one two", "", "three four"])


TREE = {"$ref": "#/$defs/Tree"}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (OPTIONAL, [None, "Ann"], ["Bob", 1]),
        ({"type": "array", "items": QUOTE}, [[], ["Ann", "at", "said"]], [["Ann", "Bob"]]),
        ({"type": "array", "items": QUOTE, "maxItems": 1}, [[], ["Ann"]], [["Ann", "at"]]),
        (
            {"type": "array", "items": QUOTE, "minItems": 2, "maxItems": 2},
            [["Ann", "at"]],
            [["Ann"], ["at"] * 3],
        ),
        ({"type": "array", "prefixItems": [QUOTE, {"type": "integer"}]}, [["Ann", 3]], [["Bob", 3], ["Ann"]]),
        ({"type": "object", "additionalProperties": QUOTE}, [{}, {"a": "Ann", "b": "at"}], [{"a": "Bob"}]),
        (record(q=QUOTE, free={"type": "string"}), [{"q": "Ann", "free": "Bob"}], [{"q": "Ann"}]),
        (record([], a=QUOTE, b=QUOTE), [{}, {"b": "at"}, {"a": "at", "b": "at"}], [{"c": "at"}]),
        (
            TREE,
            [{"q": "Ann", "more": [{"q": "at", "more": []}]}],
            [{"q": "at", "more": [{"q": "B", "more": []}]}],
        ),
    ],
)
def test_quotes_are_held_to_the_source_inside_any_type(allows, schema, good, bad):
    document = record(v=schema) | {"$defs": {"Tree": record(q=QUOTE, more={"type": "array", "items": TREE})}}
    for value in good:
        assert allows(document, {"v": value})
    for value in bad:
        assert not allows(document, {"v": value})


def test_a_source_as_long_as_the_window_is_followed(allows):
    source = " ".join(f"w{n * 7919 % 2003}" for n in range(8000))
    assert allows(record(q=QUOTE), {"q": " ".join(source.split()[5000:5020])}, [source])


def test_the_model_writes_only_text_of_the_source():
    text = "Send it to Maria Lopez, please."
    assert result_of(ask(QUOTE, text, "Give the capital of France.")) in text


def test_a_blank_source_gives_nothing_where_the_type_allows():
    schema = record(name=OPTIONAL, names={"type": "array", "items": QUOTE})
    assert result_of(ask(schema, " ", "Extract the names.", max_tokens=40)) == {"name": None, "names": []}


def test_a_quote_and_a_label_share_a_record():
    response = ask(
        record(colour=COLOURS, thing=QUOTE), "The sky is blue.", "Extract the thing and its colour."
    )
    assert result_of(response)["colour"] == "blue"
    assert result_of(response)["thing"] in "The sky is blue."
    assert list(response.provider_details["probabilities"]) == ["result.colour"]


@pytest.mark.parametrize("values", [QUOTE, {"type": "string"}])
def test_the_keys_of_a_dict_are_held_to_an_enum_that_is_referred_to(allows, values):
    mapping = {
        "type": "object",
        "propertyNames": {"$ref": "#/$defs/Colour"},
        "additionalProperties": values,
    }
    document = record(v=mapping) | {"$defs": {"Colour": COLOURS}}
    assert allows(document, {"v": {"red": "Ann"}})
    assert not allows(document, {"v": {"pink": "Ann"}})
