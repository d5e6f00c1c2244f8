"""Learn from a labelled CSV file, print the report, and label a second file. It needs no language model.

python examples/learn_csv.py examples/learn_tickets.csv text team examples/tickets.csv > labelled.csv

The sample, learn_tickets.csv, is made up and model-labelled. This needs endturn's `learn` extra.
"""

import argparse
import sys
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any, Literal, cast

from csv_table import Table, read_table, write_table

from endturn import EndTurnError, Scored, ask, task


def folded(name: str) -> str:
    """The same for labels that differ only in letter case, letter width or a closing full stop."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def read_examples(table: Table, text: str, label: str) -> list[tuple[str, str]]:
    """The rows that have both a text and a label, with each label in its commonest spelling."""
    pairs = [pair for pair in zip(table.texts(text), table.texts(label), strict=True) if all(pair)]
    rarest_first = reversed(Counter(name for _, name in pairs).most_common())
    spellings = {folded(name): name for name, _ in rarest_first}
    examples = [(row, spellings[folded(name)]) for row, name in pairs]
    if left_out := len(table.rows) - len(examples):
        print(f"{left_out} rows have no text or no label, and are left out.", file=sys.stderr)
    return examples


def learn_and_label(examples: list[tuple[str, str]], texts: list[str]) -> dict[str, Scored[str]]:
    def label(text: str) -> Scored[Any]:
        """Label this text."""
        return ask()

    # These labels are known only at run time. Otherwise write `-> Scored[Literal["billing", ...]]` and @task.
    names = tuple(sorted({name for _, name in examples}))
    label.__annotations__["return"] = cast(Any, Scored)[cast(Any, Literal)[names]]

    learned = task(label).learn([(text, Scored.certain(name)) for text, name in examples])
    print(learned.report, file=sys.stderr)
    return dict(zip(texts, learned.map(texts), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labelled", type=Path, help="a CSV file in UTF-8, with a header")
    parser.add_argument("text", help="the name of the column to read, in both files")
    parser.add_argument("label", help="the name of the column of labels")
    parser.add_argument("unlabelled", type=Path, help="it is printed with a label and a confidence added")
    arguments = parser.parse_args()
    labelled = read_table(arguments.labelled, [arguments.text, arguments.label])
    table = read_table(arguments.unlabelled, [arguments.text])
    for column in (arguments.label, "confidence"):
        if table.has(column):
            sys.exit(f"{arguments.unlabelled} already has a column {column!r}. Rename or remove it.")
    examples = read_examples(labelled, arguments.text, arguments.label)
    if not examples:
        sys.exit(f"{arguments.labelled} has no labelled rows.")

    texts = table.texts(arguments.text)
    try:
        found = learn_and_label(examples, [text for text in texts if text])
    except EndTurnError as error:
        sys.exit(str(error))
    rows = [[*row, found[text].value if text else ""] for row, text in zip(table.rows, texts, strict=True)]
    confidences = [f"{found[text].confidence:.2f}" if text else "" for text in texts]
    write_table(Table([*table.header, arguments.label], rows), "confidence", confidences)


if __name__ == "__main__":
    main()
