import copy
import pickle
import random
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

from endturn.documents.splitting import split
from endturn.results import text_search
from endturn.results.compiler import compile_result
from endturn.results.context import CallContext
from endturn.results.quote import Quote
from endturn.values.texts import texts_in
from tests.results.strategies import seeded


class Payment(BaseModel, frozen=True):
    payer: Quote
    payee: Quote | None = None


@dataclass
class Mention:
    text: Quote


class Row(TypedDict):
    text: Quote


class Pair(NamedTuple):
    text: Quote


def context_of(arguments):
    return CallContext(arguments, find_texts=lambda: texts_in(arguments))


def decode(result_type, raw, **arguments):
    return compile_result(result_type).decode(raw, context=context_of(arguments))


@pytest.mark.parametrize(
    ("source", "sent", "expected", "start"),
    [
        ("Pay Acme now.", " Acme ", "Acme", 4),
        ("Pay ACME\r\n  Ltd now.", "Acme Ltd", "ACME\r\n  Ltd", 4),
        ("He said “it’s fine”.", '"it\'s fine"', "“it’s fine”", 8),
        ("👨‍👩‍👧 at the cafe\u0301 🎉", "café", "cafe\u0301", 13),
        ("at the café", "CAFE\u0301", "café", 7),
        ("Vie\u0302\u0323t", "Việt", "Vie\u0302\u0323t", 0),
        ("İİ the ﬁnal Straße", "final STRASSE", "ﬁnal Straße", 7),
        ("甲方は１００万円を\n支払う。", "100万円を支払う", "１００万円を\n支払う", 3),
        ("ฉันชอบแมวมาก", "แมว", "แมว", 6),
        ("I ❤️ it", "❤", "❤️", 2),
        ("co\u00adoperate 1\u00a0000", "cooperate 1 000", "co\u00adoperate 1\u00a0000", 0),
        ("ACME and Acme", "Acme", "Acme", 9),
        ("concatenate the Cat", "cat", "Cat", 16),
        ("150 or 50", "50", "50", 7),
        ("1,500 or 2.500 or 500.", "500", "500", 18),
        ("at 7pm", "7", "7", 3),
    ],
)
def test_the_sources_own_spelling_comes_back_with_its_place(source, sent, expected, start):
    quote = decode(Quote, sent, text=source)
    assert quote == expected
    assert quote.start == start
    assert source[quote.start : quote.end] == quote
    assert quote.argument == "text"


@pytest.mark.parametrize(
    ("source", "sent"),
    [
        ("Pay Acme.", "Pay Apex."),
        ("Pay Acme, now", "Acme now"),
        ("Pay Acme.", ""),
        ("Pay Acme.", " \n"),
        ("Pay 5.", 5),
        ("the cafe\u0301", "cafe"),
        ("the café", "cafe"),
        ("한국", "하"),
        (unicodedata.normalize("NFD", "한국"), "하"),
        ("the name", "then"),
    ],
)
def test_anything_else_is_refused(source, sent):
    with pytest.raises(ValueError, match=r"(?i)cop"):
        decode(Quote, sent, text=source)


LETTERS = ["a", "B", "ß", "é", "e\u0301", "İ", "ﬁ", "語", "😀", "👨‍👩‍👧", "’", ".", "1", "한"]
words = st.lists(st.sampled_from(LETTERS), min_size=1, max_size=4).map("".join)
gaps = st.sampled_from([" ", "\r\n", "\t ", "\u3000"])


@seeded
@given(st.lists(st.tuples(words, gaps), min_size=1, max_size=60), st.integers(5, 200), st.data())
def test_any_run_of_words_is_found_at_its_offsets_in_the_whole_document(pairs, max_chars, data):
    document = "".join(word + gap for word, gap in pairs)
    part = data.draw(st.sampled_from(split(document, max(max_chars, 25))))
    found = part.split()
    first = data.draw(st.integers(0, len(found) - 1))
    sent = " ".join(found[first : first + 3]).casefold().replace("’", "'")
    quote = decode(Quote, unicodedata.normalize(data.draw(st.sampled_from(["NFC", "NFKD"])), sent), text=part)
    assert document[quote.start : quote.end] == quote
    assert part.start <= quote.start < quote.end <= part.end
    assert text_search.fold(quote) == text_search.fold(sent)


@seeded
@given(st.text(max_size=200), st.text(max_size=2))
def test_any_text_is_refused_or_stands_at_its_offsets(source, sent):
    for text in (sent, source[3:9]):
        try:
            quote = decode(Quote, text, text=source)
        except ValueError:
            continue
        assert quote
        assert source[quote.start : quote.end] == quote


def test_repeats_take_successive_occurrences_and_then_the_last():
    assert [q.start for q in decode(list[Quote], ["ab", "AB", "ab", "ab"], text="ab ab ab")] == [0, 3, 6, 6]


def test_each_field_counts_its_own_occurrences():
    first, second = decode(list[Payment], [{"payer": "Al", "payee": "Al"}, {"payer": "Al"}], text="Al, Al")
    assert first.payer.start == first.payee.start == 0
    assert second.payer.start == 4


@pytest.mark.parametrize("tagged", [False, True])
def test_members_of_a_union_share_the_occurrences(tagged):
    class Name(BaseModel):
        text: Quote

    class Buyer(BaseModel):
        role: Literal["buyer"]
        name: Name

    class Seller(BaseModel):
        role: Literal["seller"]
        name: Name

    party = Annotated[Buyer | Seller, Field(discriminator="role")] if tagged else Buyer | Seller
    raw = [{"role": role, "name": {"text": "Al"}} for role in ("seller", "buyer", "seller")]
    assert [each.name.text.start for each in decode(list[party], raw, text="Al Al Al Al Al Al")] == [0, 3, 6]


def test_an_iterators_items_go_on_where_the_streamed_ones_ended():
    compiled, context = compile_result(Iterator[Quote]), context_of({"text": "a a"})
    first = compiled.item.decode("a", context=context)
    assert [each.start for each in compiled.decode_rest(["a", "a"], [first], context)] == [0, 2]


def test_it_may_stand_anywhere_in_a_result():
    raw = [{"text": "b"}, {"text": "b"}, ["b"], {"b": 1}, "b", "b"]
    short = Annotated[Quote, Field(max_length=1)]
    result = decode(tuple[Mention, Row, Pair, dict[Quote, int], int | Quote, short], raw, text="a b")
    quotes = [result[0].text, result[1]["text"], result[2].text, *result[3], *result[4:]]
    assert [each.start for each in quotes] == [2] * 6


def test_it_is_verified_in_a_model_with_its_own_init():
    class Custom(BaseModel):
        text: Quote

        def __init__(self, **data):
            super().__init__(**data)

    assert decode(Custom, {"text": "b"}, text="a b").text.start == 2
    with pytest.raises(ValueError, match="not in the text"):
        decode(Custom, {"text": "c"}, text="a b")


def test_the_argument_is_named_by_its_path():
    arguments = {"count": 2, "title": "one", "pages": ["two", "three"], "note": Mention("four")}
    found = decode(list[Quote], ["one", "three", "four"], **arguments)
    assert [each.argument for each in found] == ["title", "pages[1]", "note.text"]


def test_it_pickles_and_copies_with_its_offsets():
    quote = decode(Quote, "b", text="a b")
    pickled = [pickle.loads(pickle.dumps(quote, protocol)) for protocol in range(6)]
    for each in (copy.copy(quote), copy.deepcopy(quote), *pickled):
        assert type(each) is Quote
        assert vars(each) == {"start": 2, "argument": "text"}


def test_outside_a_call_it_is_read_and_written_as_text():
    quote = decode(Quote, "b", text="a b")
    assert Payment(payer=quote).payer.start == 2
    assert Payment(payer=quote).model_dump_json() == '{"payer":"b","payee":null}'
    assert TypeAdapter(Quote).validate_json('"b"') == "b"


def test_a_value_from_python_gets_offsets_and_is_not_itself_changed():
    given = (Payment(payer="b"), Mention("b"), "b")
    compiled = compile_result(tuple[Payment, Mention, Quote])
    payment, mention, quote = compiled.check(given, context_of({"text": "a b"}))
    assert payment.payer.start == mention.text.start == quote.start == 2
    assert given[0].payer.start == 0
    with pytest.raises(ValueError, match="not in the text"):
        compiled.check(given, context_of({"text": "a c"}))


def test_quotes_that_were_found_keep_their_places_when_checked_again():
    compiled = compile_result(list[Quote])
    found = decode(list[Quote], ["a", "a"], text="a a")
    assert [each.start for each in compiled.recheck(found[::-1], context_of({"text": "a a"}))] == [2, 0]


def test_validators_find_the_arguments_in_their_context():
    scaled = Annotated[int, AfterValidator(lambda number, info: number * info.context["factor"])]
    assert decode(list[scaled], [2], factor=10) == [20]


def test_many_quotes_do_not_each_read_the_whole_text():
    class Counted(str):
        scans = 0

        def find(self, *arguments):
            Counted.scans += 1
            return super().find(*arguments)

    shuffled = random.Random(0)
    sentences = [f"Clause {number} binds party {number * 7919 % 1000}." for number in range(5000)]
    source = " ".join(sentences)
    text = text_search.FoldedText(source)
    text._folded = Counted(text._folded)
    for sentence in shuffled.sample(sentences, 1000):
        [(start, end)] = text.spans(text_search.fold(sentence.upper()))
        assert source[start:end] == sentence
    assert Counted.scans < 250
