import copy
import pickle
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel, Field, ValidationError

from endturn import SetupError, Task, TaskDefinitionError
from endturn.results.compiler import compile_result
from endturn.results.context import CallContext
from endturn.results.scored import Scored

Team = Literal["billing", "delivery"]
TEAMS = {"billing": 0.75, "delivery": 0.25}


class Level(Enum):
    LOW = 1
    HIGH = 2


class Triage(BaseModel):
    team: Scored[Team]
    level: Scored[Level] | None = Field(None, alias="Level")


@dataclass
class Side:
    won: Scored[bool]


class Match(BaseModel):
    home: Side | None
    away: Side


class Chain(BaseModel):
    team: Scored[Team]
    next: "Chain | None"


def decode(result_type, raw, probabilities):
    return compile_result(result_type).decode(raw, context=CallContext({}, probabilities))


def test_a_label_comes_with_its_figures():
    scored = decode(Scored[Team], "delivery", {"result": TEAMS})
    assert scored.value == "delivery"
    assert scored.confidence == 0.25
    assert scored.probabilities == TEAMS


def test_a_model_is_asked_just_as_for_the_label():
    assert compile_result(Scored[Level]).schema(True) == compile_result(Level).schema(True)
    assert compile_result(Triage).schema()["properties"]["team"]["enum"] == ["billing", "delivery"]


@pytest.mark.parametrize("key", ["2", "HIGH"])
def test_fields_get_their_own_figures(key):
    triage = decode(
        Triage, {"team": "Billing", "level": 2}, {"result.team": TEAMS, "result.Level": {key: 0.9}}
    )
    assert triage.team == Scored("billing", 0.75, TEAMS)
    assert triage.level == Scored(Level.HIGH, 0.9, {Level.LOW: 0, Level.HIGH: 0.9})


@pytest.mark.parametrize("home", [{"won": True}, None])
def test_one_record_type_at_two_places_gets_the_figures_of_each(home):
    figures = {"result.home.won": {"true": 0.6}, "result.away.won": {"true": 0.8}}
    match = decode(Match, {"away": {"won": True}, "home": home}, figures)
    assert match.away.won.confidence == 0.8
    assert home is None or match.home.won.confidence == 0.6


def test_none_is_scored_only_where_it_is_a_label():
    assert decode(Scored[Team] | None, None, None) is None
    assert decode(Scored[Team | None], None, {"result": {"null": 0.5, "billing": 0.5}}).confidence == 0.5


def test_a_list_is_as_sure_as_its_least_sure_label():
    scored = decode(Scored[list[Team]], ["billing"], {"result": {"billing": 0.9, "delivery": 0.25}})
    assert scored.value == ["billing"]
    assert scored.confidence == 0.75


@pytest.mark.parametrize(
    "figures", [None, {}, {"delivery": 1}, {"billing": 7}, {"billing": float("nan")}, {"billing": -0.1}]
)
def test_no_confidence_is_made_up(figures):
    with pytest.raises(SetupError, match="votes"):
        decode(Scored[Team], "billing", {"result": figures})
    with pytest.raises(SetupError, match=r"result\.team .* votes"):
        decode(Triage, {"team": "billing"}, {"result.team": figures})


def test_a_models_own_say_so_is_refused():
    claimed = {"value": "billing", "confidence": 1, "probabilities": {"billing": 1}}
    for result_type, raw in (Scored[Team], claimed), (Triage, {"team": claimed}):
        with pytest.raises(ValueError, match=r"label|index"):
            decode(result_type, raw, {"result": TEAMS, "result.team": TEAMS})


@pytest.mark.parametrize(
    ("result_type", "says"),
    [
        (Scored[str], "scores no label"),
        (Scored, "scores no label"),
        (list[Scored[Team]], "inside a collection"),
        (list[Triage], "inside a collection"),
        (Scored[Team] | int, "inside a collection"),
        (Chain, "recursive"),
    ],
)
def test_a_type_that_can_have_no_figures_is_refused_at_once(result_type, says):
    with pytest.raises(TaskDefinitionError, match=says):
        Task("Do it.", result_type)


def test_it_may_carry_a_description():
    described = Annotated[Scored[Level], Field(description="How bad")]
    assert "How bad" in str(compile_result(described).schema())
    assert decode(described, "HIGH", {"result": {"HIGH": 0.5}}).value is Level.HIGH


def test_it_is_neither_true_nor_false():
    with pytest.raises(TypeError, match=r"\.value"):
        bool(Scored.certain(False))


def test_python_code_gives_a_bare_label_or_a_certain_one():
    assert compile_result(Scored[Team]).check("billing") == Scored.certain("billing")
    assert compile_result(Triage).coerce({"team": "billing"}) == Triage(team=Scored.certain("billing"))
    with pytest.raises(ValidationError, match=r"Scored\.certain"):
        Triage(team="billing")
    with pytest.raises(ValidationError, match="not one of"):
        Triage(team=Scored.certain("sales"))


def test_as_an_example_it_is_the_bare_label():
    assert compile_result(Scored[Level]).to_raw(Scored.certain(Level.LOW)) == "LOW"
    triage = Triage(team=Scored.certain("billing"), Level=Scored.certain(Level.LOW))
    assert compile_result(Triage).to_raw(triage) == {"team": "billing", "Level": 1}


def test_it_pickles_copies_and_is_read_back_from_json():
    triage = decode(Triage, {"team": "billing", "Level": 2}, {"result.team": TEAMS, "result.Level": {"2": 1}})
    assert pickle.loads(pickle.dumps(triage)) == triage
    assert copy.deepcopy(triage) == triage
    assert Triage.model_validate_json(triage.model_dump_json(by_alias=True)) == triage
    assert Triage.model_validate(triage.model_dump(by_alias=True)) == triage


def test_fastapi_sends_it_with_its_figures():
    app, scored = FastAPI(), Scored("billing", 0.75, TEAMS)

    @app.get("/alone")
    def alone() -> Scored[Team]:
        return scored

    @app.get("/field")
    def field() -> Triage:
        return Triage(team=scored)

    @app.get("/loose")
    def loose() -> dict[str, Any]:
        return {"team": scored}

    @app.get("/untyped")
    def untyped():
        return {"team": scored}

    client, expected = TestClient(app), {"value": "billing", "confidence": 0.75, "probabilities": TEAMS}
    assert client.get("/alone").json() == expected
    for path in ("/field", "/loose", "/untyped"):
        assert client.get(path).json()["team"] == expected
    assert "confidence" in client.get("/openapi.json").text


def test_the_label_fields_of_a_record_are_found_by_path():
    class Ticket(BaseModel):
        triage: Triage
        tags: list[Team] = []
        summary: str

    compiled = compile_result(Ticket)
    assert list(compiled.label_fields) == ["result.triage.team", "result.triage.Level", "result.tags"]
    assert compiled.scored_paths == ("result.triage.team", "result.triage.Level")
    assert not compiled.is_only_labels
    assert compile_result(Triage).is_only_labels
