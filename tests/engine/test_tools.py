import asyncio
import sys
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import BinaryContent, FunctionToolset, ModelRetry, ToolFailed, ToolReturn
from pydantic_ai.capabilities import AbstractCapability

from endturn import Agent, EndTurn, LimitExceeded, Task, TaskDefinitionError, Thread, budget, task, using
from endturn.events import ToolResultEvent
from endturn.scope import current_scope
from tests.fakes import Fake, call, success


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def shout(word: str) -> str:
    return word.upper()


def test_sync_and_async_tools_and_toolsets_run():
    model = Fake([call("add", a=1, b=2), call("shout", word="hi")], success("done"))
    agent = Agent("Ada", "Be exact.", tools=[add, add], toolsets=[FunctionToolset([shout])])
    assert Task("Go.", agent=agent, tools=[add], model=model).run() == "done"
    assert model.requests[1].returns == ["3", "HI"]
    assert model.requests[1].instructions == "You are Ada.\n\nBe exact."


def test_a_partial_is_a_tool_that_hides_what_it_binds():
    model = Fake(call("add", a=1), success("done"))
    Task("Go.", tools=[partial(add, b=41)], model=model).run()
    assert list(model.requests[0].tools["add"].parameters_json_schema["properties"]) == ["a"]
    assert model.requests[1].returns == ["42"]


def test_a_tool_that_yields_gives_all_its_items():
    def lazy():
        yield from "ab"

    async def lazy_async():
        yield "c"

    def breaks():
        yield 1 / 0

    model = Fake([call("lazy"), call("lazy_async"), call("breaks")], success("done"))
    Task("Go.", tools=[lazy, lazy_async, breaks], model=model).run()
    assert model.requests[1].returns == ["['a', 'b']", "['c']", "The tool raised ZeroDivisionError."]


def test_the_model_cannot_override_what_a_partial_binds():
    async def query(sql: str, tenant: str, **filters: str) -> str:
        return tenant

    model = Fake(call("query", sql="s", tenant="other"), success("done"))
    Task("Go.", tools=[partial(query, tenant="mine")], model=model).run()
    assert model.requests[1].returns == ["mine"]


def test_a_callable_object_is_a_tool():
    class Search:
        """Find pages."""

        def __call__(self, words: str, limit: int = 1) -> list[str]:
            return [words] * limit

    class Fetch:
        async def __call__(self, page: str, key: str) -> str:
            return page + key

    model = Fake([call("Search", words="a", limit="2"), call("Fetch", page="b")], success("done"))
    Task("Go.", tools=[Search(), partial(Fetch(), key="!")], model=model).run()
    assert model.requests[0].tools["Search"].description == "Find pages."
    assert model.requests[1].returns == ["['a', 'a']", "b!"]


@pytest.mark.parametrize("wrap", [lambda value: value, ToolReturn])
def test_a_tools_result_is_sent_whole_and_as_it_was(wrap, tmp_path):
    class Order(BaseModel):
        order_id: int = Field(alias="orderId")
        tags: set[str]

    cart, heard, image = [], [], BinaryContent(b"\x89PNG", media_type="image/png")

    async def put(item: str):
        cart.append(item)
        return wrap(
            {"cart": cart, "lazy": map(str.upper, [item]), "order": Order(orderId=1, tags={"b", "a"})}
        )

    def look():
        return wrap({"photo": image})

    model = Fake([call("put", item="tea"), call("put", item="jam"), call("look")], success("done"))
    for thread in (Thread(), Thread("a", store=tmp_path / "store.db")):
        model.requests.clear()
        Task("Go.", tools=[put, look], model=model, thread=thread, handlers=[heard.append]).run()
        cart.clear()
        first, second, photo = (part.content for part in thread.get_messages()[2].parts)
        assert first == {"cart": ["tea"], "lazy": ["TEA"], "order": {"orderId": 1, "tags": ["a", "b"]}}
        assert second["cart"] == ["tea", "jam"]
        assert (photo[0], photo[1].data) == ({"photo": "(attachment 1)"}, image.data)
    assert next(e.result for e in heard if isinstance(e, ToolResultEvent) and e.tool == "put")[
        "order"
    ].order_id


@pytest.mark.parametrize("result", [[object()], "\udcff"], ids=["object", "surrogate"])
def test_a_tool_whose_result_has_no_json_form_is_named(result):
    def opaque():
        return result

    with pytest.raises(TaskDefinitionError, match="the tool opaque returned"):
        Task("Go.", tools=[opaque], model=Fake(call("opaque"))).run()


def test_a_task_function_is_a_tool():
    @task
    def weekday(day: date) -> Literal["work", "rest"]:
        """Say what kind of day it is."""

    model = Fake(call("weekday", day="2027-01-02"), success(1), success("done"))
    assert Task("Go.", tools=[weekday], model=model).run() == "done"
    assert model.requests[0].tools["weekday"].description == "Say what kind of day it is."
    assert (model.requests[1].context, model.requests[2].returns) == ({"day": "2027-01-02"}, ["rest"])


def test_a_call_inside_a_tool_inherits_only_model_settings_handlers_and_budget():
    seen = []

    def peek() -> str:
        seen.append(current_scope())
        return Task("Inner.").run()

    model = Fake(call("peek"), success("inner"), success("outer"))
    with budget() as spent, Thread(), using(instructions="Secret.", handlers=[id], retries=9), Task("Above."):
        assert Task("Go.", tools=[peek], model=model, model_settings={"seed": 1}).run() == "outer"
    inner = model.requests[1]
    assert (inner.prompts, inner.instructions, list(inner.tools)) == (["Inner."], "", ["MarkTaskSuccessful"])
    assert (inner.info.model_settings, spent.usage.requests) == ({"seed": 1}, 3)
    assert (seen[0].settings.handlers, seen[0].settings.retries, seen[0].parent) == ((id,), 3, None)


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (KeyError("hunter2"), "The tool raised KeyError."),
        (ToolFailed("Closed."), "Closed."),
        (ModelRetry("Again."), "Again."),
    ],
)
@pytest.mark.parametrize("beside", [[], [success("early")]], ids=["alone", "beside-an-ending"])
def test_a_failing_tool_does_not_end_the_run(error, told, beside, caplog):
    def broken() -> str:
        raise error

    model = Fake([call("broken"), *beside], success("late"))
    assert Task("Go.", tools=[broken], model=model).run() == "late"
    assert told in model.requests[1].returns
    assert ("hunter2" in caplog.text) == isinstance(error, KeyError)


def test_an_ending_beside_a_working_tool_applies_both():
    ran = []

    def note() -> None:
        ran.append(1)

    assert Task("Go.", tools=[note], model=Fake([success("ok"), call("note")])).run() == "ok"
    assert ran == [1]


@pytest.mark.parametrize("reply", [call("add", a=1, b=2), call("add", a="bad")])
def test_calling_tools_for_ever_meets_the_limit(reply):
    model = Fake(reply)
    with pytest.raises(LimitExceeded, match="max_turns=60"):
        Task("Go.", tools=[add], model=model, max_turns=60).run()
    assert len(model.requests) == 60


def test_a_limit_inside_a_tool_ends_the_run():
    def nested() -> str:
        return Task("Inner.").run()

    with budget(requests=1):
        outer = Task("Go.", tools=[nested], model=Fake(call("nested")))
    with pytest.raises(LimitExceeded, match="budget"):
        outer.run()
    assert outer.is_failed()


def test_tools_that_wait_for_tasks_with_tools_do_not_deadlock():
    model = Fake(
        lambda r: (
            success(1)
            if r.returns
            else call(next(iter(r.tools)), **({} if "deeper" in r.tools else {"a": 1, "b": 1}))
        )
    )

    def deeper() -> int:
        return Task("Inner.", int, tools=[add]).run()

    @task(model=model, tools=[deeper], concurrency=64)
    def outer(n: int) -> int: ...

    assert outer.map(range(64)) == [1] * 64


def test_tool_names_are_legal_and_clashes_are_refused():
    def 查询() -> int:
        return 1

    def 搜索() -> int:
        return 2

    model = Fake(success("ok"))
    Task("Go.", tools=[查询, 搜索], model=model).run()
    assert list(model.requests[0].tools) == ["__", "___2", "MarkTaskSuccessful"]

    def clash() -> None: ...

    clash.__name__ = "add"
    with pytest.raises(TaskDefinitionError, match="named 'add'"):
        Task("Go.", tools=[add, clash], model=model).run()


def test_capabilities_see_the_run_and_may_refuse_a_result():
    @dataclass
    class Guard(AbstractCapability):
        seen: list = field(default_factory=list)

        async def on_event(self, ctx, *, event):
            self.seen.append(event.event_kind)

        async def after_output_process(self, ctx, *, output_context, output):
            if output["result"] == "rude":
                raise ModelRetry("Be polite.")
            return output

        async def after_run(self, ctx, *, result):
            self.seen.append("end")
            return result

    guard, model = Guard(), Fake(success("rude"), success("kind"))
    assert Task("Go.", agent=Agent(capabilities=[guard]), model=model).run() == "kind"
    assert model.requests[1].returns == ["Be polite."]
    assert guard.seen[-1] == "end"


def test_an_end_turn_may_be_a_dataclass_and_may_refuse():
    @dataclass
    class Escalate(EndTurn):
        level: int
        tags: list[str] = field(default_factory=list)

        async def run(self, context):
            if self.level > 2:
                raise ValueError("Too high.")
            await context.task.mark_successful(
                f"{context.actor.name} {self.level} {self.tags}", thread=context.thread
            )

    model = Fake(call("Escalate", level=3), call("Escalate", level="2"))
    assert Task("Go.", tools=[Escalate], model=model).run() == "Agent 2 []"
    assert model.requests[1].returns == ["Too high."]


SERVER = '''
from mcp.server.mcpserver import MCPServer

server = MCPServer("stock")

@server.tool()
def stock(item: str) -> int:
    """How many are in stock."""
    return len(item)

server.run()
'''


def test_an_mcp_server_gives_tools(tmp_path):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset

    (script := tmp_path / "server.py").write_text(SERVER)
    model = Fake(lambda r: success(r.returns[0]) if r.returns else call("stock", item="kettle"))
    agent = Agent(toolsets=[MCPToolset(StdioTransport(sys.executable, [str(script)], keep_alive=False))])
    assert "6" in Task("How many?", agent=agent, model=model).run()
    assert "6" in asyncio.run(Task("How many?", agent=agent, model=model).run_async())
