import random

import pytest

from endturn import Memory, Task, TaskDefinitionError
from tests.fakes import Fake, call, success


def test_memory_is_searched_by_words(store):
    memory, other = Memory("facts", store=store), Memory("other", store=store)
    cat, tea, chinese = map(memory.add, ["Al has two cats.", "Zoë's café sells green tea\0.", "他喜欢喝绿茶"])
    other.add("Cats elsewhere.")
    assert memory.search("what cat?") == {cat: "Al has two cats."}
    assert (list(memory.search("CAFE zoe")), list(memory.search("绿茶"))) == ([tea], [chinese])
    assert list(memory.search("green tea or cats", n=1)) == [tea]
    assert not other.delete(cat)
    assert not memory.delete(10**30)
    assert memory.delete(cat)
    assert memory.search("cats") == {}


@pytest.mark.parametrize(
    "query",
    ['"tea', "tea AND", "NOT tea", "-tea", "words:tea*", "tea & !(", "'; DROP TABLE x; -- tea", "NEAR(tea"],
)
def test_quotes_and_operators_in_a_search_are_text(store, query):
    memory = Memory("facts", store=store)
    tea = memory.add("green tea")
    assert (list(memory.search(query)), memory.search("*"), memory.search("")) == ([tea], {}, {})


def test_memory_is_searched_by_meaning_with_an_embedder(store):
    from pydantic_ai import Embedder
    from pydantic_ai.embeddings import EmbeddingResult, TestEmbeddingModel

    embedded = []

    class Topics(TestEmbeddingModel):
        async def embed(self, inputs, *, input_type, settings=None):
            inputs, _ = self.prepare_embed(inputs, settings)
            embedded.extend(inputs)
            vectors = [[float("cat" in t or "pet" in t), float("tea" in t or "drink" in t)] for t in inputs]
            return EmbeddingResult(
                vectors, inputs=inputs, input_type=input_type, model_name="m", provider_name="p"
            )

    cat, tea = map(Memory("facts", store=store).add, ["a cat", "green tea"])
    memory = Memory("facts", store=store, embedder=Embedder(Topics()))
    memory.add("")  # which a hosted embedder would refuse at every search
    assert (list(memory.search("drink")), list(memory.search("pet", n=1))) == ([tea, cat], [cat])
    assert embedded == ["drink", "a cat", "green tea", "pet"]


def test_a_model_uses_memory_through_tools():
    memory = Memory("facts", instructions="About pets.")
    steps = call("add_memory_facts", content="a cat"), call("search_memory_facts", query="cat")
    model = Fake(*steps, call("delete_memory_facts", memory_id=1), success("ok"))
    Task("Go.", memories=[memory], model=model).run()
    assert (model.requests[-1].returns, memory.search("cat")) == (["1", "{'1': 'a cat'}", "True"], {})
    assert "About pets." in model.requests[0].instructions


@pytest.mark.parametrize(
    ("fact", "found_by", "missed_by"),
    [
        ("ผมชอบกาแฟมาก", "กาแฟ", "น้ำ"),
        ("राम दिल्ली में रहता है", "दिल्ली", "दाल"),
        ("يُحِبُّ القَهْوَة", "القهوة", "الشاي"),
        ("שָׁלוֹם", "שלום", "לחם"),
        ("I \u2764\ufe0ftea", "tea", "\u2600\ufe0f"),
    ],
    ids=["Thai", "Hindi", "Arabic", "Hebrew", "emoji"],
)
def test_memory_is_searched_in_scripts_with_vowel_signs(store, fact, found_by, missed_by):
    memory = Memory("facts", store=store)
    memory.add(fact)
    assert (list(memory.search(found_by).values()), memory.search(missed_by)) == ([fact], {})


def test_common_words_are_found_too(store):
    memory = Memory("facts", store=store)
    don, it = map(memory.add, ["Don is her doctor.", "She works in IT."])
    assert list(memory.search("Who is Don?")) == [don]
    assert list(memory.search("IT")) == [it]


def test_both_databases_find_the_same_facts_in_the_same_order(postgres, tmp_path):
    chance = random.Random(0)
    words = [
        "the",
        "a",
        "Don",
        "IT",
        "will",
        "may",
        "runs",
        "running",
        "ran",
        "generous",
        "generate",
        "café",
        "3.14",
        "e-mail",
        "l'eau",
        "绿茶",
        "no",
        "ß",
    ]
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 8))) for _ in range(60)]
    found = []
    for store in (tmp_path / "store.db", postgres.new_database()):
        memory = Memory("facts", store=store)
        for text in texts[:40]:
            memory.add(text)
        found.append([list(memory.search(query)) for query in texts[40:]])
    assert all(found[0])
    assert found[0] == found[1]


def test_a_rare_word_counts_for_more_than_a_common_one():
    memory = Memory("facts")
    *_, allergy = map(
        memory.add, ["She is tall.", "She is 40.", "She is here.", "Allergic to nuts, says Ann."]
    )
    assert list(memory.search("Is she allergic?", n=1)) == [allergy]


def test_a_repeated_word_and_a_short_fact_count_for_more(store):
    memory = Memory("facts", store=store)
    long, short, repeated = map(memory.add, ["tea with milk and sugar", "tea, black", "tea, tea"])
    assert list(memory.search("tea", n=10**30)) == [repeated, short, long]


def test_every_word_of_a_long_query_counts(store):
    memory = Memory("facts", store=store)
    tea = memory.add("tea " + "x" * 10_000)
    assert list(memory.search(" ".join(map(str, range(1500))) + " tea")) == [tea]


def test_facts_are_listed_and_cleared_by_key(store):
    memory, other = Memory("ann", store=store), Memory("bob", store=store)
    tea, sign = map(memory.add, ["green tea", "?"])
    kept = other.add("black tea")
    assert list(memory.list().items()) == [(tea, "green tea"), (sign, "?")]
    memory.clear()
    assert memory.list() == {}
    assert memory.search("tea") == {}
    assert other.search("tea") == {kept: "black tea"}


def test_the_local_embedder_finds_a_fact_with_no_word_in_common():
    memory = Memory("facts", embedder="local")
    _, tea, _ = map(memory.add, ["Has two cats.", "Loves green tea.", "Lives in Oslo."])
    assert list(memory.search("favourite beverage", n=1)) == [tea]


@pytest.mark.parametrize(
    ("use", "says"),
    [
        (lambda: Memory("m").add("a\ud800"), "lone surrogate at position 1"),
        (lambda: Memory("m").add({"a": 1}), "not a dict"),
        (lambda: Memory("m").search(None), "not None"),
        (lambda: Memory("m").search("tea", "3"), "n= takes"),
        (lambda: Memory(42), "not an int"),
        (lambda: Memory("m").delete("1"), "not a str"),
        (lambda: Memory("\udc00"), "lone surrogate"),
        (lambda: Memory("m", embedder="remote"), "'local'"),
    ],
)
def test_bad_input_is_named(use, says):
    with pytest.raises(TaskDefinitionError, match=says):
        use()
