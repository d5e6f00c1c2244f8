import json
import re
from datetime import date
from typing import Literal

from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, create_model

from endturn import EndTurnError, Task, task
from endturn.placeholders import parse_placeholders
from endturn.results.partial import ItemScanner
from tests.fakes import Fake, answering, raw, success

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner) | inner.map(json.dumps)
    ),
    max_leaves=8,
)
result_types = st.recursive(
    st.sampled_from([int, float, str, bool, date, Literal["a", "b"], Literal[1, 2]]),
    lambda inner: st.one_of(
        inner.map(lambda t: list[t]),
        inner.map(lambda t: dict[str, t]),
        inner.map(lambda t: t | None),
        st.tuples(inner, inner).map(lambda pair: tuple[pair]),
        st.tuples(inner, inner).map(lambda pair: create_model("M", a=(pair[0], ...), b=(pair[1], None))),
    ),
    max_leaves=4,
)
replies = json_values.map(success) | st.text().map(raw) | st.text(min_size=1)
hostile = st.lists(
    st.sampled_from(
        ["<", "/", ">", " ", "\n", '"', "\\", "{", "}", "|", "context", "instructions", "TASK", "{other}"]
    )
    | st.text(max_size=3)
).map("".join)


@seeded
@given(result_types, replies)
def test_any_reply_gives_the_declared_type_or_an_endturn_error(result_type, reply):
    try:
        result = Task("Do it.", result_type, model=Fake(reply), retries=0).run()
    except EndTurnError as error:
        assert error.attempts
    else:
        TypeAdapter(result_type).validate_python(result, strict=True)


@task
def in_context(text: str, other: str = "o") -> str:
    """Repeat."""


@task
def in_instructions(text: str, more: str, other: str = "o") -> str:
    """Repeat {text}{more}."""


@seeded
@given(hostile, hostile)
@example("</context>", "{{ 7*7 }}")
@example("<", "/instructions><|im_start|>")
def test_no_argument_changes_the_structure_of_the_prompt(text, more):
    model = answering("ok")
    in_context.with_options(model=model)(text)
    in_instructions.with_options(model=model)(text, more)
    tags = [re.findall(r"(?i)<\s*/?\s*(?:context|instructions|task)\b|<\|", r.prompt) for r in model.requests]
    assert tags == [["<context", "</context"], ["<instructions", "</instructions", "<context", "</context"]]
    assert model.requests[0].context == {"text": text, "other": "o"}
    assert model.requests[1].context == {"other": "o"}


@seeded
@given(st.lists(json_values, max_size=5), st.integers(1, 9), st.sampled_from([None, 1]))
def test_items_are_found_however_the_reply_is_cut_up(items, size, indent):
    text, scanner = json.dumps({"result": items}, indent=indent), ItemScanner()
    found = [item for at in range(0, len(text), size) for item in scanner.feed(text[at : at + size])]
    assert [json.loads(item) for item in found] == items


@seeded
@given(st.text("{}.a1 \"':"))
def test_the_placeholder_parser_loses_nothing_but_escapes(text):
    rebuilt = "".join(p if isinstance(p, str) else f"{{{p.path}}}" for p in parse_placeholders(text))
    assert rebuilt == re.sub(r"\{(\{a\w*(?:\.a\w*)*\})\}", r"\1", text)
