import inspect

import pandas
import polars
import pyarrow
import pytest

from endturn import TaskDefinitionError
from endturn.tables.reading import Table, as_call, is_frame

MAKERS = [pandas.DataFrame, polars.DataFrame, pyarrow.table]
SIGNATURE = inspect.signature(lambda text, /, price=0, *rest, tone="dry": None)


@pytest.mark.parametrize("make", MAKERS)
def test_columns_fill_parameters_by_name_and_missing_cells_are_none(make):
    frame = make({"id": [1, 2], "price": [1.5, float("nan")], "text": [None, "b"]})
    assert is_frame(frame)
    assert Table(frame).arguments(SIGNATURE) == [{"text": None, "price": 1.5}, {"text": "b", "price": None}]
    assert Table(frame).arguments(SIGNATURE, without=["price"]) == [{"text": None}, {"text": "b"}]


def test_a_positional_only_parameter_is_passed_by_position():
    args, kwargs = as_call(SIGNATURE, {"price": 1, "text": "a"})
    assert args == ("a",)
    assert kwargs == {"price": 1}


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (pandas.DataFrame({"Text ": ["a"]}), "no column for the parameter 'text'. Is it 'Text '"),
        (pandas.DataFrame([["a"]]), r"Its columns are \[0\]"),
        (pandas.DataFrame([["a", "b"]], columns=["text", "text"]), "two columns named 'text'"),
        (pyarrow.table([["a"], ["b"]], names=["text", "text"]), "two columns named 'text'"),
        (polars.LazyFrame({"text": ["a"]}), "Collect it first"),
        (pandas.Series(["a"]), "a Series is no table"),
        ([{"text": "a"}], "a list is no table"),
    ],
)
def test_a_table_that_cannot_fill_the_parameters_is_refused(frame, reason):
    with pytest.raises(TaskDefinitionError, match=reason):
        Table(frame).arguments(SIGNATURE)
