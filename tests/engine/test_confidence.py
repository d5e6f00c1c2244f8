"""`Scored` from a server's logprobs, and from a decision model."""

import json
import math
from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from pydantic_ai.models import decision

from endturn import InvalidResult, Labels, MapError, Scored, SetupError, Task, task
from endturn.engine.turn.label_logprobs import TokenText
from endturn.models.logprobs import Token
from endturn.testing.transcript import describe_reply, rebuild_reply

Team = Literal["card_lost", "card_late", "refund"]


@task
def route(ticket: str) -> Scored[Team]:
    """Route the ticket."""
    ...


class Triage(BaseModel):
    note: str = ""
    team: Scored[Team] = Field(alias="to.team")
    urgent: Scored[bool]


def token(written):
    """A text that was all but certain, or the probabilities of some texts, of which the first was written."""
    chances = written if isinstance(written, dict) else {written: 1 - 1e-12}
    listed = [{"token": text, "bytes": None, "logprob": math.log(each)} for text, each in chances.items()]
    return {**listed[0], "top_logprobs": listed}


def reply(*written):
    tokens = [token(each) for each in written]
    return with_logprobs("".join(each["token"] for each in tokens), tokens)


def with_logprobs(text, tokens):
    return {"action": "ok", "value": text, "choice": {"logprobs": {"content": tokens}}}


def last_request(server):
    return json.loads(server.records[-1]["body"])


def scored(server, result_type, *written, **options):
    server.reset(default=reply(*written))
    return Task("Choose.", result_type, **options).run()


def test_labels_that_start_alike_are_told_apart_by_later_tokens(server):
    first, second = {"card": 0.8, "ref": 0.2}, {"_late": 0.75, "_lost": 0.25}
    result = scored(server, Scored[Team], '{"result": "', first, second, '"}')
    assert result.value == "card_late"
    assert result.probabilities == pytest.approx({"card_lost": 0.2, "card_late": 0.6, "refund": 0.2})


def test_tokens_that_the_grammar_forbids_do_not_count(server):
    first = {"refund": 0.3, "money": 0.6, "card": 0.1}
    result = scored(server, Scored[Team], '{"result": "', first, '"}')
    assert result.probabilities == pytest.approx({"card_lost": 0.125, "card_late": 0.125, "refund": 0.75})


def test_a_label_that_the_server_did_not_list_gets_the_most_that_it_can_have(server):
    first = {"refund": 0.01, "money": 0.9}
    assert scored(server, Scored[Team], '{"result": "', first, '"}').confidence == pytest.approx(1 / 3)


def test_with_no_alternatives_the_confidence_is_the_tokens_own(server):
    tokens = [{**token(each), "top_logprobs": []} for each in ('{"result": "', {"refund": 0.6}, '"}')]
    server.reset(default=with_logprobs('{"result": "refund"}', tokens))
    assert route("Hello").confidence == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("label_type", "written", "expected"),
    [
        (bool, ['{"result":', {" true": 0.5, "true": 0.2, " false": 0.3}, "}"], {True: 0.7, False: 0.3}),
        (bool, ['{"result":"', {"no": 0.6, "yes": 0.3, "maybe": 0.1}, '"}'], {True: 1 / 3, False: 2 / 3}),
        (bool, ['{"result', {'":true': 0.9, '": false': 0.1}, "}"], {True: 0.9, False: 0.1}),
        (Literal[1, 10], ['{"result": ', "1", {"}": 0.6, "0": 0.4}], {1: 0.6, 10: 0.4}),
        (Literal["a", "ab"], ['{"result": "', "a", {'"}': 0.7, "b": 0.3}], {"a": 0.7, "ab": 0.3}),
        (Literal["a"] | None, ['{"result":', {" null": 0.8, ' "': 0.2}, "}"], {"a": 0.2, None: 0.8}),
        (
            Literal["é", "e"],
            ['{"result": "', {"\\u00e9": 0.5, "é": 0.3, "e": 0.2}, '"}'],
            {"é": 0.8, "e": 0.2},
        ),
        (
            Literal["ab", "cd"],
            ['{"result": "', {"AB": 0.5, "ab": 0.3, "cd": 0.2}, '"}'],
            {"ab": 0.8, "cd": 0.2},
        ),
        (Literal["a" * 90, "b"], ['{"result": ', {"1": 0.9, "0": 0.1}, "}"], {"a" * 90: 0.1, "b": 0.9}),
    ],
)
def test_each_way_to_spell_a_label_counts_for_it(server, label_type, written, expected):
    assert scored(server, Scored[label_type], *written).probabilities == pytest.approx(expected)


def test_each_field_is_read_at_its_own_place(server):
    result = scored(
        server,
        Triage,
        '{"result": {"note": "☕ \\"urgent\\": true, \\"result\\": 1", "urgent":',
        {" false": 0.6, " true": 0.4},
        ', "to.team": "',
        {"refund": 0.9, "card": 0.1},
        '"}}',
    )
    assert result.urgent.value is False
    assert result.urgent.confidence == pytest.approx(0.6)
    assert result.team.confidence == pytest.approx(0.9)


def test_an_answer_that_the_model_only_thought_of_is_not_read(server):
    thought = ['<think>{"result":', {" true": 0.99, " false": 0.01}, "}</think>"]
    tokens = map(token, [*thought, '{"result":', {" true": 0.6, " false": 0.4}, "}"])
    server.reset(default=with_logprobs('{"result": true}', list(tokens)))
    assert Task("Choose.", Scored[bool]).run().confidence == pytest.approx(0.6)


def test_a_bare_label_is_asked_for_again_as_json(server):
    server.reset(script=[reply({"refund": 0.5}), reply('{"result": "', {"refund": 0.9, "card": 0.1}, '"}')])
    assert route.with_options(output_mode="text")("Hello").confidence == pytest.approx(0.9)


def test_a_field_under_another_spelling_is_asked_for_again(server):
    rest = ['": true, "to.team": "', {"refund": 0.9, "card": 0.1}, '"}}']
    server.reset(script=[reply('{"result": {"Urgent', *rest), reply('{"result": {"urgent', *rest)])
    assert Task("Choose.", Triage).run().team.confidence == pytest.approx(0.9)
    assert server.stats.requests == 2


def test_votes_count_a_field_whose_key_holds_a_dot(server):
    server.reset(default={"action": "ok", "value": {"result": {"to.team": "refund", "urgent": True}}})
    assert Task("Choose.", Triage, votes=2, model_settings={"seed": 1}).run().team.confidence == 1


def test_a_reply_that_llama_cpp_really_sent(server):
    sent = json.loads(Path(__file__).with_name("llama_cpp_logprobs.json").read_text(encoding="utf-8"))
    server.reset(default=with_logprobs(sent["text"], sent["logprobs"]))
    result = Task("Choose.", Scored[Literal["card_arrival", "card_linking", "refund"]]).run()
    assert result.value == "card_linking"
    assert result.confidence == pytest.approx(0.94 * 0.73, abs=0.01)  # "card", and then "l" or "link"


def _joined(character):
    """llama.cpp's entry for a character of several tokens: all its bytes, and the last token's figures."""
    last = {"token": "", "bytes": [character.encode()[-1]], "logprob": -0.1}
    return {"token": character, "bytes": list(character.encode()), "logprob": -0.1, "top_logprobs": [last]}


def test_a_character_of_several_tokens_matters_only_where_it_chooses_the_label(server):
    tokens = [token('{"result": "'), _joined("語"), token({"a": 0.7, "b": 0.3}), token('"}')]
    server.reset(default=with_logprobs('{"result": "語a"}', tokens))
    assert Task("Choose.", Scored[Literal["語a", "語b"]]).run().confidence == pytest.approx(0.7)
    with pytest.raises(SetupError, match="votes"):
        Task("Choose.", Scored[Literal["語a", "本a"]]).run()


def _changed(**fields):
    return [{**token(each), **fields} for each in ('{"result": "', "refund", '"}')]


@pytest.mark.parametrize(
    "tokens",
    [
        pytest.param(None, id="none"),
        pytest.param([], id="empty"),
        pytest.param(_changed(logprob=0, top_logprobs=[]), id="placeholders"),
        pytest.param(_changed(logprob=-9999, top_logprobs=[]), id="unknown"),
        pytest.param(_changed(logprob=17.5), id="logits"),
        pytest.param(_changed(logprob=0.93), id="not logarithms"),
        pytest.param(_changed(logprob=math.nan), id="nan"),
        pytest.param(_changed(token="token_id:7"), id="ids"),
        pytest.param(_changed()[:2], id="cut short"),
        pytest.param(
            [token('{"result": "'), token({"refund": 0.9, "card": 0.9}), token('"}')], id="over one"
        ),
        pytest.param([token('{"result": "'), token({"card_lost": 0.9}), token('"}')], id="another answer"),
    ],
)
def test_odd_logprobs_give_no_confidence(server, tokens):
    server.reset(default=with_logprobs('{"result": "refund"}', tokens))
    with pytest.raises(SetupError, match="votes"):
        route("Hello")
    assert server.stats.requests == 1


def test_a_server_that_refuses_logprobs_stops_a_map(server):
    server.reset(default={"action": "400", "error": {"message": "logprobs is not supported"}})
    with pytest.raises((MapError, SetupError), match="votes"):
        route.with_options(concurrency=1).map(map(str, range(50)))
    assert server.stats.requests == 1


def test_several_labels_need_votes(server):
    with pytest.raises(SetupError, match="votes"):
        scored(server, Scored[list[Team]], '{"result": ["', {"refund": 0.9, "card": 0.1}, '"]}')


def test_logprobs_are_asked_for_only_by_a_scored(server):
    Task("Choose.", Team).run()
    assert "logprobs" not in last_request(server)
    scored(server, Scored[bool], '{"result": ', "true", "}", model_settings={"openai_top_logprobs": 3})
    assert last_request(server)["logprobs"] is True
    assert last_request(server)["top_logprobs"] == 3


def test_a_hosted_model_is_asked_for_json_with_reasoning_off(server):
    scored(server, Scored[bool], '{"result": ', "true", "}", model="openai-chat:gpt-5.5")
    body = last_request(server)
    assert body["response_format"]["type"] == "json_schema"
    assert body["reasoning_effort"] == "none"
    assert body["logprobs"] is True


def test_a_model_that_always_reasons_is_refused_before_any_request(server):
    with pytest.raises(SetupError, match="votes"):
        route.with_options(model="openai-chat:o3")("Hello")
    assert server.stats.requests == 0


def _recorded(server, text):
    server.reset(default=reply('{"result": {"note": "', *text, '", "to.team": "refund", "urgent": true}}'))
    job = Task("Choose.", Triage)
    job.run()
    response = [message for message in job.messages if message.kind == "response"][-1]
    return json.loads(json.dumps(describe_reply(response)))


def test_a_recording_keeps_logprobs(server):
    replayed = rebuild_reply(_recorded(server, ["a", "b"]), 0)
    assert [each["token"] for each in replayed.provider_details["logprobs"]][1:3] == ["a", "b"]


def test_a_recording_does_not_spell_a_secret_in_tokens(server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "first-second-third")
    assert "second" not in json.dumps(_recorded(server, ["first-", "second", "-third"]))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.text('abé"', min_size=1, max_size=4), st.floats(0.01, 1), min_size=2, max_size=6))
def test_a_model_that_writes_bytes_gives_the_chosen_label_its_true_probability(weights):
    spelt = {label: json.dumps(label, ensure_ascii=False).encode() for label in weights}
    chosen = next(iter(weights))

    def weight(start):
        return sum(weights[label] for label in weights if spelt[label].startswith(start))

    tokens = [Token(token='{"result":', logprob=0)]
    for size, byte in enumerate(spelt[chosen]):
        start = spelt[chosen][:size]
        chances = {
            each: weight(start + bytes([each])) / weight(start) for each in set(b"".join(spelt.values()))
        }
        listed = {b: {"token": "", "bytes": [b], "logprob": math.log(p)} for b, p in chances.items() if p}
        tokens.append(Token(**listed[byte], top_logprobs=list(listed.values())))
    text = TokenText(tokens)
    found = text.probabilities(next(text.results()), {label: [spelt[label]] for label in weights})
    assert found[chosen] == pytest.approx(weights[chosen] / weight(b""))
    assert sum(found.values()) == pytest.approx(1)


class Decider(decision.DecisionModel):
    """Says yes with one probability, and picks the last option of a choice."""

    model_name = system = "decider"

    def __init__(self, yes):
        super().__init__()
        self.yes = yes

    async def decide(self, request, model_settings):
        answers = {name: self._answer(question) for name, question in request.questions.items()}
        return decision.DecisionResponse(answers=answers, model_name=self.model_name)

    def _answer(self, question):
        if isinstance(question, decision.NoulQuestion):
            return decision.NoulAnswer(noul=self.yes)
        *others, last = question.criteria
        probabilities = dict.fromkeys(others, 0.3 / len(others)) | {last: 0.7}
        return decision.ChoiceAnswer(choice=last, confidence=0.4, probabilities=probabilities)


@pytest.mark.parametrize(
    ("yes", "threshold", "value"), [(0.8, 0.5, True), (0.1, 0.5, False), (0.8, 0.9, False)]
)
def test_a_decision_model_gives_the_probability_of_yes(yes, threshold, value):
    options = {"model": Decider(yes), "model_settings": {"decision_boolean_threshold": threshold}}
    result = Task("Is it?", Scored[bool], **options).run()
    assert result.value is value
    assert result.probabilities == pytest.approx({True: yes, False: 1 - yes}, abs=1e-5)


def test_a_decision_model_scores_the_fields_of_a_record():
    class Ticket(BaseModel):
        team: Scored[Team | None] = Field(description="Which team?")
        urgent: Scored[bool] = Field(description="Is it urgent?")

    result = Task("Triage.", Ticket, model=Decider(0.8)).run()
    assert result.team.value is None
    assert result.team.confidence == pytest.approx(0.7)
    assert result.urgent.confidence == pytest.approx(0.8)


def test_a_decision_model_picks_at_least_one_label():
    assert Task("Tag.", [["a", "b"]], model=Decider(0.8)).run() == ["a", "b"]
    with pytest.raises(InvalidResult):
        Task("Tag.", Labels(["a", "b"], many=True), model=Decider(0.1)).run()


Colour = Enum("Colour", {"RED": "r", "GREEN": "g"})


@pytest.mark.parametrize(
    ("label_type", "written"),
    [
        (bool, ['{"result":"', {"Yes": 0.4, "yes": 0.2, "No": 0.4}, '"}']),
        (Literal["spam", "ham"], ['{"result":"', {"SPAM": 0.6, "HAM": 0.4}, '"}']),
        (Literal["spam", "ham"], ['{"result":', {"0": 0.6, "1": 0.4}, "}"]),
        (Colour, ['{"result":"', {"r": 0.6, "g": 0.4}, '"}']),
    ],
)
def test_other_labels_count_in_the_spellings_that_the_chosen_one_may_have(server, label_type, written):
    assert scored(server, Scored[label_type], *written).confidence == pytest.approx(0.6)
