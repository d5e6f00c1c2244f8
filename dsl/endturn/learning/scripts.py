"""The script that a text is written in, since the local encoder has learned only English."""

from __future__ import annotations

import unicodedata
from collections import Counter

LATIN = "Latin"

_CHARACTERS_READ = 500
_MIXED_IN_ONE_TEXT = {"Hiragana": "CJK", "Katakana": "CJK", "Katakana-Hiragana": "CJK", "Cjk": "CJK"}


def script_of(text: str) -> str:
    """That of most of its letters, such as `Cyrillic`. With no letters it is Latin."""
    if text.isascii():
        return LATIN
    letters = filter(str.isalpha, unicodedata.normalize("NFKC", text[:_CHARACTERS_READ]))
    names = (unicodedata.name(letter, "unknown").split()[0].title() for letter in letters)
    counts = Counter(_MIXED_IN_ONE_TEXT.get(name, name) for name in names)
    return max(counts, key=counts.__getitem__, default=LATIN)
