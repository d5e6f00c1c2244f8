"""Searching by words. The databases' own full-text search is not used, so that both find the same."""

from __future__ import annotations

import heapq
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

# These scripts put no spaces between words. In Chinese, Japanese and Korean each character counts as one,
# and in Thai, Lao, Burmese and Khmer each pair of letters.
_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_WORD = re.compile(rf"[{_SYLLABLES}]|[{_LETTERS}](?=([{_LETTERS}]))|[^ {_SYLLABLES}{_LETTERS}]+")
# Accents, the optional vowels of Hebrew and Arabic, and the marks that style an emoji.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670\u20e3\ufe0f]"
)
_LONGEST_WORD_TO_STEM = 40
# The usual values of BM25's k1 and b.
SATURATION = 1.2
LENGTH_WEIGHT = 0.75


class Posting(NamedTuple):
    """That a term occurs in a memory."""

    term: int
    memory_id: int
    occurrences: int
    memory_length: int


def terms(key: str, text: str) -> Counter[int]:
    """The stems of a text's words, each hashed with the key.

    So the index holds no text, and a search reads nothing of other keys.
    """
    digests = (blake2b(f"{key}\0{_stem(word)}".encode(), digest_size=8).digest() for word in _words(text))
    return Counter(int.from_bytes(digest, signed=True) for digest in digests)


def postings(key: str, memory_id: int, text: str) -> list[Posting]:
    counts = terms(key, text)
    length = counts.total()
    return [Posting(term, memory_id, occurrences, length) for term, occurrences in counts.items()]


def rarity(holders: int, memory_count: int) -> float:
    """BM25's weight for a term that occurs in `holders` memories."""
    return math.log1p((max(memory_count - holders, 0) + 0.5) / (holders + 0.5))


def best_matches(found: Sequence[Posting], memory_count: int, limit: int) -> list[int]:
    """The ids of the memories that score highest by BM25, given the postings of a query's terms."""
    if not found:
        return []
    lengths = {posting.memory_id: posting.memory_length for posting in found}
    mean_length = sum(lengths.values()) / len(lengths)
    holders = Counter(posting.term for posting in found)
    weights = {term: rarity(count, memory_count) for term, count in holders.items()}
    shares: defaultdict[int, list[float]] = defaultdict(list)
    for term, memory_id, occurrences, length in found:
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean_length)
        shares[memory_id].append(weights[term] * occurrences / (occurrences + damping))
    # `fsum` does not depend on the order of the postings.
    return heapq.nsmallest(limit, shares, key=lambda memory_id: (-math.fsum(shares[memory_id]), memory_id))


def _words(text: str) -> list[str]:
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    spaced = (c if unicodedata.category(c)[0] in "LMN" else " " for c in unicodedata.normalize("NFC", plain))
    return [found[0] + (found[1] or "") for found in _WORD.finditer("".join(spaced))]


def _stem(word: str) -> str:
    return word if len(word) > _LONGEST_WORD_TO_STEM else _english_stem(word)


@lru_cache(maxsize=2**14)
def _english_stem(word: str) -> str:
    import snowballstemmer  # loads every language

    return str(snowballstemmer.stemmer("english").stemWord(word))  # a stemmer cannot be shared by threads
