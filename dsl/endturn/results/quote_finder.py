"""Finding where a quoted text stands in a call's arguments."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from endturn.results.quote import Quote
from endturn.results.text_search import FoldedText, fold, is_whole_words
from endturn.text import one_line


class QuoteFinder:
    """Turns the texts of one reply into `Quote`s. A text that a field repeats takes its next occurrence."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._folded: dict[str, FoldedText] = {}
        self._remaining: dict[tuple[Hashable, str], Iterator[Quote]] = {}
        self._latest: dict[tuple[Hashable, str], Quote] = {}
        self._taken: set[tuple[Hashable, str, int, int]] = set()

    def find(self, text: str, field: Hashable) -> Quote:
        """The source's own spelling of `text`, with its place, or `ValueError`."""
        if isinstance(text, Quote) and (placed := self._at_its_offsets(text)):
            return placed
        key = field, text
        if key not in self._remaining:
            self._remaining[key] = self._occurrences(text)
        for quote in self._remaining[key]:
            self._latest[key] = quote
            place = field, quote.argument, quote.start, quote.end
            if place not in self._taken:
                self._taken.add(place)
                return quote
        # Several items may rest on one mention, such as two payments by a party that is named once.
        if key in self._latest:
            return self._latest[key]
        if not fold(text):
            raise ValueError("A quote cannot be empty. Copy it word for word from the text")
        raise ValueError(f"{one_line(text, 100)!r} is not in the text. Copy it word for word")

    def _at_its_offsets(self, quote: Quote) -> Quote | None:
        """A quote that an earlier call found, if one of these texts has it at the same offsets."""
        if not quote.argument and not quote.start:
            return None
        for argument in (quote.argument, *self._texts):
            source = self._texts.get(argument, "")
            start = quote.start - _offset(source)
            if quote and start >= 0 and source.startswith(quote, start):
                return Quote(quote, quote.start, argument)
        return None

    def _occurrences(self, text: str) -> Iterator[Quote]:
        """Those spelt exactly so, then the forgiven ones. Parts of words serve only if there is no other."""
        wanted = fold(text)
        if not wanted:
            return
        text = text.strip()
        exact_words = False
        forgiven: list[Quote] = []
        parts_of_words: list[Quote] = []
        for argument, source in self._texts.items():
            if argument not in self._folded:
                self._folded[argument] = FoldedText(source)
            for start, end in self._folded[argument].spans(wanted):
                quote = Quote(source[start:end], start + _offset(source), argument)
                if not is_whole_words(source, start, end):
                    if len(quote.split()) == len(text.split()):  # "then" is not in "the name"
                        parts_of_words.append(quote)
                elif quote == text:
                    exact_words = True
                    yield quote
                else:
                    forgiven.append(quote)
        yield from forgiven
        if not exact_words and not forgiven:
            yield from sorted(parts_of_words, key=lambda quote: quote != text)


def _offset(source: str) -> int:
    return source.start if isinstance(source, Quote) else 0
