import asyncio
from enum import Enum
from typing import Final, Literal, assert_type

import endturn as e
from endturn import Labels, Task, classify, task

AB = Literal["a", "b"]
FIXED: Final = ("a", "b")
FIRST: Final = "a"
REPEATED: Final = ("a", "a")

class Colour(Enum):
    RED = 1
    BLUE = 2
class Empty(Enum):
    pass

async def inferred(names: list[str], name: str, flag: bool) -> None:
    assert_type(Task("x", result_type=["a", "b"]), Task[AB])
    assert_type(Task("x", [["a", "b"]]), Task[list[AB]])
    assert_type(Task("x", [("a", "b")]), Task[list[AB]])
    assert_type(Task("x", [range(3)]), Task[list[int]])
    assert_type(Task("x", [("a", name)]), Task[list[str]])
    assert_type(Task("x", ("a", "b")).run(), AB)
    assert_type(Task("x", {"a", "b"}), Task[AB])
    assert_type(Task("x", {"a": "first", "b": "second"}), Task[AB])
    assert_type(Task("x", FIXED), Task[AB])
    assert_type(Task("x", [FIXED]), Task[list[AB]])
    assert_type(Task("x", [FIRST, "b"]), Task[AB])
    assert_type(Task("x", [1, -2, True, "a", None]), Task[Literal[1, -2, True, "a", None]])
    assert_type(Task("x", [Colour.RED, "other"]), Task[Literal[Colour.RED, "other"]])
    assert_type(Task("x", ["a", "b"], allow_skip=True), Task[AB | None])
    assert_type(Task("x", [["a", "b"]], allow_skip=flag), Task[list[AB] | None])
    assert_type(Task("x", ["a", "b"], allow_skip=False), Task[AB])
    assert_type(Labels(["a", "b"]), Labels[AB])
    assert_type(Task("x", Labels({"a": "first", "b": "second"}, many=True)), Task[list[AB]])
    assert_type(classify("x", ["a", "b"]), AB)
    assert_type(classify("x", labels=[["a", "b"]]), list[AB])
    assert_type(classify("x", ["a", "b"], multi_label=True), list[AB])
    assert_type(classify("x", ["a", "b"], flag), AB | list[AB])
    assert_type(e.run("x", ["a", "b"]), AB)
    assert_type(e.cast("x", ["a", "b"]), AB)
    assert_type(await e.classify_async("x", ["a", "b"], True, allow_skip=True), list[AB] | None)
    assert_type(await e.run_async("x", [["a", "b"]]), list[AB])
    assert_type(await e.cast_async("x", ["a", "b"]), AB)
    assert_type((await asyncio.gather(e.classify_async("x", ["a", "b"]), e.say_async("x")))[0], AB)

    assert_type(Task("x"), Task[str])
    assert_type(Task[str]("x", ["a", "b"]), Task[str])
    assert_type(Task("x", ["a", name]), Task[str])
    assert_type(Task("x", ["a", *names]), Task[str])
    assert_type(Task("x", [[*names]]), Task[list[str]])
    assert_type(Task("x", [(1, 2), (3, 4)]), Task[tuple[int, int]])
    assert_type(Task("x", [name, name]), Task[str])

async def wanted_wider() -> list[str]:
    tags: list[str] = classify("x", ["a", "b"], multi_label=True)
    tags = await e.classify_async("x", [["a", "b"]])
    tags.extend(classify("x", [["c"]]))
    later: Task[list[str]] = Task("x", [["a", "b"]])
    return classify("x", [["a", "b"]])

def misspelt() -> bool:
    return classify("x", ["a", "b"]) == "c"  # E: comparison-overlap

Task("x", [])  # E: task-labels no labels to choose from. Give at least one
empty = Task("x", [[]]).run()  # E: task-labels no labels
Task("x", {})  # E: task-labels no labels
Task("x", ["a", "b", "a"])  # E: task-labels The label 'a' is given twice
Task("x", [[FIRST, "a"]])  # E: task-labels given twice
Task("x", REPEATED)  # E: task-labels given twice
Task("x", [Colour.RED, Colour.RED])  # E: task-labels Colour.RED is given twice
Task("x", [["a"], ["b"]])  # E: task-labels [["a", "b"]] to choose several
Task("x", ["a", ["b"]])  # E: task-labels must be the only item
Task("x", [[["a"]]])  # E: task-labels nested too deeply
Labels(["a", "a"])  # E: task-labels given twice
classify("x", ())  # E: task-labels no labels
classify("x", "abc")  # E: task-labels is a string
classify("x", int)  # E: task-labels "int" is not a set of labels
e.run("x", [1, 1])  # E: task-labels given twice
asyncio.run(e.classify_async("x", ["a", "a"]))  # E: task-labels given twice

@task
def no_members() -> Empty: ...  # E: task-labels the enum "Empty", which has no members

def computed(names: list[str]) -> None:
    Team = Enum("Team", names)  # type: ignore[misc]
    classify("x", Team)
