"""The suites, built from whichever data sets are given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.quality.datasets import (
    Part,
    balanced,
    names_of,
    read_intents,
    read_samples,
    read_slots,
    rows_of,
)
from benchmarks.quality.suite import Field, Row, Suite

GROUPS = ("few-topics", "many-topics", "not-topics", "records", "extraction", "no-label", "examples")

BANKING = "Classify the bank customer's message by intent."
_CLINC = "Classify the user's request to an assistant by intent."
_DOMAINS = "Classify the user's request to an assistant by its domain."
_BOOKING = "Extract the details that this message to a restaurant gives."
_SLOTS = {
    "booking": {
        "date": Field("The day of the booking"),
        "time": Field("The time of the booking"),
        "people": Field("How many people are coming"),
    },
    "names": {
        "first_name": Field("The customer's first name"),
        "last_name": Field("The customer's last name"),
    },
}
_FEW_LABELS = 6
_EXAMPLES_A_LABEL, _SLOT_EXAMPLES = 10, 8


class Data(NamedTuple):
    """The paths of the data sets. The suites of a missing one are left out."""

    banking77: Path | None = None
    clinc150: Path | None = None
    restaurants8k: Path | None = None


def suites(data: Data, part: Part) -> list[Suite]:
    found = [
        suite for group in ("few-topics", "not-topics", "records") for suite in read_samples(group, part)
    ]
    if data.banking77:
        found += _banking(read_intents(data.banking77), part)
    if data.clinc150:
        found += _clinc(data.clinc150, part)
    if data.restaurants8k:
        found += _extraction(data.restaurants8k, part)
    return sorted(found, key=lambda suite: GROUPS.index(suite.group))


def _labelling(name: str, group: str, instructions: str, rows: Sequence[Row], size: int) -> Suite:
    labels = tuple(sorted({str(row.expected) for row in rows}))
    return Suite(name, group, instructions, Field(labels=labels), tuple(balanced(rows)[:size]))


def few_labels(
    name: str, instructions: str, rows: Sequence[Row], part: Part, size: int = 18
) -> Iterator[Suite]:
    """Three sets of labels that share no label with each other, or with the other part."""
    labels = names_of((str(row.expected) for row in rows), part)
    own_rows = rows_of(rows, part)
    for number, letter in enumerate("abc"):
        chosen = labels[number * _FEW_LABELS :][:_FEW_LABELS]
        fitting = [row for row in own_rows if row.expected in chosen]
        yield _labelling(f"{name}-{_FEW_LABELS}{letter}", "few-topics", instructions, fitting, size)


def _fitting_no_label(suite: Suite, rows: Sequence[Row]) -> Suite:
    """The suite's task, on rows of other labels."""
    assert isinstance(suite.result, Field)
    others = balanced(row for row in rows if row.expected not in suite.result.labels)
    unlabelled = tuple(Row(row.text, None) for row in others[: len(suite.rows)])
    return replace(suite, name=f"{suite.name}-no-label", group="no-label", rows=unlabelled)


def _example_pool(rows: Sequence[Row], suite: Suite) -> list[Row]:
    """Examples always come from the part to tune on, and are never among the suite's rows."""
    measured = {row.text for row in suite.rows}
    return [row for row in rows_of(rows, "tune") if row.text not in measured]


def _banking(rows: Sequence[Row], part: Part) -> list[Suite]:
    few = list(few_labels("banking", BANKING, rows, part))
    many = _labelling("banking-77", "many-topics", BANKING, rows_of(rows, part), 77)
    examples = balanced(_example_pool(rows, many))[: 77 * _EXAMPLES_A_LABEL]
    taught = replace(many, name="banking-77-examples", group="examples", examples=tuple(examples))
    return [*few, many, taught, _fitting_no_label(few[0], rows_of(rows, part))]


def _clinc(file: Path, part: Part) -> list[Suite]:
    rows = read_intents(file)
    few = list(few_labels("clinc", _CLINC, rows, part))
    by_domain = rows_of(read_intents(file, "domain"), part)
    return [
        *few,
        _labelling("clinc-10-domains", "many-topics", _DOMAINS, by_domain, 80),
        _labelling("clinc-150", "many-topics", _CLINC, rows_of(rows, part), 75),
        _fitting_no_label(few[0], rows_of(rows, part)),
    ]


def _extraction(file: Path, part: Part) -> Iterator[Suite]:
    rows = read_slots(file, list(_SLOTS["booking"]))
    strings = Suite("booking-strings", "extraction", _BOOKING, _SLOTS["booking"], _some(rows, part, 36, 24))
    quotes = replace(strings, name="booking-quotes", quotes=True)
    examples = tuple(_example_pool(rows, strings)[:_SLOT_EXAMPLES])
    for suite in (strings, quotes):
        yield suite
        yield replace(suite, name=f"{suite.name}-examples", examples=examples)
    if part == "held-out":  # slots that nothing was tuned on
        rows = read_slots(file, list(_SLOTS["names"]))
        yield replace(quotes, name="names-quotes", result=_SLOTS["names"], rows=_some(rows, part, 18, 12))


def _some(rows: Sequence[Row], part: Part, filled: int, empty: int) -> tuple[Row, ...]:
    """So many of the part's rows with a slot to fill, and so many with none, mixed."""
    own = rows_of(rows, part)
    with_slots = [row for row in own if isinstance(row.expected, dict) and any(row.expected.values())]
    without = [row for row in own if row not in with_slots]
    return tuple(rows_of(with_slots[:filled] + without[:empty], part))
