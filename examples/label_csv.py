"""Add a label to each row of a CSV file. Stop it at any time: the next run asks only for what is missing.

python examples/label_csv.py examples/tickets.csv text billing delivery "technical problem" > labelled.csv
"""

import argparse
import asyncio
import sys
from pathlib import Path

from csv_table import read_table, write_table

from endturn import MapError, classify_async, task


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
    parser.add_argument("--into", default="label", help="the name of the column to add")
    arguments = parser.parse_args()
    table = read_table(arguments.file, [arguments.column])
    if table.has(arguments.into):
        sys.exit(f"{arguments.file} already has a column {arguments.into!r}. Name a new one with --into.")
    try:
        found = label(table.texts(arguments.column), list(dict.fromkeys(arguments.labels)), arguments.cache)
    except MapError as error:
        sys.exit(f"{error}\nFinished rows are kept in {arguments.cache}. Run it again to go on.")
    write_table(table, arguments.into, found)


if __name__ == "__main__":
    main()
