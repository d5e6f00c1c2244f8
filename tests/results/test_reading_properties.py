"""Generated types and values: valid replies come back whole, and damaged ones never pass for them."""

import dataclasses
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Literal, NamedTuple

from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import ConfigDict, TypeAdapter, create_model
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from endturn import EndTurnError, InvalidResult, Task
from endturn.results.compiler import compile_result
from tests.fakes import Fake, raw, success
from tests.results.strategies import json_values, seeded


class Level(Enum):
    LOW = 1
    HIGH = 2


class Case(NamedTuple):
    """A value, the JSON of one form in which a model might send it, and damaged forms of that."""

    value: object
    text: str
    damaged: list[str]


class Kind(NamedTuple):
    annotation: object
    cases: st.SearchStrategy


def quoted(value):
    return json.dumps(str(value))


def scalar(annotation, values, forms, damaged):
    cases = values.flatmap(lambda v: st.sampled_from(forms(v)).map(lambda text: Case(v, text, damaged(v))))
    return Kind(annotation, cases)


def unfolded(value):
    return value.replace(fold=0)


def iso(value):
    return [json.dumps(to_jsonable_python(value))]


decimals = st.builds(
    lambda digits, places: Decimal(f"{digits}e-{places}"), st.integers(-(10**25), 10**25), st.integers(0, 5)
)
SCALARS = [
    scalar(
        int,
        st.integers(-(10**25), 10**25),
        lambda n: [str(n), f"{n}.0", quoted(n)],
        lambda n: ["true", f"{n}.5", f"{n}.00000000000000000001", "1e400"],
    ),
    scalar(
        float,
        st.floats(allow_nan=False, allow_infinity=False),
        lambda x: [repr(x), f"{x:.20e}", quoted(x)],
        lambda x: ["false", '"NaN"', "-1e999", '"inf"'],
    ),
    scalar(Decimal, decimals, lambda d: [str(d), quoted(d)], lambda d: ["true", '"NaN"', "[0,[1],0]"]),
    scalar(
        str, st.text(max_size=5).filter(lambda s: s != "null"), lambda s: [json.dumps(s)], lambda s: ["[]"]
    ),
    scalar(bool, st.booleans(), lambda b: [json.dumps(b), quoted(b)], lambda b: ["2", '"maybe"']),
    scalar(date, st.dates(), iso, lambda d: ["0", '"86400"']),
    scalar(
        datetime,
        st.datetimes().map(unfolded),
        iso,
        lambda d: [quoted(d.year), quoted(f"{d:%Y%m%d}"), str(d.year)],
    ),
    scalar(time, st.times().map(unfolded), iso, lambda t: [str(t.hour * 100 + t.minute)]),
    scalar(timedelta, st.timedeltas(timedelta(0), timedelta(999)), iso, lambda d: [str(d.days), '"P2M"']),
    scalar(
        Literal["spam", "not_spam"],
        st.sampled_from(["spam", "not_spam"]),
        lambda s: [quoted(s), quoted(s.title()), quoted(s.replace("_", " "))],
        lambda s: [quoted(s[:-1]), "true"],
    ),
    scalar(Literal[1, 2], st.sampled_from([1, 2]), lambda n: [str(n), quoted(n)], lambda n: ["true", "0"]),
    scalar(
        Level, st.sampled_from(Level), lambda m: [quoted(m.name), quoted(m.name.lower())], lambda m: ["7"]
    ),
]


def joined(value, cases, write, more=()):
    """A container's case. Damage to any one part is damage to the whole."""
    texts = [case.text for case in cases]
    inner = [
        write([*texts[:at], bad, *texts[at + 1 :]]) for at, case in enumerate(cases) for bad in case.damaged
    ]
    return Case(value, write(texts), [*more, *inner])


def array(texts):
    return f"[{', '.join(texts)}]"


def entries(keys, texts):
    return "{" + ", ".join(f'"{key}": {text}' for key, text in zip(keys, texts, strict=True)) + "}"


def list_of(kind):
    def case(cases, as_string):
        made = joined([each.value for each in cases], cases, array)
        return made._replace(text=json.dumps(made.text)) if as_string else made

    return Kind(list[kind.annotation], st.builds(case, st.lists(kind.cases, max_size=3), st.booleans()))


def tuple_of(first, second):
    def case(*cases):
        texts = [each.text for each in cases]
        return joined(
            tuple(each.value for each in cases), cases, array, [array([*texts, "0"]), array(texts[:1])]
        )

    return Kind(tuple[first.annotation, second.annotation], st.builds(case, first.cases, second.cases))


def dict_of(kind):
    def case(*cases):
        merged = entries(["1", "01"], [each.text for each in cases])
        value = {1: cases[0].value, 2: cases[1].value}
        return joined(value, cases, lambda texts: entries("12", texts), [merged])

    return Kind(dict[int, kind.annotation], st.builds(case, kind.cases, kind.cases))


def optional(kind):
    return Kind(kind.annotation | None, kind.cases | st.just(Case(None, "null", [])))


def record_of(first, second, style):
    """Every field has a default, so that pydantic alone would take any object at all."""
    fields = {"first_part": first.annotation | None, "last_part": second.annotation | None}
    if style == "dataclass":
        cls = dataclasses.make_dataclass("Record", [(name, hint, None) for name, hint in fields.items()])
    elif style == "dict":
        cls = TypedDict("Record", fields, total=False)
    else:
        config = ConfigDict(alias_generator=to_camel if style == "camel" else None)
        cls = create_model(
            "Record", __config__=config, **{name: (hint, None) for name, hint in fields.items()}
        )
    make = getattr(cls, "model_construct", cls)

    def case(one, two, keys, form):
        texts = [one.text, two.text]
        whole = entries(keys, texts)
        damaged = [
            entries(["start", keys[1]], texts),
            entries(["start", "end"], texts),
            entries(["other"], [whole]),
            entries([*keys, keys[0]], [*texts, '{"twice": 1}']),
        ]
        value = make(first_part=one.value, last_part=two.value)
        return joined(value, [one, two], lambda texts: form % entries(keys, texts), damaged)

    keys = st.sampled_from([list(fields), ["firstPart", "lastPart"], ["First Part", "last-part"]])
    forms = st.sampled_from(["%s", '{"result": %s}', '{"Record": %s}', '{"properties": %s}'])
    return Kind(cls, st.builds(case, first.cases, second.cases, keys, forms))


kinds = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: st.one_of(
        st.builds(record_of, inner, inner, st.sampled_from(["model", "camel", "dataclass", "dict"])),
        st.builds(tuple_of, inner, inner),
        inner.map(list_of),
        inner.map(dict_of),
        inner.map(optional),
    ),
    max_leaves=4,
)


def ask(result_type, reply):
    return Task("Do it.", result_type, model=Fake(reply), retries=0).run()


@settings(seeded, max_examples=150)
@given(kinds, st.data())
def test_a_valid_value_comes_back_digit_for_digit(kind, data):
    case = data.draw(kind.cases)
    assert repr(ask(kind.annotation, raw(f'{{"result": {case.text}}}'))) == repr(case.value)
    compiled = compile_result(kind.annotation)
    assert repr(compiled.decode(compiled.to_raw(case.value), by_name=True)) == repr(case.value)


@settings(seeded, max_examples=150)
@given(kinds, st.data())
def test_a_damaged_reply_is_never_a_success(kind, data):
    case = data.draw(kind.cases)
    assume(case.damaged)
    whole = f'{{"result": {case.text}}}'
    cut_off = whole[: data.draw(st.integers(1, len(whole) - 1))]
    damaged = data.draw(st.lists(st.sampled_from(case.damaged), min_size=1, max_size=3))
    for text in (cut_off, *(f'{{"result": {each}}}' for each in damaged)):
        try:
            result = ask(kind.annotation, raw(text))
        except InvalidResult:
            continue
        raise AssertionError(f"{text} gave {result!r}")


@settings(seeded, max_examples=100)
@given(kinds, json_values.map(success) | st.text().map(raw) | st.text(min_size=1))
def test_any_reply_at_all_gives_the_declared_type_or_an_endturn_error(kind, reply):
    try:
        result = ask(kind.annotation, reply)
    except EndTurnError as error:
        assert error.attempts
    else:
        TypeAdapter(kind.annotation).validate_python(result, strict=True, by_name=True)
