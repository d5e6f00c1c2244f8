import json
import os
import re
from enum import Enum, IntEnum, auto
from typing import Annotated, Literal, TypeVar

import pytest
from annotated_types import MinLen
from pydantic import BaseModel, Field
from pydantic_ai.messages import ModelResponse
from typing_extensions import TypeAliasType

from endturn import InvalidResult, Labels, Task, TaskDefinitionError, as_classifier, classify, is_classifier
from tests.fakes import Fake, answering, python, success


class Colour(Enum):
    RED = auto()
    """Of blood."""
    GREEN = auto()
    CRIMSON = RED


class Rank(IntEnum):
    LOW = 1
    HIGH = 2


class Thing:
    def __init__(self, name):
        self.name = name


Side = TypeAliasType("Side", Literal["left", "right"])


def ask(result_type, answer, **options):
    return Task("Choose.", result_type, model=answering(answer), retries=0, **options).run()


@pytest.mark.parametrize(
    ("result_type", "answer", "expected"),
    [
        (["a", "b"], 1, "b"),
        (("a", "b"), "a", "a"),
        ({"b", "a"}, 0, "a"),
        ([["a", "b", "c"]], [2, 0], ["c", "a"]),
        ([["a", "b"]], "[1]", ["b"]),
        (Literal["a", "b"], 1.0, "b"),
        (Literal[1, 2, 3, 4, 5], 3, 3),
        (Literal["1", "2", "3"], "2", "2"),
        (Literal["1", "2", "3"], 2, "2"),
        ([0.5, 1.0], 1, 1.0),
        (bool, False, False),
        (Colour, 1, Colour.GREEN),
        (Colour, "RED", Colour.RED),
        (Rank, "HIGH", Rank.HIGH),
        (Rank, 1, Rank.LOW),
        (list[Literal["a", "b"]], [], []),
        (list[Colour] | None, None, None),
        (list[bool], [True, True], [True, True]),
        (Side, 1, "right"),
        (Side | Literal["up"] | None, 2, "up"),
        (Literal["a", None], None, None),  # noqa: PYI061, RUF100
        (Annotated[Side, Field(description="Which way")], 0, "left"),
        (Labels(["a"], many=True, allow_empty=True), [], []),
    ],
)
def test_an_answer_gives_its_label(result_type, answer, expected):
    result = ask(result_type, answer)
    assert result == expected
    assert type(result) is type(expected)


@pytest.mark.parametrize(
    ("result_type", "answer"),
    [
        *((["a", "b"], answer) for answer in (2, -1, True, None, "c", 0.5, [0], {})),
        *(([["a", "b"]], answer) for answer in ([], [0, 0], [0, "a"], 0, [[0]])),
        (Literal[1, 2], 0),
        (Literal[1, 2], True),
        (bool, 0),
        (Annotated[list[Side], MinLen(1)], []),
    ],
)
def test_a_bad_answer_is_refused(result_type, answer):
    with pytest.raises(InvalidResult):
        ask(result_type, answer)


@pytest.mark.parametrize(
    "labels", [[], [[]], [["a"], ["b"]], ["a", "a"], [["a", "a"]], ["a", ["b"]], [[["a"]]]]
)
def test_malformed_labels_are_refused(labels):
    with pytest.raises(ValueError, match=r"(?i)label"):
        Task("Choose.", labels)


def test_an_empty_enum_is_named():
    class Nothing(Enum):
        pass

    for result_type in (Nothing, dict[str, Nothing]):
        with pytest.raises(TaskDefinitionError, match="Nothing"):
            Task("Choose.", result_type)


def test_objects_come_back_by_identity_and_show_no_address():
    things = [Thing("kettle"), Thing("kettle"), {"unhashable": 1}]
    for index, thing in enumerate(things):
        assert ask(things, index) is thing
    legend = Task("Choose.", things).get_result_type_str()
    assert "kettle" in legend
    assert "0x" not in legend


def test_a_data_frames_column_gives_labels():
    import pandas
    import polars

    assert ask(pandas.Series(["a", "b", "a"]).unique(), 1) == ask(polars.Series(["a", "b"]), 1) == "b"
    assert ask(pandas.Series([5, 1]).unique(), 1) == 1


def test_a_column_may_repeat_labels_and_have_missing_cells():
    import pandas
    import polars
    import pyarrow

    for make in (pandas.Series, polars.Series, pyarrow.array):
        assert repr(Labels(make(["b", "a", None, "b"])).labels) == "('b', 'a')"
        assert repr(Labels(make([2, 1, 2])).labels) == "(2, 1)"
    assert ask(pandas.Series(["b", "a", "b"], dtype="category"), 1) == "a"


def test_a_generic_alias_is_seen_through():
    T = TypeVar("T")
    Many = TypeAliasType("Many", list[T], type_params=(T,))
    Maybe = TypeAliasType("Maybe", T | None, type_params=(T,))
    assert is_classifier(Many[Side])
    assert ask(Many[Side], [1]) == ["right"]
    assert ask(Maybe[Many[Side]], None) is None
    assert ask(Many[Many[int]], [[1]]) == [[1]]


def test_member_docstrings_are_found_in_a_notebook(tmp_path):
    code = """
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        cell = 'class Team(Enum):\\n    BILLING = 1\\n    "%s"\\n    OTHER = 2\\n'
        show = "for each in Team, tuple[Team]: print(Task('Go.', each).get_result_type_str())"
        shell.run_cell("from enum import Enum; from endturn import Task", store_history=True)
        for text in ("Money.", "Invoices.", "Money."):
            shell.run_cell(cell % text, store_history=True)
            shell.run_cell(show, store_history=True)
    """
    shown = python(code, env={**os.environ, "IPYTHONDIR": str(tmp_path)}).stdout
    assert re.findall(r"BILLING: (\w+)", shown) == ["Money"] * 2 + ["Invoices"] * 2 + ["Money"] * 2


def test_the_value_that_the_legend_shows_is_accepted():
    size = Enum("Size", {"S": "small", "L": "large", "small": "tiny"})
    assert [ask(size, "large"), ask(size, "small")] == [size.L, size.small]


def test_equal_labels_of_two_tasks_stay_apart():
    first, second = ("a", 1), tuple(["a", 1])  # noqa: C409
    assert ask([first, "x"], 0) is first
    assert ask([second, "x"], 0) is second


def test_the_labels_api():
    labels = Labels(Colour)
    assert (labels.labels, labels.many, labels.get_type()) == ((Colour.RED, Colour.GREEN), False, int)
    assert labels.get_indexed_labels() == {0: "RED", 1: "GREEN"}
    assert as_classifier([["a", "b"]]).get_type() == list[int]
    assert as_classifier(list[Side]).validate([1]) == ["right"]
    assert [is_classifier(t) for t in (Side, ["a"], bool, str, list[str])] == [True, True, True, False, False]
    with pytest.raises(ValueError, match="index"):
        labels.validate("RED")


def test_the_schema_bounds_indices_and_has_the_legend():
    model = answering(0)
    Task("Choose.", Colour, model=model).run()
    Task("Choose.", Labels({"退款": "要求退钱", "other": "anything else"}), model=model).run()
    colour, described = (request.schema for request in model.requests)
    assert (colour["minimum"], colour["maximum"]) == (0, 1)
    assert colour["description"] == "Index of:\n0=RED: Of blood.\n1=GREEN"
    assert "0=退款: 要求退钱" in described["description"]


def test_data_is_kept_apart_from_indices():
    model = answering(2)
    assert classify(0, ["positive", "negative", "zero"], model=model) == "zero"
    assert model.requests[0].prompt == '<context>{"data":0}</context>'


def test_labels_inside_a_larger_type_are_plain_enums():
    class Turn(BaseModel):
        side: Literal["left", "right"]

    assert ask(Turn, {"side": "left"}) == Turn(side="left")


def test_a_validator_gets_the_label_once():
    seen = []
    assert ask(["a", "b"], 1, result_validator=lambda label: seen.append(label) or label) == "b"
    assert seen == ["b"]


@pytest.mark.parametrize(
    ("labels", "good", "bad"), [([f"l{n}" for n in range(2000)], 1999, 2000), (range(2000), 1999, 2000)]
)
def test_two_thousand_labels_make_no_huge_enum(labels, good, bad):
    model = answering(bad, good)
    assert Task("Choose.", labels, model=model).run() == labels[-1]
    assert len(model.requests) == 2
    assert '"enum"' not in json.dumps(model.requests[0].schema)


def test_a_decision_model_gets_names_and_gives_probabilities():
    odds = {"probabilities": {"result": {"RED": 0.25, "GREEN": 0.75}}}
    model = Fake(
        ModelResponse([success("GREEN")], provider_details=odds), profile={"supports_text_output": False}
    )
    task = Task("Choose.", Colour, model=model)
    assert task.run() is Colour.GREEN
    assert task.probabilities == {Colour.RED: 0.25, Colour.GREEN: 0.75}
    assert model.requests[0].schema["anyOf"] == [
        {"const": "RED", "description": "Of blood."},
        {"const": "GREEN"},
    ]


def test_probabilities_are_never_invented():
    task = Task("Choose.", Colour, model=answering(0))
    task.run()
    assert task.probabilities is None


def test_a_set_has_the_same_order_in_every_process():
    code = "from endturn import Labels; print(Labels({'pear', 'fig', 'plum', 'date', 7}).labels)"
    orders = {python(code, env={**os.environ, "PYTHONHASHSEED": seed}).stdout for seed in "123"}
    assert orders == {"('date', 'fig', 'pear', 'plum', 7)\n"}
