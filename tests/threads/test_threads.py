import asyncio
import pickle
from functools import partial

import pytest
from pydantic_ai import BinaryContent, ModelResponse, TextPart

from endturn import Memory, TaskDefinitionError, Thread, say, task, using
from endturn.store import turns
from endturn.store.database import open_database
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


def said(messages):
    return [message.parts[0].content for message in messages]


@pytest.fixture(params=["in memory", "stored"])
def new_thread(request, tmp_path):
    return partial(Thread, "ann", store=tmp_path / "store.db" if request.param == "stored" else None)


def test_a_window_holds_the_latest_turns_and_the_thread_keeps_all(new_thread):
    thread = new_thread(window=2)
    for count in range(1, 5):
        thread.add_user_message(str(count))
        history = asyncio.run(thread.log.read())
        assert said(history.messages) == ["1", "2", "3", "4"][:count][-2:]
        assert history.omitted == max(count - 2, 0)
    for text in "567":
        thread.add_user_message(text)
    assert said(asyncio.run(thread.log.read()).messages) == ["6", "7"]
    assert said(thread.get_messages()) == list("1234567")


def test_a_deleted_thread_starts_afresh(new_thread):
    thread = new_thread()
    thread.add_user_message("old")
    thread.get_messages()
    thread.delete()
    assert thread.get_messages() == []
    thread.add_user_message("new")
    assert said(thread.get_messages()) == ["new"]


@pytest.mark.parametrize("window", [None, 2])
def test_a_thread_sees_a_deletion_made_elsewhere_even_if_the_last_turn_came_again(store, window):
    thread, elsewhere = Thread("ann", store=store, window=window), Thread("ann", store=store)
    goodbye = [ModelResponse([TextPart("Bye.")])]
    for text in ["secret", "harmless"]:
        elsewhere.delete()
        elsewhere.add_user_message(text)
        elsewhere.add_messages(goodbye)
        assert said(asyncio.run(thread.log.read()).messages) == [text, "Bye."]


def test_reading_a_window_takes_sqlite_no_more_steps_in_a_long_thread(tmp_path):
    def steps(length):
        counted = []
        thread = Thread(str(length), store=tmp_path / "store.db", window=5)
        database = open_database(str(tmp_path / "store.db"))

        def fill_and_count(connection):
            for _ in range(length):
                turns.append(connection, thread.id, "[]")
            connection.connection.driver_connection.set_progress_handler(lambda: counted.append(1), 1)

        async def main():
            await database.write(fill_and_count)
            assert (await thread.log.read()).omitted == length - 5
            await thread.log.append([])
            await thread.log.read()

        asyncio.run(main())
        return len(counted)

    assert steps(1000) <= steps(10) * 1.5


@pytest.mark.parametrize(
    ("use", "says"),
    [
        (lambda: Thread(window=0), "from 1 up"),
        (lambda: Thread(window="5"), "whole number"),
        (lambda: Thread("a\ud800"), "lone surrogate"),
        (lambda: Thread().add_user_message(["a\ud800"]), "lone surrogate"),
        (lambda: Thread().add_user_message(None), "not None"),
        (lambda: Thread().add_agent_message("\ud800"), "lone surrogate"),
        (lambda: Thread(store=b"x"), "not a bytes"),
    ],
)
def test_bad_input_is_named(use, says):
    with pytest.raises(TaskDefinitionError, match=says):
        use()


def test_a_stored_thread_or_memory_can_be_pickled_for_another_process(tmp_path):
    thread, memory = Thread("ann", store=tmp_path / "store.db"), Memory("ann", store=tmp_path / "store.db")
    thread.add_user_message("Hi.")
    memory.add("green tea")
    copied_thread, copied_memory = pickle.loads(pickle.dumps([thread, memory]))
    copied_thread.add_user_message("More.")
    assert said(thread.get_messages()) == ["Hi.", "More."]
    assert copied_memory.list() == {1: "green tea"}


def test_half_a_surrogate_pair_in_a_reply_loses_no_turn(store):
    def refund() -> str:
        return "Refunded."

    model = Fake(["Done \ud83d", call("refund")], success("ok"))
    say("Refund me.", thread=Thread("ann", store=store), model=model, tools=[refund])
    assert said(Thread("ann", store=store).get_messages()[1:3]) == ["Done \ufffd", "Refunded."]


def test_deleting_while_others_append_leaves_a_thread_that_works(postgres):
    url = postgres.new_database()
    # Each spelling of the location has a connection of its own.
    writer, other, eraser = (Thread("ann", store=f"{url}?application_name={name}") for name in "abc")

    async def repeat(action):
        for _ in range(30):
            await action()

    async def main():
        appends = (repeat(partial(each.add_user_message_async, "Hi.")) for each in (writer, other))
        await asyncio.gather(*appends, repeat(eraser.delete_async), repeat(writer.get_messages_async))

    asyncio.run(main())
    writer.add_user_message("Last.")
    history = asyncio.run(Thread("ann", store=url).log.read())
    assert history.omitted == 0
    assert said(history.messages)[-1] == "Last."
    assert said(writer.get_messages()) == said(history.messages)
