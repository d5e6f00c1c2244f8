import asyncio
import shutil
from pathlib import Path

import pytest
from pydantic_ai import BinaryContent, ModelResponse, TextPart

from endturn import Memory, Task, TaskDefinitionError, Thread, say, task, using
from tests.fakes import Fake, answering, call, echo, python, success


@task
async def same(text: str) -> str:
    """Repeat it."""


def test_calls_are_isolated_unless_in_a_thread():
    with using(model=(model := answering("ok"))):
        say("one"), say("two")
        with Thread() as thread:
            thread.add_user_message("note")
            say("three"), asyncio.run(same("four"))
            say("five", thread=None)
    assert [len(request.prompts) for request in model.requests] == [1, 1, 2, 3, 1]
    assert "Repeat it." in thread.get_messages()[4].parts[0].content


@pytest.mark.parametrize("how", ["gather", "map"])
def test_concurrent_calls_see_no_sibling_and_append_whole_turns(store, how):
    async def main():
        await same("before")
        return await (asyncio.gather(*map(same, "abcde")) if how == "gather" else same.map(list("abcde")))

    model = Fake(success("ok"))
    with using(model=model, concurrency=2):
        for thread in (Thread(), Thread("t", store=store)):
            with thread:
                asyncio.run(main())
            assert [m.parts[0].part_kind for m in thread.get_messages()] == [
                "user-prompt",
                "tool-call",
                "tool-return",
            ] * 6
    assert [len(request.prompts) for request in model.requests] == [1, 2, 2, 2, 2, 2] * 2


def test_a_thousand_concurrent_turns_lose_nothing(store):
    async def main():
        calls = (same.with_options(thread=Thread("busy", store=store))(str(n)) for n in range(1000))
        return await asyncio.gather(*calls)

    with using(model=echo()):
        assert asyncio.run(main()) == list(map(str, range(1000)))
    messages = Thread("busy", store=store).get_messages()
    assert len(messages) == 3000
    assert sorted(int(m.parts[0].args_as_dict()["result"]) for m in messages[1::3]) == list(range(1000))


def test_a_thread_goes_on_in_another_process_even_after_a_crash_mid_turn(store, server):
    start = f"import os; from endturn import *; thread = Thread('chat', store={store!r});"
    assert python(start + "say('I am Al.', thread=thread)").returncode == 0
    server.reset(default={"tool": "lambda"})
    assert python(start + "say('Crash.', thread=thread, tools=[lambda: os._exit(9)])").returncode == 9
    say("Who am I?", thread=Thread("chat", store=store), model=(model := answering("Al")))
    assert model.requests[0].prompts == ["I am Al.", "Who am I?"]


def test_any_content_is_stored_whole(store):
    image = BinaryContent(b"\x00\xff", media_type="image/png")
    Thread("it's; 中", store=store).add_user_message(["a\0b 中文", image])
    text, stored = Thread("it's; 中", store=store).get_messages()[0].parts[0].content
    assert (text, stored.data) == ("a\0b 中文", image.data)
    assert Thread("other", store=store).get_messages() == []


def test_a_store_of_format_1_opens_whole(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path)
    assert Memory("facts", store=path).search("cats") == {1: "Al has a cat named Mo."}
    model = answering("not from the cache")
    assert Task("Pick.", ["a", "b"], model=model, cache=path).run() == "b"
    say("Who am I?", thread=Thread("chat", store=path), model=model)
    assert [request.prompts for request in model.requests] == [["I am Al.", "Who am I?"]]


def test_memory_is_searched_by_words(store):
    memory, other = Memory("facts", store=store), Memory("other", store=store)
    cat, tea, chinese = map(memory.add, ["Al has two cats.", "Zoë's café sells green tea\0.", "他喜欢喝绿茶"])
    other.add("Cats elsewhere.")
    assert memory.search("what cat?") == {cat: "Al has two cats."}
    assert (list(memory.search("CAFE zoe")), list(memory.search("绿茶"))) == ([tea], [chinese])
    assert list(memory.search("green tea or cats", n=1)) == [tea]
    assert (other.delete(cat), memory.delete(cat), memory.delete(10**30), memory.search("cats")) == (
        False,
        True,
        False,
        {},
    )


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
    assert (list(memory.search("drink")), list(memory.search("pet", n=1))) == ([tea, cat], [cat])
    assert embedded == ["drink", "a cat", "green tea", "pet"]


def test_a_model_uses_memory_through_tools():
    memory = Memory("facts", instructions="About pets.")
    steps = call("add_memory_facts", content="a cat"), call("search_memory_facts", query="cat")
    model = Fake(*steps, call("delete_memory_facts", memory_id=1), success("ok"))
    Task("Go.", memories=[memory], model=model).run()
    assert (model.requests[-1].returns, memory.search("cat")) == (["1", "{'1': 'a cat'}", "True"], {})
    assert "About pets." in model.requests[0].instructions


def test_what_could_not_be_read_back_is_not_appended(store):
    thread = Thread("ann", store=store)
    thread.add_user_message("Hi.")
    for append, bad in [
        (thread.add_messages, [{"role": "user", "content": "x"}]),
        (thread.add_agent_message, None),
        (thread.add_messages, [ModelResponse([TextPart(None)])]),
    ]:
        with pytest.raises(TaskDefinitionError):
            append(bad)
    assert len(Thread("ann", store=store).get_messages()) == 1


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
