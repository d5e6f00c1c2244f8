"""The peers' figures as an SVG of bar charts."""

import math
from collections.abc import Iterator, Sequence

from benchmarks.environments import ENDTURN, LIBRARIES
from benchmarks.findings import ROWS_A_SECOND, Column, Finding
from benchmarks.svg import MARGIN, OURS, THEIRS, grid, heading, text
from benchmarks.tables import number

_LINE, _NAMES_WIDTH, _BAR_WIDTH, _HEAD = 21, 85, 250, 44
_HEIGHT = _HEAD + _LINE * len(LIBRARIES) + MARGIN


def _panel(column: Column) -> Iterator[str]:
    more_is_better = column.unit is ROWS_A_SECOND
    values = {library: column.values[library] * column.unit.scale for library in LIBRARIES}
    measured = sorted((each for each in values if not math.isnan(values[each])), key=values.__getitem__)
    order = measured[:: -1 if more_is_better else 1] + [each for each in values if each not in measured]
    yield from heading(
        column.title, f"{column.unit.symbol}; {'more' if more_is_better else 'less'} is better"
    )
    for line, library in enumerate(order):
        top, weight = _HEAD + line * _LINE, 'font-weight="bold"' * (library is ENDTURN)
        length = _BAR_WIDTH * values[library] / values[measured[-1]] if library in measured else 0
        colour = OURS if library is ENDTURN else THEIRS
        label = number(values[library]) if library in measured else "no result"
        yield text(_NAMES_WIDTH - 8, top + 12, library.title, f'text-anchor="end" {weight}')
        yield f'<rect x="{_NAMES_WIDTH}" y="{top}" width="{length:.1f}" height="15" fill="{colour}"/>'
        yield text(_NAMES_WIDTH + length + 6, top + 12, label, weight)


def chart(findings: Sequence[Finding]) -> str:
    columns = [finding for finding in findings if isinstance(finding, Column) and finding.charted]
    return grid("endturn beside other libraries", [_panel(column) for column in columns], _HEIGHT)
