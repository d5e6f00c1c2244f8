"""What a turn leaves in a thread, and what the next request makes of it."""

import asyncio
import json

import pytest
from pydantic_ai import FunctionToolset
from pydantic_ai.messages import ToolCallPart

from endturn import Agent, EndTurn, LimitExceeded, Task, TaskFailed, Thread, events, task
from tests.fakes import Fake, answering, call, success

LONG = "Follow the rule. " * 300


def said(thread):
    return " ".join(str(getattr(part, "content", "")) for m in thread.get_messages() for part in m.parts)


def with_tools(way, *tools):
    return {"tools": tools} if way == "tools" else {"agent": Agent(toolsets=[FunctionToolset(tools)])}


def refund() -> str:
    return "Refunded $5."


async def hang(request=None) -> str:
    await asyncio.sleep(600)


async def wait() -> str:
    return await hang()


@pytest.mark.parametrize("mode", ["tool", "text"])
def test_a_label_that_came_as_an_index_is_kept_by_name(mode):
    reply = success(1) if mode == "tool" else '{"result": 1}'
    with Thread() as thread:
        Task("Pick.", ["billing", "delivery"], model=Fake(reply), output_mode=mode).run()
    assert '"delivery"' in said(thread)


def test_a_tools_reason_for_failing_the_task_is_kept():
    class Hold(EndTurn):
        async def run(self, context):
            await context.task.mark_failed("awaiting approval")

    with Thread() as thread, pytest.raises(TaskFailed):
        Task("Refund.", tools=[Hold], model=Fake(call("Hold"))).run()
    assert "awaiting approval" in said(thread)


@pytest.mark.parametrize("way", ["tools", "toolsets"])
@pytest.mark.parametrize(
    "replies", [(call("refund"), hang), ([call("refund"), call("wait")],)], ids=["next request", "same round"]
)
def test_a_finished_tool_call_outlasts_a_cancel(way, replies):
    async def main():
        model, ran = Fake(*replies), asyncio.Event()

        async def refund() -> str:
            ran.set()
            return "Refunded $5."

        made = Task("Refund.", model=model, thread=thread, **with_tools(way, refund, wait))
        running = asyncio.create_task(made.run_async())
        await ran.wait()
        await asyncio.sleep(0.1)
        running.cancel()
        await asyncio.wait([running])

    thread = Thread()
    asyncio.run(main())
    assert "Refunded $5." in said(thread)
    calls, answers = ([part.tool_call_id for part in m.parts] for m in thread.get_messages()[1:])
    assert calls == answers


def test_a_finished_tool_call_outlasts_a_timeout_and_a_closed_stream(tmp_path):
    timed_out, closed = (Thread(name, store=tmp_path / "store.db") for name in "ab")
    Task("Warm up.", tools=[refund], model=answering("ok"), thread=closed).run()
    with pytest.raises(LimitExceeded):
        Task("Refund.", tools=[refund], model=Fake(call("refund"), hang), thread=timed_out, timeout=1).run()
    stream = Task("Refund.", tools=[refund], model=Fake(call("refund"), hang), thread=closed).stream()
    next(event for event in stream if isinstance(event, events.ToolResultEvent))
    stream.close()
    assert "Refunded $5." in said(timed_out)
    assert "Refunded $5." in said(closed)


def test_an_invented_tool_goes_back_under_a_legal_name_and_runs_nothing():
    def mark_done() -> None:
        raise AssertionError

    model = Fake(call("mark.done"), success("ok"))
    Task("Go.", model=model, tools=[mark_done]).run()
    [sent] = [p for m in model.requests[1].messages for p in m.parts if isinstance(p, ToolCallPart)]
    assert sent.tool_name == "mark_done_2"


def test_long_instructions_are_sent_once_a_request(server):
    @task(instructions=LONG)
    def first(text: str) -> str: ...

    @task(instructions=LONG.replace("rule", "law"))
    def second(text: str) -> str: ...

    with Thread() as thread:
        for _ in range(3):
            first("a"), second("b")
        preview = first.preview("c")
    last = json.dumps(json.loads(server.records[-1]["body"])["messages"])
    assert last.count("Follow the law.") == 300
    assert 300 <= last.count("Follow the rule.") < 310
    assert said(thread).count("Follow the rule.") == 900
    assert len(preview.history) == len(thread.get_messages())
    assert "Follow the rule." in preview.instructions
