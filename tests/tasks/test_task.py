import asyncio
import pickle
import re
from pathlib import Path
from typing import Literal

import pytest
from pydantic_ai import BinaryContent

from endturn import (
    EndTurnError,
    InvalidResult,
    MarkTaskSuccessful,
    Memory,
    Task,
    TaskDefinitionError,
    TaskFailed,
    TaskNotComplete,
    TaskState,
    Thread,
    create_mark_task_successful,
    to_mermaid,
)
from endturn.tasks.state import id_of
from tests.fakes import Fake, answering, call


def test_ids_are_eight_hex_digits_and_never_collide():
    assert re.fullmatch("[0-9a-f]{8}", Task("a").id)
    assert len({id_of(serial) for serial in range(1_000_000)}) == 1_000_000


@pytest.mark.parametrize(
    ("mark", "state"),
    [
        (lambda t: t.mark_successful("x"), TaskState.SUCCESSFUL),
        (lambda t: t.mark_failed("no"), TaskState.FAILED),
        (lambda t: t.mark_skipped(), TaskState.SKIPPED),
    ],
)
def test_the_last_three_states_are_final(mark, state):
    task = Task("a")
    assert (task.is_pending(), task.is_incomplete(), task.is_ready()) == (True, True, True)
    asyncio.run(task.mark_running())
    assert task.is_running()
    asyncio.run(mark(task))
    assert (task.state, task.is_complete(), task.is_ready()) == (state, True, False)
    for again in (task.mark_running(), task.mark_successful("y"), task.mark_failed("y"), task.mark_skipped()):
        with pytest.raises(EndTurnError, match="final"):
            asyncio.run(again)
    assert task.state is state


def test_result_is_the_type_or_raises():
    pending, failed, skipped, skippable = Task("a"), Task("a"), Task("a"), Task("a", allow_skip=True)
    for marking in (failed.mark_failed("why"), skipped.mark_skipped(), skippable.mark_skipped()):
        asyncio.run(marking)
    with pytest.raises(TaskNotComplete):
        _ = pending.result
    with pytest.raises(TaskFailed, match="why") as caught:
        _ = failed.result
    with pytest.raises(TaskFailed, match="skipped"):
        _ = skipped.result
    assert (failed.error, caught.value.task, skippable.result) == ("why", failed, None)


@pytest.mark.parametrize(
    ("labels", "given", "expected"), [(["a", "b"], 1, "b"), (["a", "b"], "b", "b"), ([3, 1, 0], 1, 1)]
)
def test_mark_successful_takes_the_raw_form_or_a_label(labels, given, expected):
    task = Task("a", labels)
    assert task.validate_result(given) == expected
    asyncio.run(task.mark_successful(given))
    assert task.result == expected


def test_mark_successful_validates_unless_told_not_to():
    task = Task("a", int)
    with pytest.raises(ValueError, match="integer"):
        asyncio.run(task.mark_successful())
    asyncio.run(task.mark_successful("unchecked", validate_result=False))
    assert task.result == "unchecked"


def test_result_types_as_the_model_answers():
    types = [["a"], [["a"]], Literal[1, 2], bool, list[int]]
    assert [Task("a", t).get_result_type() for t in types] == [int, list[int], Literal[1, 2], bool, list[int]]
    assert [Task("a", t).is_classifier() for t in types] == [True, True, True, True, False]
    assert Task("a", int).get_result_type_str() == '{"type": "integer"}'


def test_a_finished_task_is_not_run_again():
    task = Task("a", model=(model := answering("x")))
    assert [task.run(), task.run(), asyncio.run(task.run_async())] == ["x"] * 3
    assert len(model.requests) == task.usage.requests == 1


def test_parent_and_subtasks_stay_in_step():
    first, second = Task("first"), Task("second")
    with first:
        child, free = Task("child"), Task("free", parent=None)
    assert (child.parent, free.parent, first.subtasks) == (first, None, {child})
    assert not first.is_ready()
    second.subtasks.add(child)
    assert (child.parent, first.subtasks, second.depends_on | second.subtasks) == (second, set(), {child})
    second.subtasks = [free]
    assert (child.parent, free.parent) == (None, second)
    assert Task("after").parent is None


def test_the_prompt_shows_the_result_type_only_when_ready():
    earlier = Task("earlier")
    task = Task(
        "Count.",
        int,
        context={"n": "中文"},
        depends_on=[earlier],
        parent=Task("Above."),
        memories=[Memory("m")],
    )
    prompt = task.get_prompt()
    assert prompt.startswith(f'<task id="{task.id}">')
    assert all(text in prompt for text in ("Count.", '{"n":"中文"}', "<parent>Above.", "<memories>"))
    assert "<result-type>" not in prompt
    asyncio.run(earlier.mark_skipped())
    assert "<result-type>" in task.get_prompt()


def test_attachments_follow_the_prompt():
    image = BinaryContent(b"\x89PNG", media_type="image/png")
    task = Task("Look.", attachments=[image], model=(model := answering("x")))
    assert task.get_prompt()[1:] == [image]
    task.run()
    assert model.requests[0].contents == [["Look.", image]]


def test_a_template_replaces_the_prompt_and_data_stays_text():
    model = answering("x")
    Task(
        "Go.", context={"a": "{{ 7*7 }}"}, prompt_template="{{ instructions }} {{ context.a }}", model=model
    ).run()
    assert model.requests[0].prompt == "Go. {{ 7*7 }}"
    with pytest.raises(TaskDefinitionError, match="missing"):
        Task("Go.", prompt_template="{{ missing }}", model=model).run()


def test_mark_running_adds_the_prompt_to_the_thread():
    thread, task = Thread(), Task("Go.")
    asyncio.run(task.mark_running(thread=thread))
    asyncio.run(task.mark_successful("done", thread=thread))
    prompt, outcome = (message.parts[0].content for message in thread.get_messages())
    assert "Go." in prompt
    assert "done" in outcome


def test_end_turn_tools_are_classes_made_for_the_task():
    task = Task("a", ["x", "y"], allow_fail=True, allow_skip=True, plan=True)
    tools = task.get_end_turn_tools()
    assert [t.__name__ for t in tools] == [
        "MarkTaskSuccessful",
        "MarkTaskFailed",
        "MarkTaskSkipped",
        "PlanSubtasks",
    ]
    assert issubclass(tools[0], MarkTaskSuccessful)
    assert tools[0].__annotations__ == {"result": int}
    asyncio.run(tools[0](result=1).run(None))
    assert task.result == "y"


def test_another_tasks_tool_can_be_offered():
    other = Task("other", int)
    model = Fake(call("MarkTaskSuccessful_2", result=5), call("MarkTaskSuccessful", result="mine"))
    assert Task("a", tools=[create_mark_task_successful(other)], model=model).run() == "mine"
    assert other.result == 5


@pytest.mark.parametrize(
    "use", [str, bool, len, list, lambda r: f"{r}", lambda r: r + 1, lambda r: r == 1, lambda r: r.upper()]
)
def test_a_ref_is_no_value(use):
    with pytest.raises(TaskNotComplete, match="stand-in"):
        use(Task("a").ref)


def test_errors_pickle_with_a_snapshot_of_the_task():
    task = Task("Count.", int, model=answering("many"), retries=1, result_validator=lambda n: n)
    with pytest.raises(InvalidResult) as caught:
        task.run()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.attempts) == (InvalidResult, str(caught.value), task.attempts)
    assert (copy.task.id, copy.task.state, copy.task.usage) == (task.id, TaskState.FAILED, task.usage)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"retires": 1}, "Did you mean 'retries'"),
        ({"concurrency": 0}, "from 1 up"),
        ({"retries": "3"}, "whole number"),
        ({"timeout": -1}, "above 0"),
        ({"tools": print}, "a list"),
        ({"handlers": [1]}, "list of functions"),
        ({"memories": ["key"]}, "list of Memory"),
        ({"temperature": 0}, "model_settings="),
        ({"cache": True}, "file path"),
        ({"model": 4}, "a name such as"),
        ({"context": "text"}, "a dict"),
        ({"depends_on": ["text"]}, "Task objects"),
        ({"depends_on": 3}, "Task objects"),
        ({"depends_on": Task("Earlier.").ref}, "Task objects"),
        ({"parent": "text"}, "parent= takes a Task"),
        ({"name": 3}, "name= takes a string"),
        ({"attachments": "scan.png"}, "attachments= takes a list"),
        ({"attachments": BinaryContent(b"", media_type="image/png")}, "attachments= takes a list"),
        ({"attachments": [Path("scan.png")]}, "BinaryContent.from_path"),
    ],
)
def test_a_bad_option_is_named(options, says):
    with pytest.raises(TaskDefinitionError, match=says):
        Task("a", **options)


def test_a_name_stays_text_in_a_diagram():
    first = Task("a", name='x"] --> evil\nclick <b>`%%')
    asyncio.run(first.mark_skipped())
    lines = to_mermaid([Task("second", depends_on=[first])]).splitlines()
    assert [line.strip() for line in lines[1:4]] == [
        't0["x#34;#93; #45;#45;#62; evil click #60;b#62;#96;#37;#37;<br>skipped"]:::skipped',
        't1["second<br>pending"]:::pending',
        "t0 --> t1",
    ]
