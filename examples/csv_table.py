"""Reading and writing CSV files as spreadsheets save them, for the examples."""

import codecs
import csv
import io
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

SEPARATORS = ",;\t|"
MOST_ROWS_ABOVE_HEADER = 20
EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
FENCE = re.compile(r"^```[\w-]*[ \t]*$", re.MULTILINE)

csv.field_size_limit(2**31 - 1)


class Table(NamedTuple):
    """A header, and the rows below it that are not empty."""

    header: list[str]
    rows: list[list[str]]

    def has(self, column: str) -> bool:
        return _key(column) in map(_key, self.header)

    def texts(self, column: str) -> list[str]:
        """A column's cells in one spelling, so that a file which is saved again still hits the cache."""
        position = [_key(name) for name in self.header].index(_key(column))
        return [_tidy(row[position]) for row in self.rows]


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """The table whose header names these columns. If there is none, the program exits with the cause."""
    try:
        return _parse(path.read_text("utf-8-sig"), columns)
    except UnicodeDecodeError:
        sys.exit(f"{path} is not text in UTF-8. Save it as CSV UTF-8.")
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}.")


def write_table(table: Table, name: str, values: Sequence[object]) -> None:
    """Print the table with one more column."""
    writer = csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer), lineterminator="\n")
    writer.writerow([*table.header, name])
    writer.writerows([*row, value] for row, value in zip(table.rows, values, strict=True))


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _key(name: str) -> str:
    return _tidy(name).casefold()


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the number of its first line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a quotation mark out of place ({error})") from None


def _find_header(text: str, columns: Sequence[str]) -> tuple[str, int]:
    """The separator, and the line of the first row that names all the columns."""
    hint = EXCEL_HINT.match(text)
    wanted = set(map(_key, columns))
    ranks: dict[tuple[str, int], tuple[bool, int, int]] = {}
    seen: set[str] = set()
    for separator in hint[1] if hint else SEPARATORS:
        for line, row in islice(_rows(text, separator, strict=False), MOST_ROWS_ABOVE_HEADER + 1):
            names = {_key(cell) for cell in row} - {""}
            seen |= names
            if wanted <= names:
                # A row of one cell may be a title that happens to be a column's name.
                ranks[separator, line] = (len(names) == 1, line, -len(names))
    if not ranks:
        missing = [column for column in columns if _key(column) not in seen] or columns
        raise ValueError(f"it has no column named {' and '.join(map(repr, missing))}")
    return min(ranks, key=lambda place: ranks[place])


def _before_closing_fence(text: str) -> str:
    for fence in FENCE.finditer(text):
        if text.count('"', 0, fence.start()) % 2 == 0:  # or it is inside a quoted cell
            if text[fence.end() :].strip():
                print("What is below the closing ``` is left out.", file=sys.stderr)
            return text[: fence.start()]
    return text


def _parse(text: str, columns: Sequence[str]) -> Table:
    separator, first_line = _find_header(text, columns)
    *above, below = text.split("\n", first_line - 1)
    if any(map(FENCE.match, above)):  # as when it was copied from a chat
        below = _before_closing_fence(below)
    if any(line.strip(SEPARATORS + " ") and not EXCEL_HINT.match(line + "\n") for line in above):
        print(f"The header is on line {first_line}. What is above it is left out.", file=sys.stderr)
    rows = _rows("\n" * len(above) + below, separator, strict=True)
    _, header = next(rows)
    for column in columns:
        if [_key(name) for name in header].count(_key(column)) > 1:
            raise ValueError(f"two columns are named {column!r}")
    table = []
    for line, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise ValueError(f"line {line} has more cells than the header. Quote any {separator!r}")
        table.append((row + [""] * len(header))[: len(header)])
    while not any(row[-1].strip() for row in (header, *table)):  # each line ends with a separator
        for row in (header, *table):
            row.pop()
    return Table(header, table)
