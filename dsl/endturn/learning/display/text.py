"""A report as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from endturn.learning.display.tables import Table, summary, tables, warnings

if TYPE_CHECKING:
    from endturn.learning.report import Report

_WIDTH = 100


def as_text(report: Report[object]) -> str:
    blocks = [
        [report.title, *_aligned(summary(report), has_figures=False)],
        [textwrap.fill(f"Warning: {each}", _WIDTH, subsequent_indent="  ") for each in warnings(report)],
        *map(_lines, tables(report)),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _lines(table: Table) -> list[str]:
    header, *rows = _aligned([table.header, *table.rows], table.has_figures)
    rule = "-" * max(map(cell_len, [header, *rows]))
    return list(filter(None, [header, rule, *rows, table.footer]))


def _aligned(rows: Sequence[Sequence[str]], has_figures: bool) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column and has_figures else cell + padding

    return ["  ".join(padded(column, cell) for column, cell in enumerate(row)).rstrip() for row in rows]
