"""The chart of the accuracy page, as SVG."""

from collections.abc import Mapping, Sequence

from benchmarks.environments import ENDTURN, Library
from benchmarks.quality.scoring import Share
from benchmarks.svg import INK, OURS, THEIRS, Panel, grid, heading, text

_HEIGHT = 220
_LEFT, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT = 85, 48, 250, 125
_GRID = "#e4e8ec"
_LINE_COLOURS = (OURS, "#bf6a02", "#1a7f37")


def _line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{listed}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _x(share: float) -> float:
    return _LEFT + _PLOT_WIDTH * share


def bars(title: str, shares: Mapping[Library, Share]) -> Panel:
    """A bar for each library's share of right answers on the same rows, with its interval."""
    rows = next(iter(shares.values())).total
    elements = list(heading(title, f"Right answers on the same {rows} rows, with 95% intervals"))
    for place, (library, share) in enumerate(sorted(shares.items(), key=lambda item: -item[1].value)):
        top = _TOP + place * 26
        length = _PLOT_WIDTH * share.value
        low, high = share.interval
        colour, weight = (OURS, "bold") if library is ENDTURN else (THEIRS, "normal")
        elements += [
            text(_LEFT - 8, top + 13, library.title, f'text-anchor="end" font-weight="{weight}"'),
            f'<rect x="{_LEFT}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>',
            _line([(_x(low), top + 9), (_x(high), top + 9)], INK),
            text(_x(high) + 6, top + 13, f"{share.value:.0%}", f'font-weight="{weight}"'),
        ]
    return elements


def curves(title: str, by_name: Mapping[str, Sequence[tuple[float, float]]]) -> Panel:
    """A line for each series of (coverage, accuracy)."""
    is_high = all(accuracy >= 0.4 for points in by_name.values() for _, accuracy in points)
    levels = (0.4, 0.6, 0.8, 1) if is_high else (0, 0.5, 1)
    bottom = _TOP + _PLOT_HEIGHT

    def y(accuracy: float) -> float:
        return _TOP + _PLOT_HEIGHT * (1 - accuracy) / (1 - levels[0])

    elements = list(heading(title, "Right answers, by the share of rows kept, the most confident first"))
    for level in levels:
        elements.append(_line([(_x(0), y(level)), (_x(1), y(level))], _GRID))
        elements.append(text(_LEFT - 8, y(level) + 4, f"{level:.0%} right", 'text-anchor="end"'))
    for coverage in (0, 0.5, 1):
        elements.append(text(_x(coverage), bottom + 18, f"{coverage:.0%} kept", 'text-anchor="middle"'))
    for place, (colour, (name, points)) in enumerate(zip(_LINE_COLOURS, by_name.items(), strict=False)):
        elements.append(_line([(_x(coverage), y(accuracy)) for coverage, accuracy in points], colour, 2))
        elements.append(
            text(_LEFT + 8, bottom - 30 + 13 * place, name, f'fill="{colour}" font-weight="bold"')
        )
    return elements


def chart(panels: Sequence[Panel]) -> str:
    return grid("How often the answer is right", panels, _HEIGHT)
