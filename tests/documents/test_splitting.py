import pickle

import pytest
import semantic_text_splitter
from hypothesis import given, settings
from hypothesis import strategies as st

from endturn.documents.splitting import split

PIECES = [
    "word",
    " ",
    "\n",
    "\r\n",
    "\n\n",
    ". ",
    "日本語。",
    "👨‍👩‍👧",
    "e\u0301",
    "\u00a0",
    "\udc80",
    "x" * 40,
]
documents = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30),
    st.sampled_from([1, 40]),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(documents, st.integers(1, 300))
def test_splitting_loses_nothing_but_white_space_between_parts(text, max_chars):
    end = 0
    for part in split(text, max_chars):
        assert text[part.start : part.end] == part
        assert 0 < len(part) <= max_chars
        assert part.start >= end
        assert not text[end : part.start].strip()
        end = part.end
    assert not text[end:].strip()


def test_paragraphs_stay_whole_however_long_the_document():
    paragraphs = [f"Clause {number} has two sentences. This is the other." for number in range(500)]
    assert split("\r\n\r\n".join(paragraphs), max_chars=80) == paragraphs


def test_a_long_paragraph_is_cut_between_sentences():
    assert split("It rained. We stayed in. Nobody came.", 25) == ["It rained. We stayed in.", "Nobody came."]


def test_parts_of_a_part_have_offsets_in_the_whole_document():
    text = "One two.\n\nThree four. Five six."
    parts = split(split(text, 21)[1], 11)
    assert [text[part.start : part.end] for part in parts] == ["Three four.", "Five six."]
    assert pickle.loads(pickle.dumps(parts))[1].start == text.index("Five")


@pytest.mark.parametrize("text", ["", " \n\n "])
def test_a_blank_text_has_no_parts(text):
    assert split(text) == []


def test_any_size_may_be_asked_for():
    assert split("short", max_chars=10**30) == ["short"]


def test_the_splitter_never_sees_enough_at_once_to_be_slow(monkeypatch):
    real, seen = semantic_text_splitter.TextSplitter, []

    class Watched:
        def __init__(self, size):
            self.splitter = real(size)

        def chunk_indices(self, text):
            seen.append(len(text))
            return self.splitter.chunk_indices(text)

    monkeypatch.setattr(semantic_text_splitter, "TextSplitter", Watched)
    assert len(split("x" * 400_000)) == 100
    assert max(seen) <= 32_000
    assert sum(seen) < 2 * 400_000


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="not bytes"):
        split(b"text")
    for size in (0, -1, 2.5, True, None):
        with pytest.raises(ValueError, match="max_chars"):
            split("text", size)
