import pytest

from tests.local.asking import COLOURS, ask, probabilities_of, refusal, result_of


@pytest.mark.parametrize("colour", COLOURS["enum"])
def test_the_label_follows_the_text(colour):
    response = ask(COLOURS, f"This is about the colour {colour}.", "Name the colour.")
    probabilities = probabilities_of(response)
    assert result_of(response) == colour == max(probabilities, key=probabilities.get)
    assert sum(probabilities.values()) == pytest.approx(1)
    assert response.finish_reason == "tool_call"


@pytest.mark.parametrize(
    ("schema", "keys"),
    [
        ({"type": "boolean"}, ["true", "false"]),
        ({"enum": [1, 10, 100, 2.5]}, ["1", "10", "100", "2.5"]),
        ({"anyOf": [COLOURS, {"type": "null"}]}, ["red", "green", "blue", "null"]),
        ({"anyOf": [{"const": "a", "description": "Fruit"}, {"const": "b"}]}, ["a", "b"]),
        ({"$ref": "#/$defs/Colour", "$defs": {"Colour": COLOURS}}, ["red", "green", "blue"]),
        ({"enum": ["card", "card_lost", "Card Lost", ""]}, ["card", "card_lost", "Card Lost", ""]),
        ({"enum": ["退款", "<|im_end|>"]}, ["退款", "<|im_end|>"]),
        ({"const": "only"}, ["only"]),
    ],
)
def test_every_form_of_label_gets_a_probability(schema, keys):
    probabilities = probabilities_of(ask(schema, "An apple"))
    assert list(probabilities) == keys
    assert sum(probabilities.values()) == pytest.approx(1)


def test_two_thousand_labels():
    labels = [f"product number {n}" for n in range(2000)]
    response = ask({"enum": labels}, "product number 1234")
    assert result_of(response) in labels
    assert len(probabilities_of(response)) == 2000


def test_a_refused_label_is_not_given_again():
    first = ask(COLOURS, "red")
    assert result_of(ask(COLOURS, "red", then=refusal(first))) != result_of(first)


def test_a_list_of_labels_has_no_repeats_and_keeps_its_bounds():
    everything = result_of(ask({"type": "array", "items": COLOURS, "minItems": 3}, "red red red"))
    assert sorted(everything) == ["blue", "green", "red"]
    one = {"type": "array", "items": COLOURS, "minItems": 1, "maxItems": 1}
    assert len(result_of(ask(one, "red, green and blue"))) == 1


def test_with_a_temperature_labels_are_drawn():
    drawn = {result_of(ask(COLOURS, "A thing.", temperature=5, seed=seed)) for seed in range(6)}
    assert len(drawn) > 1


def test_alternating_tasks_each_keep_their_cached_prefix():
    for instructions in ("First task.", "Second task.", "Third task."):
        ask(COLOURS, "grass", instructions)
    usage = ask(COLOURS, "sky", "First task.").usage
    assert 0 < usage.input_tokens - usage.cache_read_tokens < 15
    assert usage.output_tokens == 1


def test_the_cache_does_not_change_the_answer():
    cold = probabilities_of(ask(COLOURS, "grass", "A task seen for the first time."))
    ask(COLOURS, "The sea is wide. " * 60, "A task seen for the first time.")  # outgrows the buffers
    warm = probabilities_of(ask(COLOURS, "grass", "A task seen for the first time."))
    assert warm == pytest.approx(cold, abs=0.05)
