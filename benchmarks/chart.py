"""The peers' figures as an SVG of bar charts."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.environments import ENDTURN, LIBRARIES
from benchmarks.findings import ROWS_A_SECOND, Column, Finding
from benchmarks.tables import number

_ACROSS, _WIDTH, _LINE, _MARGIN = 2, 420, 21, 20
_NAMES_WIDTH, _BAR_WIDTH, _HEAD = 85, 250, 44
_HEIGHT = _HEAD + _LINE * len(LIBRARIES) + _MARGIN
_OURS, _THEIRS, _INK, _FAINT = "#1f6feb", "#b6bec8", "#1f2328", "#656d76"


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _panel(column: Column) -> Iterator[str]:
    more_is_better = column.unit is ROWS_A_SECOND
    values = {library: column.values[library] * column.unit.scale for library in LIBRARIES}
    measured = sorted((each for each in values if not math.isnan(values[each])), key=values.__getitem__)
    order = measured[:: -1 if more_is_better else 1] + [each for each in values if each not in measured]
    yield _text(0, 14, column.title, 'font-size="15" font-weight="bold"')
    yield _text(
        0, 32, f"{column.unit.symbol}; {'more' if more_is_better else 'less'} is better", f'fill="{_FAINT}"'
    )
    for line, library in enumerate(order):
        top, weight = _HEAD + line * _LINE, 'font-weight="bold"' * (library is ENDTURN)
        length = _BAR_WIDTH * values[library] / values[measured[-1]] if library in measured else 0
        colour = _OURS if library is ENDTURN else _THEIRS
        label = number(values[library]) if library in measured else "no result"
        yield _text(_NAMES_WIDTH - 8, top + 12, library.title, f'text-anchor="end" {weight}')
        yield f'<rect x="{_NAMES_WIDTH}" y="{top}" width="{length:.1f}" height="15" fill="{colour}"/>'
        yield _text(_NAMES_WIDTH + length + 6, top + 12, label, weight)


def chart(findings: Sequence[Finding]) -> str:
    columns = [finding for finding in findings if isinstance(finding, Column) and finding.charted]
    width, height = _MARGIN + _ACROSS * _WIDTH, _MARGIN + math.ceil(len(columns) / _ACROSS) * _HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{_INK}">',
        "<title>endturn beside other libraries</title>",
        '<rect width="100%" height="100%" fill="white"/>',  # so that it reads on a dark page too
    ]
    for n, column in enumerate(columns):
        x, y = _MARGIN + n % _ACROSS * _WIDTH, _MARGIN + n // _ACROSS * _HEIGHT
        lines += [f'<g transform="translate({x} {y})">', *_panel(column), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
