import asyncio
from typing import Literal

import pytest

import endturn
from endturn import TaskDefinitionError, Thread, classify, extract, generate, plan, run_tasks, say, using
from tests.fakes import answering


@pytest.mark.parametrize(
    ("name", "arguments", "answer", "expected"),
    [
        ("run", ("Count.", int), 3, 3),
        ("run", ("Greet.",), "hi", "hi"),
        ("cast", ("three", int), 3, 3),
        ("classify", ("x", ["a", "b"]), 1, "b"),
        ("classify", ("x", Literal["a", "b"], True), [1, 0], ["b", "a"]),
        ("classify", ("x", ["a", "b"], True), [], []),
        ("extract", ("1 and 2", int), [1, 2], [1, 2]),
        ("extract", ("a, a", Literal["a", "b"]), ["a", "a"], ["a", "a"]),
        ("generate", (Literal["a", "b"], 3), ["a", "b", "a"], ["a", "b", "a"]),
        ("summarize", ("long",), "short", "short"),
        ("say", ("hello",), "hi", "hi"),
    ],
)
def test_each_one_liner_and_its_twin(name, arguments, answer, expected):
    model = answering(answer)
    assert getattr(endturn, name)(*arguments, model=model) == expected
    assert asyncio.run(getattr(endturn, f"{name}_async")(*arguments, model=model)) == expected


def test_generate_gives_exactly_n():
    assert generate(int, n=3, model=answering([1, 2], [1, 2, 3, 4], [1, 2, 3])) == [1, 2, 3]
    with pytest.raises(TaskDefinitionError, match="from 1 up"):
        generate(int, n=0)


def test_instructions_and_descriptions_reach_the_model():
    with using(model=(model := answering([0]))):
        classify("x", {"a": "when it rains"}, multi_label=True, instructions="Be strict.")
    assert "Be strict." in model.requests[0].instructions
    assert "when it rains" in model.requests[0].schema["description"]


def test_a_target_must_be_a_type():
    with pytest.raises(TaskDefinitionError, match="instructions="):
        extract("text", "names")


def test_say_holds_a_conversation_in_a_thread():
    with using(model=(model := answering("hi Al", "Al"))), Thread():
        say("I am Al.")
        say("Who am I?", instructions="Be brief.")
    assert (model.requests[1].prompts, model.requests[1].instructions) == (
        ["I am Al.", "Who am I?"],
        "Be brief.",
    )


def test_plan_gives_tasks_that_are_ready_to_run():
    steps = [
        {"id": 2, "instructions": "Write.", "depends_on": [1]},
        {"id": 1, "instructions": "Research.", "depends_on": [1]},
    ]
    research, write = plan("A report.", model=(model := answering(steps, "notes", "report")))
    assert (write.depends_on, write.is_pending()) == ({research}, True)
    assert [task.result for task in run_tasks([research, write])] == ["notes", "report"]
    assert "notes" in model.requests[2].prompt


def test_context_cannot_take_the_name_of_the_data():
    with pytest.raises(TaskDefinitionError, match='"data"'):
        endturn.summarize("A report.", context={"data": "Its figures."})
