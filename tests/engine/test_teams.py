import asyncio
import json
import re
from datetime import date

import pytest
from pydantic_ai import FunctionToolset

from endturn import (
    Agent,
    EndTurn,
    LimitExceeded,
    PostMessage,
    Swarm,
    Task,
    TaskDefinitionError,
    TaskFailed,
    Team,
    Thread,
    plan,
    task,
)
from tests.fakes import Fake, call, success

pytestmark = pytest.mark.usefixtures("every_way")


class Postpone(EndTurn):
    """Put the task off."""

    until: date

    async def run(self, context):
        await context.task.mark_successful([self.until.year])


def with_everything(*replies):
    ada, bob = Agent("Ada", end_turn_tools=[Postpone]), Agent("Bob", "Knows dates.")
    model, thread, team = Fake(*replies), Thread(), Swarm([ada, bob])
    options = {"allow_fail": True, "allow_skip": True, "plan": True, "thread": thread, "retries": 1}
    return Task("Go.", list[int], agent=team, model=model, **options), model, thread, team


def texts(thread):
    return [part.content for m in thread.get_messages() for part in m.parts if part.part_kind == "text"]


def test_all_endings_are_offered_together_and_typed():
    job, model, *_ = with_everything(success([1]))
    assert job.run() == [1]
    offered = {t.name: t.parameters_json_schema["properties"] for t in model.requests[0].info.output_tools}
    assert offered == {
        "MarkTaskSuccessful": {"result": {"type": "array", "items": {"type": "integer"}}},
        "MarkTaskFailed": {"message": {"type": "string"}},
        "MarkTaskSkipped": {},
        "PlanSubtasks": {"instructions": {"type": "string"}},
        "Postpone": {"until": {"type": "string", "format": "date"}},
        "DelegateToActor_Bob": {
            "message": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}
        },
        "PostMessage": {"message": {"type": "string"}},
    }


@pytest.mark.parametrize(
    "bad",
    [
        success(["x"]),
        call("MarkTaskFailed", message=1),
        call("PlanSubtasks"),
        call("Postpone", until="soon"),
        call("DelegateToActor_Bob", message=[]),
        call("PostMessage"),
    ],
    ids=lambda bad: bad.tool_name,
)
def test_each_ending_refuses_badly_typed_arguments(bad):
    job, *_ = with_everything(bad, success([1]))
    assert (job.run(), len(job.attempts)) == ([1], 1)


def test_fail_skip_and_a_users_own_take_effect():
    with pytest.raises(TaskFailed, match="cannot"):
        with_everything(call("MarkTaskFailed", message="cannot"))[0].run()
    assert with_everything(call("MarkTaskSkipped"))[0].run() is None
    assert with_everything(call("Postpone", until="2031-05-06"))[0].run() == [2031]


def test_posting_leaves_the_task_open_and_goes_with_an_ending():
    job, _, thread, _ = with_everything(
        call("PostMessage", message="one"), [success([1]), call("PostMessage", message="two")]
    )
    assert (job.run(), texts(thread)) == ([1], ["one", "two"])


def test_nothing_is_posted_beside_a_refused_result():
    job, _, thread, _ = with_everything([call("PostMessage", message="early"), success(["x"])], success([1]))
    assert (job.run(), texts(thread)) == ([1], [])


def test_delegating_changes_the_active_member():
    job, model, thread, team = with_everything(call("DelegateToActor_Bob", message="Yours."), success([1]))
    assert (job.run(), team.active_member.name, texts(thread)) == ([1], "Bob", ["Yours."])
    assert model.requests[1].instructions == "You are Bob.\n\nKnows dates."
    assert "DelegateToActor_Ada" in model.requests[1].tools


def test_planning_runs_subtasks_in_a_fresh_thread_and_resumes():
    def steps(*needs):
        return success(
            [{"id": n, "instructions": f"Step {n}.", "depends_on": need} for n, need in enumerate(needs)]
        )

    plans = steps([1], [0]), steps([], [0])
    job, model, thread, _ = with_everything(
        call("PlanSubtasks", instructions="Split."), *plans, success("first"), success("second"), success([2])
    )
    assert job.run() == [2]
    assert [each.result for each in job.subtasks] == ["first", "second"]
    assert "cycle" in model.requests[2].returns[0]
    assert "first" in model.requests[4].prompt
    assert "PlanSubtasks" not in model.requests[4].tools
    assert [each["result"] for each in json.loads(model.requests[5].returns[0])] == ["first", "second"]
    assert len(thread.get_messages()) == 5


def test_a_plan_with_an_unknown_dependency_goes_back():
    plans = ([{"id": 1, "instructions": "Do.", "depends_on": need}] for need in ([7], []))
    job, model, *_ = with_everything(
        call("PlanSubtasks", instructions="Split."), *map(success, plans), success("x"), success([1])
    )
    assert job.run() == [1]
    assert "depends on 7" in model.requests[2].returns[0]


def forever(tool):
    def reply(request):
        if name := next((name for name in request.tools if name.startswith(tool)), None):
            return call(name, message="more", instructions="more")
        return success(
            [{"id": 1, "instructions": "Do."}] if request.schema.get("type") == "array" else "done"
        )

    return reply


@pytest.mark.parametrize("tool", ["DelegateToActor", "PostMessage", "PlanSubtasks"])
def test_going_on_for_ever_meets_the_limit(tool):
    with pytest.raises(LimitExceeded, match="max_turns"):
        with_everything(forever(tool))[0].run()


def test_concurrent_tasks_do_not_steer_each_other():
    async def reply(request):
        await asyncio.sleep(0)
        name = re.match(r"You are (\w+)", request.instructions)[1]
        return call("DelegateToActor_Bob") if name == "Ada" and request.context["n"] % 2 else success(name)

    ada, bob = Agent("Ada"), Agent("Bob")

    @task(agent=Team([ada, bob], {ada: [bob]}), model=Fake(reply), concurrency=3)
    def who(n: int) -> str: ...

    assert who.map(range(12)) == ["Ada", "Bob"] * 6


def test_each_member_uses_its_own_model():
    team = Swarm(
        [Agent("Ada", model=Fake(call("DelegateToActor_Bob"))), Agent("Bob", model=Fake(success("Bob's")))]
    )
    assert Task("Go.", agent=team).run() == "Bob's"


def test_long_and_foreign_names_make_legal_distinct_tools():
    members = [Agent(name) for name in ("lead", "x" * 90 + "a", "x" * 90 + "b", "翻译", "校对")]
    Task("Go.", agent=Swarm(members), model=(model := Fake(success("ok")))).run()
    names = [name for name in model.requests[0].tools if name.startswith("Delegate")]
    assert len(names) == 4
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_a_lone_agent_may_post():
    model = Fake(call("PostMessage", message="hi"), success("ok"))
    with Thread() as thread:
        Task("Go.", agent=Agent(end_turn_tools=[PostMessage]), model=model).run()
    assert texts(thread) == ["hi"]


def test_a_team_is_checked():
    with pytest.raises(TaskDefinitionError, match="one or more"):
        Team([])
    with pytest.raises(TaskDefinitionError, match="Stranger"):
        Team([lead := Agent()], {lead: [Agent("Stranger")]})


def test_an_agent_keeps_what_generators_gave_it():
    def stock() -> int:
        return 1

    model = Fake(success("x"))
    clerk = Agent(tools=iter([stock]), end_turn_tools=iter([Postpone]))
    Task("Go.", agent=Swarm(iter([clerk, Agent("Bob")])), model=model).run()
    assert {"stock", "Postpone", "DelegateToActor_Bob"} <= model.requests[0].tools.keys()


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Agent(3), "name= takes a string"),
        (lambda: Agent(toolsets=FunctionToolset()), "toolsets= takes a list"),
        (lambda: Agent(end_turn_tools=Postpone), "end_turn_tools= takes a list"),
        (lambda: Team(Agent()), "members= takes a list"),
        (lambda: Swarm([Agent(), Team([Agent()])]), "cannot hold another team"),
        (lambda: Task("Go.", tools=[Agent()], model="test").run(), "a task function that has it as agent="),
        (lambda: Task("Go.", tools=[Task("Look.")], model="test").run(), "depends_on="),
    ],
)
def test_a_mistake_with_actors_is_named(make, says):
    with pytest.raises(TaskDefinitionError, match=says):
        make()


def test_an_end_turn_tool_with_no_run_is_refused_before_any_request():
    class Idle(EndTurn):
        """Does nothing."""

    model = Fake(success("x"))
    with pytest.raises(TaskDefinitionError, match="Idle must define"):
        Task("Go.", tools=[Idle], model=model).run()
    assert not model.requests


def test_an_end_turn_tool_may_be_sync_and_must_return_text():
    class Note(EndTurn):
        reply: str | int

        def run(self, context):
            return self.reply

    model = Fake(call("Note", reply="Noted."), call("Note", reply=7))
    with pytest.raises(TaskDefinitionError, match=r"Note\.run must return text or None, not an int"):
        Task("Go.", tools=[Note], model=model).run()
    assert model.requests[1].returns == ["Noted."]


def test_a_plan_keeps_context_that_is_named_goal():
    model = Fake(success([{"id": 1, "instructions": "Do."}]))
    [step] = plan("Train.", context={"goal": "a marathon"}, model=model)
    assert step.context == {"goal": "a marathon"}
    assert set(model.requests[0].context.values()) == {"a marathon", "Train."}


def test_a_plan_with_a_blank_step_goes_back():
    model = Fake(*(success([{"id": 1, "instructions": text}]) for text in (" ", "Do.")))
    assert [step.instructions for step in plan("Train.", model=model)] == ["Do."]
