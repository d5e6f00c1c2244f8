"""Where the instructions stand in a prompt. A small model does what it read last."""

import pytest

from endturn.local.tokenizer import Chat
from tests.local.asking import ask, example

QUOTE = {"type": "string", "format": "quote"}
OPTIONAL = {"anyOf": [QUOTE, {"type": "null"}]}
QUOTES = {"type": "array", "items": QUOTE, "maxItems": 2}


@pytest.fixture
def prompts(monkeypatch):
    """The turns of each prompt that the model reads."""
    seen, encode_turns = [], Chat.encode_turns

    def record(chat, turns, reply_start=""):
        seen.append([turn.text for turn in turns])
        return encode_turns(chat, turns, reply_start)

    monkeypatch.setattr(Chat, "encode_turns", record)
    return seen


@pytest.mark.parametrize(("schema", "answer"), [(OPTIONAL, "Lima"), (QUOTES, ["Lima"])])
def test_the_instructions_for_a_bare_value_follow_each_text(prompts, schema, answer):
    ask(schema, "Off to Oslo.", "Find the town.", first=example("Back from Lima.", answer))
    assert prompts[-1][-3] == "Text: Back from Lima.\n\nFind the town."
    assert prompts[-1][-1] == "Text: Off to Oslo.\n\nFind the town."


def test_long_instructions_are_not_read_again_for_each_text(prompts):
    instructions = "Find the town. " + "A village does not count. " * 20
    ask(OPTIONAL, "Off to Oslo.", instructions, first=example("Back from Lima.", "Lima"))
    assert "".join(prompts[-1]).count(instructions) == 1
    assert instructions not in prompts[-1][-1]


@pytest.mark.parametrize("schema", [bool, OPTIONAL])
def test_tasks_of_one_form_share_their_made_up_turns(schema):
    ask(schema, "Off to Oslo.", "Look for a town.")
    usage = ask(schema, "Off to Oslo.", "Look for a river.").usage
    assert usage.cache_read_tokens > 0.8 * usage.input_tokens
