"""Tools that run only once approved."""

import asyncio
import pickle
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator
from pydantic_ai import (
    ApprovalRequired,
    FunctionToolset,
    ModelResponse,
    RunContext,
    Tool,
    ToolCallPart,
    ToolReturn,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls

from endturn import (
    Agent,
    ApprovalNeeded,
    MapError,
    Quote,
    Swarm,
    Task,
    TaskDefinitionError,
    TaskFailed,
    Thread,
    ask,
    events,
    say,
    split,
    task,
    using,
)
from endturn.testing.harness import Harness
from tests.fakes import Fake, answering, call, python, success

refunds = []


@pytest.fixture(autouse=True)
def no_refunds_yet():
    refunds.clear()


def refund(order: int, note: str = "") -> str:
    refunds.append(order)
    return f"Refunded {order}."


def look_up(order: int) -> str:
    return f"Order {order} is late."


def asks_while_running(ctx: RunContext, order: int) -> str:
    if not ctx.tool_call_approved:
        raise ApprovalRequired
    return refund(order)


REFUND = Tool(refund, requires_approval=True)
WAYS = {
    "tool": {"tools": [look_up, REFUND]},
    "raising tool": {"tools": [look_up, Tool(asks_while_running, name="refund")]},
    "toolset": {"agent": Agent(toolsets=[FunctionToolset([look_up, REFUND])])},
    "wrapped toolset": {
        "tools": [look_up],
        "agent": Agent(toolsets=[FunctionToolset([refund]).approval_required()]),
    },
}


@task
def support(message: str) -> str:
    """Help the customer."""
    ...


@pytest.fixture(params=WAYS)
def helper(request):
    return support.with_options(**WAYS[request.param])


@pytest.fixture(params=["in memory", "stored"])
def thread(request, tmp_path):
    return Thread("ann", store=tmp_path / "store.db" if request.param == "stored" else None)


plain = support.with_options(**WAYS["tool"])


def refunding(*orders):
    return Fake([call("refund", order=order) for order in orders], success("Sorted."))


def pause(function, thread, message="Refund me."):
    with pytest.raises(ApprovalNeeded) as caught:
        function.with_options(thread=thread)(message)
    return caught.value.calls


def assert_valid(messages):
    """Each call has one answer, in the next message."""
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if calls := getattr(message, "tool_calls", None):
            answers = [part.tool_call_id for part in following.parts if part.part_kind == "tool-return"]
            assert sorted(answers) == sorted(each.tool_call_id for each in calls)


def outcomes(thread):
    parts = [part for message in thread.get_messages() for part in message.parts]
    return [part.outcome for part in parts if part.part_kind == "tool-return" and part.tool_name == "refund"]


async def approve_first_async(pending):
    return pending.arguments == {"order": 1}


@pytest.mark.parametrize("approve", [lambda pending: pending.arguments == {"order": 1}, approve_first_async])
def test_approve_decides_on_the_spot(helper, approve):
    model = Fake(
        [call("refund", order="1"), call("look_up", order=3), call("refund", order=2)], success("ok")
    )
    assert helper.with_options(model=model, approve=approve)("Refund me.") == "ok"
    assert refunds == [1]
    assert sorted(model.requests[1].returns) == [
        "Not run: approval for this call was denied.",
        "Order 3 is late.",
        "Refunded 1.",
    ]


def test_a_paused_turn_is_resumed_with_some_calls_approved(helper, thread):
    model = Fake([call("look_up", order=1), call("refund", order=1), call("refund", order=2)], success("ok"))
    with using(model=model):
        first, second = pause(helper, thread)
        assert first.tool == "refund"
        assert second.arguments == {"order": 2}
        assert refunds == []
        assert_valid(thread.get_messages())

        first.arguments["order"] = 99
        assert helper.resume(thread, approved=[first.id]) == "ok"
    assert refunds == [1]
    assert len(model.requests) == 2
    assert model.requests[1].prompts == model.requests[0].prompts
    assert "Order 1 is late." in model.requests[1].returns
    assert outcomes(thread) == ["success", "denied"]
    assert len(thread.get_messages()) == 5
    assert_valid(thread.get_messages())


def test_resuming_with_nothing_approved_denies_all(helper, thread):
    with using(model=refunding(1)):
        pause(helper, thread)
        assert helper.resume(thread) == "Sorted."
    assert refunds == []
    assert outcomes(thread) == ["denied"]


def test_a_result_beside_a_call_that_needs_approval_is_asked_for_again(helper):
    model = Fake([call("refund", order=1), success("Refunded!")], success("I may not."))
    assert helper.with_options(model=model, approve=lambda _: False)("Refund me.") == "I may not."
    assert_valid(model.requests[1].messages)


def test_an_approval_does_not_cover_the_next_call_with_the_same_provider_id(helper, thread):
    again = partial(ToolCallPart, "refund", '{"order": 1}', "call_0")
    with using(model=Fake(lambda _: ModelResponse([again()]))):
        [first] = pause(helper, thread)
        with pytest.raises(ApprovalNeeded) as caught:
            helper.resume(thread, approved=[first.id])
        assert caught.value.calls[0].id != first.id
        with pytest.raises(TaskDefinitionError, match="no call with the id"):
            helper.resume(thread, approved=[first.id])
    assert refunds == [1]
    assert outcomes(thread) == ["success", "denied"]


def test_a_new_call_denies_what_is_pending(thread):
    with using(model=refunding(1)):
        [pending] = pause(plain, thread)
    say("Never mind.", thread=thread, model=(model := answering("Fine.")))
    assert model.requests[0].returns == ["Not run: this call needs approval, which has not been given."]
    with pytest.raises(TaskDefinitionError, match="nothing waits"):
        plain.resume(thread, approved=[pending.id])
    assert refunds == []
    assert len(thread.get_messages()) == 6


def test_a_preview_shows_a_paused_turn_and_leaves_it_waiting(thread):
    with using(model=refunding(1)):
        [pending] = pause(plain, thread)
        assert "needs approval" in repr(plain.with_options(thread=thread).preview("And?"))
        assert plain.resume(thread, approved=[pending.id]) == "Sorted."


def test_deleting_a_thread_deletes_its_paused_turn(thread):
    with using(model=refunding(1)):
        [pending] = pause(plain, thread)
    thread.delete()
    assert thread.get_messages() == []
    with pytest.raises(TaskDefinitionError, match="nothing waits"):
        plain.resume(thread, approved=[pending.id])


def test_a_faulty_resume_names_the_cause_and_spends_nothing(thread):
    @task(tools=[REFUND])
    def other(message: str) -> str:
        """Help."""
        ...

    with using(model=refunding(1)):
        [pending] = pause(plain, thread)
        for resume, says in [
            (partial(plain.resume, thread, [pending.id, "c1_0"]), "no call with the id 'c1_0'"),
            (partial(plain.resume, thread, pending.id), "a list of ids"),
            (partial(plain.resume, thread, [pending]), "a list of ids"),
            (partial(plain.resume, thread, True), "a list of ids"),
            (partial(plain.resume, "ann", [pending.id]), "not a str"),
            (partial(plain.resume, Thread(), [pending.id]), "nothing waits"),
            (partial(other.resume, thread, [pending.id]), r"belongs to .*\.support"),
            (partial(other.resume, thread), r"belongs to .*\.support"),
            (partial(support.resume, thread, [pending.id]), "no tool refund"),
        ]:
            with pytest.raises(TaskDefinitionError, match=says):
                resume()
        assert refunds == []
        assert plain.resume(thread, approved=[pending.id]) == "Sorted."
        with pytest.raises(TaskDefinitionError, match="resumed or denied already"):
            plain.resume(thread, approved=[pending.id])
    assert refunds == [1]


@pytest.mark.parametrize("way", WAYS)
def test_with_nobody_to_approve_it_is_refused(way):
    with pytest.raises(TaskDefinitionError, match="needs approval"):
        support.with_options(model=(model := refunding(1)), **WAYS[way])("Refund me.")
    assert len(model.requests) == (way == "raising tool")
    assert refunds == []


@pytest.mark.parametrize(
    ("approve", "error"), [(lambda _: "no", TaskDefinitionError), (lambda _: 1 / 0, ZeroDivisionError)]
)
def test_a_faulty_approver_approves_nothing(helper, approve, error):
    with pytest.raises(error):
        helper.with_options(model=refunding(1), approve=approve, thread=(thread := Thread()))("Refund me.")
    assert refunds == []
    assert outcomes(thread) == ["denied"]


def test_invalid_arguments_go_back_before_anyone_is_asked(helper):
    asked = []
    model = Fake(call("refund", order="soon"), success("ok"))
    helper.with_options(model=model, approve=asked.append)("Refund me.")
    assert asked == []


@pytest.mark.parametrize("early", [[], [[call("refund", order=1), success("Refunded!")]]])
def test_an_agents_own_handler_decides_first(early):
    approve_all = HandleDeferredToolCalls(lambda _, requests: requests.build_results(approve_all=True))
    model = Fake(*early, call("refund", order=1), success("Sorted."))
    assert plain.with_options(model=model, agent=Agent(capabilities=[approve_all]))("Go.") == "Sorted."
    assert refunds == [1]


def test_an_approved_call_is_spent_and_kept_if_the_model_then_fails(helper, thread):
    def outage(_):
        raise RuntimeError("down")

    with using(model=Fake(call("refund", order=1), outage)):
        [pending] = pause(helper, thread)
        with pytest.raises(TaskFailed, match="down"):
            helper.resume(thread, approved=[pending.id])
        with pytest.raises(TaskDefinitionError):
            helper.resume(thread, approved=[pending.id])
    assert outcomes(thread) == ["success"]


def test_an_approved_call_that_is_cancelled_is_spent_and_kept(thread):
    async def refund(order: int) -> str:
        resuming.cancel()
        await asyncio.Event().wait()

    @task(model=refunding(1), tools=[Tool(refund, requires_approval=True)])
    async def helper(message: str) -> str: ...

    async def main():
        nonlocal resuming
        with pytest.raises(ApprovalNeeded) as caught:
            await helper.with_options(thread=thread)("Refund me.")
        resuming = asyncio.create_task(helper.resume(thread, [caught.value.calls[0].id]))
        await asyncio.wait([resuming])
        return await thread.log.read()

    resuming = None
    history = asyncio.run(main())
    assert resuming.cancelled()
    assert history.paused == ()
    assert "may or may not" in history.messages[-1].parts[0].content


def test_approve_decides_in_an_async_stream(helper):
    async def listen():
        job = helper.with_options(model=refunding(1, 2), approve=approve_first_async).task("Refund me.")
        return [event async for event in job.stream_async()]

    heard = asyncio.run(listen())
    assert [each.result for each in heard if isinstance(each, events.ToolResultEvent)] == ["Refunded 1."]
    [denial] = [each for each in heard if isinstance(each, events.ToolRetryEvent)]
    assert "denied" in denial.message
    assert heard[-1].task.result == "Sorted."
    assert refunds == [1]


def test_an_iterator_pauses_before_its_items_and_is_resumed(thread):
    @task(tools=[REFUND], model=Fake(call("refund", order=1), success(["a", "b"])))
    def steps(message: str) -> Iterator[str]:
        """List what was done."""

    with pytest.raises(ApprovalNeeded) as caught:
        next(steps.with_options(thread=thread)("Refund me."))
    assert list(steps.resume(thread, [caught.value.calls[0].id])) == ["a", "b"]
    assert refunds == [1]


def test_a_plan_whose_subtasks_could_not_wait_for_approval_is_refused():
    model = refunding(1)
    with pytest.raises(TaskDefinitionError, match="subtasks"):
        Task("Sort it out.", plan=True, tools=[REFUND], thread=Thread(), model=model).run()
    assert not model.requests


def test_a_stream_pauses_and_handlers_hear_the_rest(helper, thread):
    heard = []
    with using(model=refunding(1, 2)):
        with pytest.raises(ApprovalNeeded) as caught:
            heard.extend(helper.with_options(thread=thread).stream("Refund me."))
        assert not any(isinstance(each, events.ToolResultEvent | events.ToolRetryEvent) for each in heard)
        calls = pickle.loads(pickle.dumps(caught.value)).calls
        helper.with_options(handlers=[heard.append]).resume(thread, approved=[calls[0].id])
    assert [each.result for each in heard if isinstance(each, events.ToolResultEvent)] == ["Refunded 1."]
    assert len([each for each in heard if isinstance(each, events.ToolRetryEvent)]) == 1


def test_an_async_task_resumes_once_with_its_arguments_and_without_its_body(thread):
    class Finding(BaseModel):
        evidence: Quote

    bodies = []

    @task(tools=[REFUND], instructions="Judge {message}")
    async def judge(message: str) -> Finding:
        bodies.append(message)
        return ask()

    async def main():
        with pytest.raises(ApprovalNeeded) as caught, using(instructions="Be fair.", thread=thread):
            await judge("It came broken.")
        resumes = [judge.resume(thread, [caught.value.calls[0].id]) for _ in range(3)]
        return await asyncio.gather(*resumes, return_exceptions=True)

    with using(model=(model := Fake(call("refund", order=1), success({"evidence": "broken"})))):
        finding, *others = asyncio.run(main())
    assert finding.evidence.start == 8
    assert [type(each) for each in others] == [TaskDefinitionError] * 2
    assert bodies == ["It came broken."]
    assert refunds == [1]
    assert model.requests[1].instructions == model.requests[0].instructions


def test_the_rows_of_a_map_are_resumed_one_by_one(thread):
    def reply(request):
        return success("ok") if request.returns[-1:] == ["Refunded 1."] else call("refund", order=1)

    with using(model=Fake(reply)):
        with pytest.raises(MapError) as caught:
            plain.with_options(thread=thread).map(["one", "two"])
        ids = [row.outcome.failure.calls[0].id for row in caught.value.tasks]
        for approved in ([], ids):
            with pytest.raises(TaskDefinitionError, match="2 turns wait"):
                plain.resume(thread, approved)
        assert plain.resume(thread, ids[1:]) == "ok"
    assert outcomes(thread) == ["success", "denied"]


def test_a_resume_tells_apart_members_of_one_name(thread):
    mistaken = Tool(look_up, name="refund", requires_approval=True)
    team = Swarm([Agent(tools=[mistaken]), Agent(tools=[REFUND])])
    model = Fake(call("DelegateToActor_Agent"), call("refund", order=1), success("ok"))
    with using(model=model, agent=team):
        [pending] = pause(support, thread)
        support.resume(thread, [pending.id])
    assert refunds == [1]


def test_a_team_goes_on_with_the_member_who_paused(thread):
    team = Swarm([Agent("Desk"), Agent("Billing", tools=[REFUND])])

    def hand_over(request):
        return call(next(name for name in request.tools if "Billing" in name), message="Yours.")

    with using(model=(model := Fake(hand_over, call("refund", order=1), success("ok"))), agent=team):
        [pending] = pause(support, thread)
        assert support.resume(thread, [pending.id]) == "ok"
    assert "You are Billing." in model.requests[2].instructions
    assert refunds == [1]


@pytest.mark.parametrize("in_toolset", [False, True])
def test_a_call_during_a_resume_leaves_a_valid_history_with_the_result(thread, in_toolset):
    def refund(order: int):
        say("Any news?", thread=thread, model=(model := answering("Not yet.")))
        assert "may or may not" in model.requests[0].returns[0]
        return ToolReturn("Refunded.", content="The receipt.")

    tools = [Tool(refund, requires_approval=True)]
    agent = Agent(toolsets=[FunctionToolset(tools)]) if in_toolset else Agent(tools=tools)
    with using(model=(model := refunding(1)), agent=agent):
        support.resume(thread, [pause(support, thread)[0].id])
    assert model.requests[1].prompts[-1] == "The receipt."
    assert outcomes(thread) == ["failed", "success"]
    messages = thread.get_messages()
    assert_valid(messages)
    ids = [
        each.tool_call_id
        for m in messages
        for each in getattr(m, "tool_calls", ())
        if each.tool_name == "refund"
    ]
    assert len(set(ids)) == 2


def test_a_fake_answers_a_resume_once(thread):
    with using(model=refunding(1)):
        [pending] = pause(plain, thread)
    with Harness() as harness:
        harness.fakes.returns(support, "Faked.")
        assert plain.resume(thread, [pending.id]) == "Faked."
        with pytest.raises(TaskDefinitionError, match="nothing waits"):
            plain.resume(thread, [pending.id])
    assert refunds == []


def test_a_tool_that_ends_the_task_leaves_nothing_to_approve():
    async def give_up():
        await job.mark_failed("Not ours.")

    model = Fake([call("give_up"), call("refund", order=1)])
    job = support.with_options(model=model, tools=[give_up, REFUND], approve=lambda _: True).task(
        "Refund me."
    )
    with pytest.raises(TaskFailed, match="Not ours"):
        job.run()
    assert refunds == []
    assert len(model.requests) == 1


APP = """
import os, sys
from pydantic_ai import Tool
from endturn import ApprovalNeeded, TaskDefinitionError, Thread, task
from tests.fakes import Fake, call, success

def refund(order: int) -> str:
    print("refunded", flush=True)
    if "crash" in sys.argv:
        os._exit(9)
    return "Done."

model = Fake(lambda request: success("Sorted.") if request.returns else call("refund", order=1))

@task(model=model, tools=[Tool(refund, requires_approval=True)])
def support(message: str) -> str: ...

thread = Thread("ann", store={store!r})
"""


def paused_elsewhere(store):
    code = """
try:
    support.with_options(thread=thread)("Refund me.")
except ApprovalNeeded as waiting:
    print(waiting.calls[0].id)
"""
    return python(APP.format(store=store) + code).stdout.strip()


@pytest.mark.slow
def test_three_processes_resume_at_once_and_the_tool_runs_once(store):
    # Each stops once it has seen the turn waiting, until all have.
    code = APP.format(store=store) + textwrap.dedent(f"""
        replace = thread.log.replace
        async def meet(*arguments):
            thread.log.replace = replace
            print("ready", flush=True)
            input()
            return await replace(*arguments)
        thread.log.replace = meet
        try:
            print(support.resume(thread, approved=[{paused_elsewhere(store)!r}]))
        except TaskDefinitionError as error:
            print("lost" if "someone else" in str(error) else error)
    """)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 3
    for process in processes:
        print(file=process.stdin, flush=True)
    printed = sorted(process.communicate()[0] for process in processes)
    assert printed == ["lost\n", "lost\n", "refunded\nSorted.\n"]
    assert outcomes(Thread("ann", store=store)) == ["success"]


@pytest.mark.slow
def test_a_crash_in_an_approved_tool_spends_the_approval_and_the_model_is_told(tmp_path):
    store = str(tmp_path / "store.db")
    resume = f"sys.argv.append('crash'); support.resume(thread, approved=[{paused_elsewhere(store)!r}])"
    assert python(APP.format(store=store) + resume).returncode == 9
    assert "nothing waits" in python(APP.format(store=store) + resume).stderr
    say("Well?", thread=Thread("ann", store=store), model=(model := answering("I will check.")))
    assert "may or may not have taken effect" in model.requests[0].returns[0]


def test_a_dict_of_decisions_approves_nothing(thread):
    helper = plain.with_options(tools=[REFUND], model=Fake(call("refund", order=1), success("ok")))
    [pending] = pause(helper, thread)
    with pytest.raises(TaskDefinitionError, match="a list of ids"):
        helper.resume(thread, approved={pending.id: False})
    assert refunds == []


class Tier(IntEnum):
    GOLD = 1


class Claim(BaseModel):
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]
    tiers: dict[Tier, list[Tier]]


def test_validators_find_the_same_arguments_after_a_resume(thread):
    seen = {}

    def note(reply, info):
        seen.update(info.context)
        return reply

    @task(tools=[REFUND], thread=thread, model=Fake(call("refund", order=1), success("ok")))
    def settle(
        claim: Claim, tier: Tier, count: Annotated[int, BeforeValidator(lambda n: n + 1)]
    ) -> Annotated[str, AfterValidator(note)]:
        """Settle it."""

    arguments = {"claim": Claim(cents=5, tiers={Tier.GOLD: [Tier.GOLD]}), "tier": Tier.GOLD, "count": 1}
    with pytest.raises(ApprovalNeeded):
        settle(**arguments)
    settle.resume(thread)
    assert seen == arguments


@pytest.mark.parametrize("way", ["tool", "raising tool"])
def test_a_turn_does_not_pause_if_its_quotes_would_get_wrong_offsets(way, thread):
    @task(thread=thread, **WAYS[way])
    def evidence(text: str) -> Quote:
        """Quote the damage."""

    part = split("It came.\n\nIt broke.", 10)[1]
    model = Fake(lambda request: success("broke") if refunds else call("refund", order=1))
    with pytest.raises(TaskDefinitionError, match="place in the document"):
        evidence.with_options(model=model)(part)
    assert evidence.with_options(model=model, approve=lambda _: True)(part).start == 13
