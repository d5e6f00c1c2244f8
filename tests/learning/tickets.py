"""Made-up tickets, and an embedder and a model that understand them."""

import json
import random
import zlib
from typing import Literal

from pydantic_ai import Embedder
from pydantic_ai.embeddings import EmbeddingModel, EmbeddingResult

from endturn import task
from tests.fakes import Fake, success

Team = Literal["billing", "delivery", "account"]

WORDS = {
    "billing": ["invoice", "charge", "refund", "payment", "price", "receipt"],
    "delivery": ["parcel", "courier", "late", "tracking", "doorstep", "shipping"],
    "account": ["password", "login", "email", "profile", "locked", "username"],
}
FILLER = ["please", "help", "today", "again", "really", "my", "the", "about"]
FILLER += ["thanks", "hello", "issue", "still", "why", "when"]


@task
def route(ticket: str) -> Team:
    """Say which team should take this ticket."""
    ...


def tickets(count, seed=0, vague=0.0):
    """Different (text, team) pairs. A share `vague` of them has no word that tells the team."""
    chance = random.Random(seed)
    pairs = {}
    while len(pairs) < count:
        team = list(WORDS)[len(pairs) % len(WORDS)]
        words = chance.sample(FILLER, 4) + ([] if chance.random() < vague else chance.sample(WORDS[team], 2))
        pairs.setdefault(" ".join(chance.sample(words, len(words))), team)
    return list(pairs.items())


class WordModel(EmbeddingModel):
    """Embeds a text as the counts of its words, and keeps the batches that it was given."""

    system = "test"

    def __init__(self, name="words", dimensions=191, window=None):
        super().__init__()
        self.name, self.dimensions, self.window, self.batches = name, dimensions, window, []

    @property
    def model_name(self):
        return self.name

    async def max_input_tokens(self):
        return self.window

    async def embed(self, inputs, *, input_type, settings=None):
        texts, _ = self.prepare_embed(inputs, settings)
        self.batches.append(texts)
        vectors = [[0.0] * self.dimensions for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split()[: self.window]:
                vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return EmbeddingResult(
            vectors, inputs=texts, input_type=input_type, model_name=self.name, provider_name=self.system
        )


def embedder(**options):
    return Embedder(WordModel(**options))


def arguments_in(prompt):
    return json.loads(prompt.partition("<context>")[2].partition("</context>")[0])


def text_in(prompt):
    return next(iter(arguments_in(prompt).values()))


def knowing(pairs):
    """A model that gives each text its result."""
    results = dict(pairs)
    return Fake(lambda request: success(results[text_in(request.prompt)]))
