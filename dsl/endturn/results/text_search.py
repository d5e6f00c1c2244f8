"""Searching a text regardless of white space, letter case, quotation marks and Unicode form."""

from __future__ import annotations

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

_QUOTATION_MARKS = "'\"`´‘’‚‛“”„‟‹›«»′″ʼ＇＂「」『』〝〞〟"
_HYPHENS = "‐‑"
_NUMBER_GOES_ON = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")
_ZERO_WIDTH_JOINER = "\u200d"
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")

_BLOCK = 128
"""Characters of the source between two recorded offsets."""
_SCANS_BEFORE_INDEXING = 100
"""Building an index costs about as much as this many scans of the whole text."""
_GRAM = 5
_STRIDE = 4


class _Folds(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        folded = self[code] = _fold_character(chr(code))
        return folded


def _fold_character(character: str) -> str:
    if character in _QUOTATION_MARKS:
        return "'"
    if character in _HYPHENS:
        return "-"
    if unicodedata.category(character) == "Cf" or ord(character) in _VARIATION_SELECTORS:
        return ""  # invisible
    decomposed = unicodedata.normalize("NFKD", character)
    return "".join(unicodedata.normalize("NFKD", decomposed.casefold()).split())


_folds = _Folds()


def fold(text: str) -> str:
    """`text` without the differences that are forgiven."""
    return _with_marks_in_order(text.translate(_folds))


def _with_marks_in_order(decomposed: str) -> str:
    return unicodedata.normalize("NFD", decomposed)  # this keeps the length


def is_whole_words(text: str, start: int, end: int) -> bool:
    """Whether a span neither begins nor ends inside a word."""
    return not _is_inside_word(text, start) and not _is_inside_word(text, end)


def _is_inside_word(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    before, after = text[at - 1], text[at]
    if _ZERO_WIDTH_JOINER in (before, after) or _NUMBER_GOES_ON.match(text, at):
        return True
    return (_is_word_character(before) or _is_mark(before)) and _is_word_character(after)


@lru_cache(maxsize=4096)
def _is_word_character(character: str) -> bool:
    return character.isalnum() and not unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def _is_mark(character: str) -> bool:
    """Whether it belongs to the letter before it, as an accent or the end of a Hangul syllable does."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


class FoldedText:
    """A text that is searched in its folded form, and answers with offsets into the original."""

    def __init__(self, source: str) -> None:
        self._source = source
        blocks = [source[at : at + _BLOCK].translate(_folds) for at in range(0, len(source), _BLOCK)]
        self._block_starts = array("q", accumulate(map(len, blocks), initial=0))
        self._folded = _with_marks_in_order("".join(blocks))
        self._scanned = 0
        self._index: _GramIndex | None = None

    def spans(self, wanted: str) -> Iterator[tuple[int, int]]:
        """The start and end of each occurrence of a folded text that cuts no character in two."""
        source = self._source
        for at in self._positions(wanted):
            start, begins_at, _ = self._character_at(at)
            last, _, ends_at = self._character_at(at + len(wanted) - 1)
            end = last + 1
            while end < len(source) and ord(source[end]) in _VARIATION_SELECTORS:
                end += 1
            if begins_at != at or ends_at != at + len(wanted):
                continue
            if not self._splits_a_letter(start) and not self._splits_a_letter(end):
                yield start, end

    def _splits_a_letter(self, at: int) -> bool:
        source = self._source
        return 0 < at < len(source) and _is_mark(source[at]) and not source[at - 1].isspace()

    def _character_at(self, position: int) -> tuple[int, int, int]:
        """The offset of the character that a folded position came from, and the span that it folds to."""
        block = bisect_right(self._block_starts, position) - 1
        block_start = self._block_starts[block]
        starts = _folded_starts(self._source[block * _BLOCK : (block + 1) * _BLOCK])
        index = bisect_right(starts, position - block_start) - 1
        return block * _BLOCK + index, block_start + starts[index], block_start + starts[index + 1]

    def _positions(self, wanted: str) -> Iterator[int]:
        folded = self._folded
        if len(wanted) >= _GRAM + _STRIDE - 1 and self._scanned > _SCANS_BEFORE_INDEXING * len(folded):
            self._index = self._index or _GramIndex(folded)
            yield from self._index.positions(wanted)
            return
        start = 0
        while (at := folded.find(wanted, start)) >= 0:
            self._scanned += at - start
            yield at
            start = at + 1
        self._scanned += len(folded) - start


@lru_cache(maxsize=2)  # a short quote occurs many times in one block
def _folded_starts(block: str) -> list[int]:
    """Where each character begins in the folded text, and where the last ends."""
    lengths = map(len, map(_folds.__getitem__, map(ord, block)))
    return list(accumulate(lengths, initial=0))


class _GramIndex:
    """The places of every fourth run of five characters, so that a search need not read the whole text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._buckets = [array("I") for _ in range(len(text) // 64 + 1)]
        buckets, count = self._buckets, len(self._buckets)
        for at in range(0, len(text), _STRIDE):
            buckets[hash(text[at : at + _GRAM]) % count].append(at)

    def positions(self, wanted: str) -> list[int]:
        found: list[int] = []
        for phase in range(_STRIDE):
            offsets = range(phase, len(wanted) - _GRAM + 1, _STRIDE)
            rarest = min(offsets, key=lambda offset: len(self._places(wanted, offset)))
            places = self._places(wanted, rarest)
            starts = (place - rarest for place in places[bisect_left(places, rarest) :])
            found += [start for start in starts if self._text.startswith(wanted, start)]
        return sorted(found)

    def _places(self, text: str, at: int) -> array[int]:
        return self._buckets[hash(text[at : at + _GRAM]) % len(self._buckets)]
