import asyncio
import json

import pytest
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, ToolCallPart

from endturn import (
    InvalidResult,
    LimitExceeded,
    OutputTruncated,
    Task,
    TaskDefinitionError,
    TaskFailed,
    Thread,
)
from tests.fakes import Fake, answering, call, raw, success

pytestmark = pytest.mark.usefixtures("every_way")


class Person(BaseModel):
    age: int


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (success({"age": "old"}), "result.age: Input should be a valid integer"),
        ("I would say 3.", "Finish by calling MarkTaskSuccessful"),
        (call("final_answer", age=3), "no tool 'final_answer'"),
        (raw('{"result": {"age": 3'), "not valid JSON"),
        (raw("[3]"), "should be an object"),
        ([success({"age": 1}), success({"age": 2})], "exactly one"),
        ([success({"age": 1}), call("MarkTaskFailed", message="no")], "exactly one"),
        ([success({"age": 1}), success({"age": "old"})], "another call"),
        ([success({"age": 1}), call("nonsense")], "another call"),
    ],
    ids=range(9),
)
def test_a_bad_reply_goes_back_with_the_reason(bad, told):
    model = Fake(bad, success({"age": 3}))
    task = Task("Guess.", Person, model=model, allow_fail=True)
    assert task.run() == Person(age=3)
    assert told in " ".join([*model.requests[1].returns, model.requests[1].prompt])
    assert (len(task.attempts), task.usage.requests) == (1, 2)


def test_a_repeated_call_or_text_beside_a_call_is_fine():
    for reply in ([success(1), success(1)], ["\n\n", success(1)], ["Here you are.", success(1)]):
        assert Task("Count.", int, model=Fake(reply), retries=0).run() == 1


def test_always_invalid_tells_the_task_each_attempt_the_field_and_the_usage():
    task = Task("Guess.", Person, name="guess", model=answering({"age": "old"}), retries=2)
    with pytest.raises(InvalidResult, match=r'"guess".*3 attempts \(\d+ tokens\).*result\.age') as caught:
        task.run()
    assert [attempt.reply for attempt in caught.value.attempts] == [
        'MarkTaskSuccessful({"result": {"age": "old"}})'
    ] * 3
    assert (caught.value.task, task.usage.requests, task.is_failed()) == (task, 3, True)


def test_only_prose_is_bounded_and_quoted_without_escape_codes():
    model = Fake("I cannot \x1b[2Jsay.")
    with pytest.raises(InvalidResult, match=r"I cannot .\[2Jsay") as caught:
        Task("Guess.", int, model=model).run()
    assert len(model.requests) == 4
    assert "\x1b" not in str(caught.value)


def test_retries_do_not_use_up_max_turns():
    assert Task("Count.", int, model=answering("a", "b", 1), max_turns=1).run() == 1


def test_a_validator_refuses_changes_and_runs_once_on_the_whole():
    seen = []

    def doubled_if_even(numbers):
        seen.append(numbers)
        if sum(numbers) % 2:
            raise ValueError("The sum must be even.")
        return numbers * 2

    model = answering([1, 2], [10, 20, 30])
    assert Task("Count.", list[int], model=model, result_validator=doubled_if_even).run() == [10, 20, 30] * 2
    assert (seen, model.requests[1].returns) == ([[1, 2], [10, 20, 30]], ["The sum must be even."])


def test_an_async_validator_is_awaited():
    async def plus_one(n):
        return n + 1

    assert Task("Count.", int, model=answering(1), result_validator=plus_one).run() == 2


@pytest.mark.parametrize(
    ("validator", "error"),
    [(lambda n: n / 0, ZeroDivisionError), (str, TaskDefinitionError), (print, TaskDefinitionError)],
)
def test_a_validators_bug_propagates_with_no_retry(validator, error):
    model = answering(1)
    with pytest.raises(error):
        Task("Count.", int, model=model, result_validator=validator).run()
    assert len(model.requests) == 1


def test_failing_and_skipping():
    with pytest.raises(TaskFailed, match="no data") as caught:
        Task("Count.", int, model=Fake(call("MarkTaskFailed", message="no data")), allow_fail=True).run()
    assert (type(caught.value), caught.value.task.error) == (TaskFailed, "no data")
    skipped = Task("Count.", int, model=Fake(call("MarkTaskSkipped")), allow_skip=True)
    assert (skipped.run(), skipped.is_skipped()) == (None, True)
    with pytest.raises(InvalidResult):
        Task("Count.", int, model=Fake(call("MarkTaskSkipped"))).run()


@pytest.mark.parametrize("action", ["truncated", "length"])
def test_a_cut_off_reply_is_never_accepted(server, action):
    server.reset(default=action)
    with pytest.raises(OutputTruncated, match="max_tokens") as caught:
        Task("List.", list[int]).run()
    assert (server.stats.requests, len(caught.value.attempts)) == (1, 1)


def test_a_content_filter_is_named_and_not_retried(server):
    server.reset(default={"finish": "content_filter"})
    with pytest.raises(TaskFailed, match="content filter"):
        Task("Say.").run()
    assert server.stats.requests == 1


def test_a_reply_with_no_finish_reason_counts_only_if_whole(server):
    server.reset(
        script=[
            {"finish": None, "value": '{"result": [1, 2'},
            {"finish": None, "value": {"result": [1, 2, 3]}},
        ]
    )
    assert Task("List.", list[int]).run() == [1, 2, 3]


def test_the_history_of_a_retry_suits_a_strict_server(server):
    server.reset(script=[{"value": '{"result": [1,'}, "invalid", "text"])
    assert Task("List.", list[int], output_mode="tool").run() == [1, 1, 1]
    messages = json.loads(server.records[-1]["body"])["messages"]
    calls = [each for message in messages for each in message.get("tool_calls", ())]
    assert all(isinstance(json.loads(each["function"]["arguments"]), dict) for each in calls)
    assert [each["id"] for each in calls] == [m["tool_call_id"] for m in messages if m["role"] == "tool"]
    assert [m["role"] for m in messages] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]


def test_calls_with_one_id_each_get_an_answer():
    twins = ModelResponse([ToolCallPart("MarkTaskSuccessful", f'{{"result": {n}}}', "same") for n in (1, 2)])
    with Thread() as thread:
        assert Task("Count.", int, model=Fake(twins, success(3))).run() == 3
    calls, answers = ([part.tool_call_id for part in m.parts] for m in thread.get_messages()[1:3])
    assert calls == answers
    assert len(set(calls)) == 2


def test_a_reply_past_the_size_limit_is_refused():
    with pytest.raises(LimitExceeded, match="longer than"):
        Task("Say.", model=Fake(success("x" * 20_000_001), chunk=10**7)).run()


def test_a_timeout_bounds_the_task_and_cancelling_makes_it_pending():
    async def never(request):
        await asyncio.sleep(600)

    with pytest.raises(LimitExceeded, match=r"timeout=0\.05"):
        Task("Wait.", model=Fake(never), timeout=0.05).run()

    async def cancel_then_run():
        task = Task("Wait.", model=(model := Fake(never, success("ok"))))
        running = asyncio.create_task(task.run_async())
        while not model.requests:
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])
        return task.state, await task.run_async()

    assert asyncio.run(cancel_then_run()) == ("pending", "ok")
