import io
import json
import zipfile
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field, SecretStr

from endturn import Scored, SetupError, TaskDefinitionError, task
from tests.fakes import answering
from tests.learning.tickets import Team, arguments_in, embedder, knowing, route, tickets

LABELLED = tickets(300, vague=0.2)
NEW = tickets(60, seed=1, vague=0.3)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "route.endturn"
    route.learn(LABELLED[:30], embedder=embedder()).save(path)
    return path


def behaviour(function):
    rows = [text for text, _ in NEW + LABELLED[:30]]
    return [(each.result, each.source) for each in function.imap(rows)]


@pytest.mark.parametrize(
    "train",
    [
        lambda function: function.learn(LABELLED, embedder=embedder()),
        lambda function: function.learn(LABELLED, 0.05, embedder=embedder()),
        lambda function: function.learn(LABELLED[:20], 0.05, embedder=embedder()),
        lambda function: function.distill([text for text, _ in LABELLED], embedder=embedder()),
    ],
)
def test_a_loaded_function_behaves_as_the_saved_one(train, tmp_path):
    function = route.with_options(model=knowing(NEW + LABELLED))
    trained = train(function)
    trained.save(tmp_path / "route.endturn")
    assert [path.name for path in tmp_path.iterdir()] == ["route.endturn"]
    by = embedder()
    loaded = function.load(tmp_path / "route.endturn", embedder=by)
    assert not by.model.batches
    assert behaviour(loaded) == behaviour(trained)
    assert repr(loaded.preview("late parcel")) == repr(trained.preview("late parcel"))
    assert loaded.report.thresholds == trained.report.thresholds
    assert loaded.report.coverage == trained.report.coverage


def test_rows_that_were_records_are_shown_to_the_model_after_loading(tmp_path):
    class Mail(BaseModel):
        body: str
        token: SecretStr = SecretStr("hunter2")
        note: str = Field("hunter3", exclude=True)

    model = answering("billing")

    @task(model=model)
    def sort(mail: Mail) -> Team: ...

    examples = [(Mail(body=text), team) for text, team in LABELLED[:20]]
    sort.learn(examples, 0.05, embedder=embedder()).save(tmp_path / "f")
    sort.load(tmp_path / "f", embedder=embedder())(Mail(body=LABELLED[0][0]))
    *_, nearest, call = model.requests[0].prompts
    assert arguments_in(nearest) == arguments_in(call)
    assert b"hunter" not in zipfile.ZipFile(tmp_path / "f").read("endturn.json")
    assert "mistake" in str(sort.load(tmp_path / "f", embedder=embedder()).report)


def test_format_1_keeps_loading():
    @task(model=answering("account"))
    def route(ticket: str) -> Scored[Team]:
        """Say which team should take this ticket."""

    loaded = route.load(Path(__file__).parent / "format_1.endturn", embedder=embedder())
    answer = loaded("courier late parcel tracking")
    assert answer.value == "delivery"
    assert answer.probabilities["billing"] == pytest.approx(0.007967, rel=0.01)
    assert loaded.report.rows == 20
    assert "courier" in repr(loaded.preview("courier").history)


def function_with(result, instructions="Say which team should take this ticket."):
    @task(instructions=instructions)
    def route(ticket: str) -> result: ...

    return route


@task
def renamed(text: str) -> Team:
    """Say which team should take this ticket."""


@pytest.mark.parametrize(
    ("function", "name", "says"),
    [
        (
            function_with(Literal["billing", "delivery", "sales"]),
            "words",
            "lacks .*'sales'.* has .*'account'",
        ),
        (function_with(list[Team]), "words", "another number of labels"),
        (function_with(str), "words", "only labels, not str"),
        (function_with(Team, "Say which team must not."), "words", "instructions said .*should.*must not"),
        (route.with_options(instructions="Be brief."), "words", "instructions said .*Be brief"),
        (renamed, "words", r"parameters were \(ticket\), not \(text\)"),
        (route, "other", "embedder was test:words, not test:other"),
    ],
)
def test_a_file_made_for_another_function_is_refused_naming_the_difference(saved, function, name, says):
    with pytest.raises(TaskDefinitionError, match=says):
        function.load(saved, embedder=embedder(name=name))


def test_the_order_of_labels_does_not_matter(saved):
    reordered = function_with(Literal["account", "delivery", "billing"])
    assert reordered.load(saved, embedder=embedder())("invoice refund") == "billing"


def test_an_embedder_of_another_size_is_named(saved):
    with pytest.raises(SetupError, match="gives 64 dimensions, but gave 191"):
        route.load(saved, embedder=embedder(dimensions=64))("x")


def replacing(name, content):
    def change(data):
        changed = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(changed, "w") as new:
            for entry in old.namelist():
                new.writestr(entry, content if entry == name else old.read(entry))
        return changed.getvalue()

    return change


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged.*CRC"),
        (replacing("endturn.json", json.dumps({"format_version": 2})), "format version 2, which is newer"),
        (replacing("endturn.json", json.dumps({"format_version": 1})), "damaged.*method"),
        (replacing("weights.npy", npy(np.zeros((2, 2)))), "damaged.*weights have the shape"),
        (replacing("mean.npy", npy(np.array(1.0))), "damaged"),
        (replacing("weights.npy", npy(np.array([print]))), "damaged.*pickle"),
    ],
)
def test_a_damaged_or_newer_file_is_named_as_such(saved, change, says, tmp_path):
    (path := tmp_path / "bad.endturn").write_bytes(change(saved.read_bytes()))
    with pytest.raises(SetupError, match=says):
        route.load(path, embedder=embedder())


def test_a_missing_file_folder_or_classifier_is_named(saved, tmp_path):
    with pytest.raises(SetupError, match=r"Cannot read .*none: No such file"):
        route.load(tmp_path / "none", embedder=embedder())
    with pytest.raises(SetupError, match="Cannot write"):
        route.load(saved, embedder=embedder()).save(tmp_path / "no" / "folder")
    with pytest.raises(TaskDefinitionError, match="no classifier"):
        route.save(tmp_path / "file")
