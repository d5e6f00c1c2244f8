"""A report as HTML, for notebooks."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from endturn.learning.display import charts
from endturn.learning.display.tables import Table, summary, tables, warnings

if TYPE_CHECKING:
    from endturn.learning.report import Report


def as_html(report: Report[object]) -> str:
    pictures = []
    if report.confusion:
        pictures.append(charts.confusion_matrix(report.confusion))
    if report.thresholds:
        pictures.append(charts.accuracy_against_coverage(report.thresholds))
    parts = [
        f"<p><b>{escape(report.title)}</b></p>",
        f"<table>{''.join(_row('td', line, has_figures=False) for line in summary(report))}</table>",
        *(f"<p><b>Warning:</b> {escape(each)}</p>" for each in warnings(report)),
        f'<div style="display:flex;flex-wrap:wrap;gap:24px;align-items:flex-start">{"".join(pictures)}</div>',
        *map(_table, tables(report)),
    ]
    # Those classes keep MathJax from reading the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(table: Table) -> str:
    rows = [_row("th", table.header, table.has_figures)]
    rows += [_row("td", row, table.has_figures) for row in table.rows]
    return f"<table>{''.join(rows)}</table><p>{escape(table.footer)}</p>"


def _row(tag: str, cells: Sequence[str], has_figures: bool) -> str:
    written = []
    for column, cell in enumerate(cells):
        side = "right" if column and has_figures else "left"
        written.append(f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>')
    return f"<tr>{''.join(written)}</tr>"
