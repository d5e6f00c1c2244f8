"""Findings as Markdown tables."""

import math
from collections.abc import Iterable, Sequence

from benchmarks.environments import ENDTURN, FLOORS, LIBRARIES
from benchmarks.findings import Bound, Column, Comparison, Finding, Growth, Unit

NOT_RUN = "not run"


def number(value: float) -> str:
    """Three significant digits, or a whole number."""
    if value >= 99.95 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(value))}f}"


def _amount(value: float, unit: Unit) -> str:
    return NOT_RUN if math.isnan(value) else f"{number(value * unit.scale)} {unit.symbol}"


def _times(ratio: float) -> str:
    return "" if math.isnan(ratio) else f"{number(ratio)} ×"


def _verdict(bound: Bound | None, ratio: float) -> str:
    if bound is None:
        return ""
    outcome = NOT_RUN if math.isnan(ratio) else "met" if bound.holds(ratio) else "**missed**"
    return f"{bound.comparison} {bound.ratio:g}: {outcome}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join(lines) if len(lines) > 2 else ""


def _cells(row: Comparison) -> list[str]:
    against = f"{row.against}: {_amount(row.theirs, row.unit)}"
    return [row.measure, _amount(row.ours, row.unit), against, _times(row.ratio)]


def targets(findings: Sequence[Finding]) -> str:
    """For the command's output. A Must is a bound that we hold to, and an Aim one that we tune toward."""
    rows = (
        [*_cells(row), _verdict(row.must, row.ratio), _verdict(row.aim, row.ratio)]
        for row in findings
        if isinstance(row, Comparison)
    )
    return _table(["Measure", "endturn", "Against", "Ratio", "Must", "Aim"], rows)


def comparisons(findings: Sequence[Finding]) -> str:
    """For the page: those whose figure is in neither of the other tables."""
    shown = [row.values[ENDTURN] for row in findings if isinstance(row, Column)]
    shown += [row.ours[1] for row in findings if isinstance(row, Growth)]
    measured = {value for value in shown if not math.isnan(value)}
    rows = (_cells(row) for row in findings if isinstance(row, Comparison) and row.ours not in measured)
    return _table(["Measure", "endturn", "Against", "Ratio"], rows)


def tally(findings: Sequence[Finding]) -> str:
    sentences = []
    for kind in ("must", "aim"):
        bounds = [
            (getattr(f, kind), f.ratio) for f in findings if isinstance(f, Comparison) and getattr(f, kind)
        ]
        held = [bound.holds(ratio) for bound, ratio in bounds if not math.isnan(ratio)]
        skipped = f", {len(bounds) - len(held)} {NOT_RUN}" if len(held) < len(bounds) else ""
        sentences.append(f"{kind.title()}s: {held.count(True)} met, {held.count(False)} missed{skipped}.")
    return " ".join(sentences)


def peers(findings: Sequence[Finding]) -> str:
    columns = [finding for finding in findings if isinstance(finding, Column)]
    libraries = [each for each in LIBRARIES + FLOORS if any(each in column.values for column in columns)]
    rows = (
        [f"{column.title}, {column.unit.symbol}"]
        + [
            "" if value is None else "no result" if math.isnan(value) else number(value * column.unit.scale)
            for value in map(column.values.get, libraries)
        ]
        for column in columns
    )
    return _table(["", *(library.title for library in libraries)], rows)


def growth(findings: Sequence[Finding]) -> str:
    rows = (
        [
            row.measure,
            " and ".join(f"{size:,}" for size in row.sizes),
            *(_amount(value, row.unit) for value in row.ours),
            _times(row.ours[1] / row.ours[0]) if row.ours[0] else "",
            *("" if math.isnan(value) else _amount(value, row.unit) for value in row.pydantic_ai),
        ]
        for row in findings
        if isinstance(row, Growth)
    )
    head = ["Measure", "Sizes", "Small", "Large", "Growth", "pydantic-ai, small", "pydantic-ai, large"]
    return _table(head, rows)
