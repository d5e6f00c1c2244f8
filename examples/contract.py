"""Find the parties, dates and amounts of a long contract, and print each in its sentence.

python examples/contract.py [FILE]
"""

import re
import sys
from pathlib import Path

from pydantic import BaseModel, Field
from rich.console import Console
from rich.text import Text

from endturn import Quote, split, task

SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n\s*\n")

# A quote is always in the text, but a small model fills a list with other words where a clause has none.
SHAPES = {
    "parties": re.compile(r"^[A-Z]\S* (?:& )?[A-Z]"),
    "dates": re.compile(r"\b\d{4}\b|\d/\d"),
    "amounts": re.compile(r"[$€£¥]|\d[.,]\d|\b[A-Z]{3}\b"),
}


class Terms(BaseModel):
    parties: list[Quote] = Field(description="names of companies")
    dates: list[Quote] = Field(description="calendar dates")
    amounts: list[Quote] = Field(description="sums of money")


@task
def find_terms(clause: str) -> Terms:
    """Extract the company names, dates and sums of money in this part of a contract."""
    ...


def in_its_sentence(quote: Quote, part: Quote, document: str) -> Text:
    ends = list(SENTENCE_END.finditer(document, part.start, part.end))
    start = max((end.end() for end in ends if end.end() <= quote.start), default=part.start)
    stop = min((end.start() for end in ends if end.start() >= quote.end), default=part.end)
    before, after = document[start : quote.start], document[quote.end : stop]
    return Text.assemble(printable(before), (f"[{printable(quote)}]", "bold yellow"), printable(after))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def main(path: Path) -> None:
    document = path.read_text(encoding="utf-8")
    parts = split(document, max_chars=400)  # a small model finds more in short parts
    found = find_terms.map(parts)

    console = Console()
    for kind, shape in SHAPES.items():
        console.rule(kind.title())
        for part, terms in zip(parts, found, strict=True):
            for quote in filter(shape.search, getattr(terms, kind)):
                console.print(Text(f"{quote.start:>6} ", "dim") + in_its_sentence(quote, part, document))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_suffix(".txt"))
