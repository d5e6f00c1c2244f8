"""Add a label to each row of a CSV file. Stop it at any time: the next run asks only for what is missing.

python examples/label_csv.py examples/tickets.csv text billing delivery "technical problem" > labelled.csv
"""

import argparse
import asyncio
import codecs
import csv
import io
import sys
import unicodedata
from pathlib import Path

from endturn import MapError, classify_async, task


def read_table(path: Path, column: str) -> tuple[list[str], list[list[str]], int]:
    """The header, the rows that are not empty, and the position of `column`."""
    text = path.read_bytes().decode("utf-8-sig")
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True
        )
        rows = (row for row in reader if any(cell.strip() for cell in row))
        header = next(rows, [])
        names = [name.strip().casefold() for name in header]
        if column.casefold() in names:
            break
    else:
        raise ValueError(f"its first row has no column named {column!r}")
    if names.count(column.casefold()) > 1:
        raise ValueError(f"two columns are named {column!r}")
    table = []
    for row in rows:
        if any(row[len(header) :]):
            raise ValueError(
                f"line {reader.line_num} has more cells than the header. Quote any {separator!r}"
            )
        table.append((row + [""] * len(header))[: len(header)])
    return header, table, names.index(column.casefold())


def label(texts: list[str], labels: list[str], cache: str) -> list[str]:
    # The labels are known only now, so the body makes the call that has them as its type.
    @task
    async def label_row(text: str) -> str:
        return await classify_async(text, labels, cache=cache) if text else ""

    return asyncio.run(label_row.map(texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, help="a CSV file in UTF-8, with a header")
    parser.add_argument("column", help="the name of the column to read")
    parser.add_argument("labels", nargs="+")
    parser.add_argument("--cache", default="labels.db", help="where finished rows are kept")
    arguments = parser.parse_args()
    try:
        header, rows, position = read_table(arguments.file, arguments.column)
    except UnicodeDecodeError:
        sys.exit(f"{arguments.file} is not in UTF-8. Save it as CSV UTF-8.")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{arguments.file}: {error}.")

    texts = [unicodedata.normalize("NFC", " ".join(row[position].split())) for row in rows]
    try:
        found = label(texts, list(dict.fromkeys(arguments.labels)), arguments.cache)
    except MapError as error:
        sys.exit(f"{error}\nFinished rows are kept in {arguments.cache}. Run it again to go on.")
    writer = csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer), lineterminator="\n")
    writer.writerow([*header, "label"])
    writer.writerows([*row, chosen] for row, chosen in zip(rows, found, strict=True))


if __name__ == "__main__":
    main()
