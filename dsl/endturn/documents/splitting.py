"""Cutting a document into parts that remember their place in it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from endturn.results.quote import Quote

# The splitter takes quadratic time on text with few boundaries, so it is shown this many parts at a time.
_PARTS_IN_A_WINDOW = 8
_SMALLEST_WINDOW = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")


def split(text: str, max_chars: int = 4000) -> list[Quote]:
    """Cut a text at its natural boundaries into parts of at most `max_chars` characters.

    Paragraphs are kept whole where they fit, then lines, sentences and words. Only the white space between
    parts is left out. A `Quote` that a task finds in a part has its offsets in the whole text.
    """
    if not isinstance(text, str):
        raise TypeError(f"split() takes a str, not {type(text).__name__}. Read or decode the document first.")
    if type(max_chars) is not int or max_chars < 1:
        raise ValueError(f"max_chars must be a whole number from 1 up, not {max_chars!r}.")
    whole = text if isinstance(text, Quote) else Quote(text)
    return [
        Quote(text[start:end], whole.start + start, whole.argument) for start, end in _spans(text, max_chars)
    ]


def _spans(text: str, max_chars: int) -> Iterator[tuple[int, int]]:
    from semantic_text_splitter import TextSplitter

    splitter = TextSplitter(min(max_chars, len(text) + 1))
    size = max(_SMALLEST_WINDOW, _PARTS_IN_A_WINDOW * max_chars)
    start = 0
    while start < len(text):
        window = _SURROGATE.sub("\ufffd", text[start : start + size])  # the splitter takes only UTF-8
        spans = [(start + at, start + at + len(part)) for at, part in splitter.chunk_indices(window)]
        end = start + size
        # A part near the window's end may have been cut by it, and begins the next window.
        while end < len(text) and spans and spans[-1][0] + 2 * max_chars > start + size:
            end, _ = spans.pop()
        yield from spans
        start = end
