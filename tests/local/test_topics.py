import logging

import pytest
from pydantic_ai.exceptions import ModelContextWindowExceededError

from endturn.embeddings.encoder import SentenceEncoder, sentence_encoder
from endturn.errors import SetupError
from endturn.local.files.source import Source
from endturn.local.inference import runtime
from endturn.local.prompting.similarity import asks_for_writing, similarities, topicality
from tests.local.asking import SMALLEST, ask, example, probabilities_of, result_of

DESKS = {"enum": ["payroll", "parking", "visas"]}
ROUTE = "Say which department should take the request."


@pytest.mark.parametrize(
    ("question", "labels", "are_topics"),
    [
        (ROUTE, DESKS["enum"], True),
        ("Classify the article.", ["music", "health", "education"], True),
        ("How does the diner feel?", ["pleased", "disappointed"], False),
        ("Judge the essay.", ["weak", "adequate", "strong"], False),
    ],
)
def test_topics_are_told_from_judgements(question, labels, are_topics):
    assert (topicality(sentence_encoder(), question, tuple(labels)) > 0.5) is are_topics


@pytest.mark.parametrize(
    ("text", "desk"),
    [
        ("My salary was not paid.", "payroll"),
        ("Where can I leave my car?", "parking"),
        ("Passport renewal", "visas"),
    ],
)
def test_a_topic_is_found_without_its_name_in_the_text(text, desk):
    assert result_of(ask(DESKS, text, ROUTE)) == desk


def test_writing_is_told_from_finding():
    assert asks_for_writing(sentence_encoder(), "Propose some slogans for the shop.")
    assert not asks_for_writing(
        sentence_encoder(), "Extract each item that the data mentions, in order. Invent none."
    )


def test_a_catch_all_label_is_nearest_only_to_a_text_about_no_other():
    def cosines(text):
        return similarities(sentence_encoder(), text, ("payroll", "parking", "other"), [])

    assert cosines("My salary was not paid.")[0] > cosines("My salary was not paid.")[2]
    assert cosines("Another one, or the other?")[2] == max(cosines("Another one, or the other?")[:2])


def test_a_row_does_not_depend_on_the_rows_before_it():
    before = probabilities_of(ask(DESKS, "A permit, please.", ROUTE))
    for _ in range(3):
        ask(DESKS, "My salary was not paid.", ROUTE)
    assert probabilities_of(ask(DESKS, "A permit, please.", ROUTE)) == pytest.approx(before, abs=0.05)


def test_of_many_topics_the_model_reads_only_a_shortlist():
    labels = [f"{thing} {n}" for thing in ("printer", "laptop", "badge") for n in range(40)] + [
        "lost luggage"
    ]
    response = ask({"enum": labels}, "My suitcase never arrived.", "Classify the request by topic.")
    assert result_of(response) == "lost luggage"
    assert response.usage.input_tokens < 400
    assert sum(probabilities_of(response).values()) == pytest.approx(1)


def test_examples_teach_what_the_names_do_not_say():
    teams = {"enum": ["team_ada", "team_bo"]}
    texts = ["My salary was not paid.", "Where can I leave my car?"]
    for labels in (teams["enum"], teams["enum"][::-1]):
        examples = [turn for pair in zip(texts, labels, strict=True) for turn in example(*pair)]
        assert result_of(ask(teams, "My wages are late.", ROUTE, first=examples)) == labels[0]


def test_only_a_model_in_a_folder_does_without_the_encoder(monkeypatch, tmp_path, caplog):
    def offline():
        raise SetupError("Go online once.")

    source = Source.parse(SMALLEST)
    monkeypatch.setattr(runtime, "sentence_encoder", offline)
    with pytest.raises(SetupError, match="Go online"):
        _ = runtime.Runtime(source).encoder

    converted = runtime.ensure_converted(source)
    monkeypatch.setattr(runtime, "ensure_converted", lambda _: converted)
    with caplog.at_level(logging.WARNING):
        assert runtime.Runtime(Source.parse(str(tmp_path))).encoder is None
    assert "less accurately" in caplog.text


def test_a_text_that_is_too_long_is_refused_before_the_encoder_reads_it(monkeypatch):
    monkeypatch.setattr(SentenceEncoder, "encode", lambda *_: pytest.fail("The encoder was used."))
    with pytest.raises(ModelContextWindowExceededError):
        ask(DESKS, "word " * 9000, ROUTE)


def test_tasks_whose_labels_are_too_long_to_list_each_have_their_own_bias():
    for desks in (["payroll", "parking"], DESKS["enum"]):
        labels = [{"const": desk, "description": f"{desk} " * 2100} for desk in desks]
        assert list(probabilities_of(ask({"anyOf": labels}, "My salary was not paid.", ROUTE))) == desks
