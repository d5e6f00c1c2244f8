import json

import numpy as np
import pytest

from endturn.local.files.source import Source
from endturn.local.inference.decoder import Context, Decoder
from endturn.local.inference.drafts import Grounds
from endturn.local.inference.runtime import Runtime
from tests.local.asking import SMALLEST

QUOTE = {"type": "string", "format": "quote"}
OPTIONAL = {"anyOf": [QUOTE, {"type": "null"}]}
QUOTES = {"type": "array", "items": QUOTE}
SOURCE = "Ann met Bo, and Bo left"


@pytest.fixture(scope="module")
def runtime():
    return Runtime(Source.parse(SMALLEST))


class Script:
    """A network that wants to write one text, and failing that has a mild liking for ending things."""

    def __init__(self, runtime, text):
        self.wanted = runtime.chat.encode(text)
        self.endings = [runtime.chat.encode(each)[0] for each in (" null", " []", '"]', '"}', "}")]
        self.size = runtime.grammars.tokenizer.vocab_size

    def next_logits(self, tokens, key, checkpoint):
        logits = np.full(self.size, -30, np.float32)
        logits[self.endings] = -3
        if tokens == self.wanted[: len(tokens)] and len(tokens) < len(self.wanted):
            logits[self.wanted[len(tokens)]] = 0
        return logits


def written(runtime, schema, wanted, **grounds):
    runtime.network = Script(runtime, json.dumps({"v": wanted}))
    record = {"type": "object", "properties": {"v": schema}, "required": ["v"]}
    pieces = Decoder(runtime, {}, lambda: None).write_json(
        Context([], ""), record, Grounds([SOURCE], **grounds)
    )
    return json.loads("".join(pieces))["v"]


@pytest.mark.parametrize(
    ("schema", "wanted", "expected"),
    [
        (OPTIONAL, "Ann", "Ann"),
        (OPTIONAL, None, None),
        (OPTIONAL, "Zoe", None),
        (QUOTES, ["Zoe"], []),
        (QUOTES, ["Ann", "Bo"], ["Ann", "Bo"]),
        (QUOTES, ["Ann", "Zoe"], ["Ann"]),
        (QUOTES, ["Ann", "Ann"], ["Ann"]),
        (QUOTES, ["Bo", "Bo", "Bo"], ["Bo", "Bo"]),
    ],
)
def test_an_invented_or_used_up_quote_is_taken_back(runtime, schema, wanted, expected):
    assert written(runtime, schema, wanted) == expected


def test_a_quote_that_cannot_be_left_out_is_still_from_the_source(runtime):
    assert written(runtime, QUOTE, "Zoe") in SOURCE


def test_a_quote_that_suits_another_field_is_taken_back(runtime):
    assert written(runtime, OPTIONAL, "Ann", fields=["v"], fit=lambda field, text: -5) is None
