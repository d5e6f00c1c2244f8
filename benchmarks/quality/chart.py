"""The chart of the accuracy page, as SVG."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from benchmarks.environments import ENDTURN, Library
from benchmarks.quality.scoring import Share

Panel = Sequence[str]
"""SVG elements, placed from the panel's own corner."""

_ACROSS, _WIDTH, _HEIGHT, _MARGIN = 2, 420, 220, 20
_LEFT, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT = 85, 48, 250, 125
_OURS, _THEIRS, _INK, _FAINT, _GRID = "#1f6feb", "#b6bec8", "#1f2328", "#656d76", "#e4e8ec"
_LINE_COLOURS = (_OURS, "#bf6a02", "#1a7f37")


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{listed}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _heading(title: str, note: str) -> Iterator[str]:
    yield _text(0, 14, title, 'font-size="15" font-weight="bold"')
    yield _text(0, 32, note, f'fill="{_FAINT}"')


def _x(share: float) -> float:
    return _LEFT + _PLOT_WIDTH * share


def bars(title: str, shares: Mapping[Library, Share]) -> Panel:
    """A bar for each library's share of right answers on the same rows, with its interval."""
    rows = next(iter(shares.values())).total
    elements = list(_heading(title, f"Right answers on the same {rows} rows, with 95% intervals"))
    for place, (library, share) in enumerate(sorted(shares.items(), key=lambda item: -item[1].value)):
        top = _TOP + place * 26
        length = _PLOT_WIDTH * share.value
        low, high = share.interval
        colour, weight = (_OURS, "bold") if library is ENDTURN else (_THEIRS, "normal")
        elements += [
            _text(_LEFT - 8, top + 13, library.title, f'text-anchor="end" font-weight="{weight}"'),
            f'<rect x="{_LEFT}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>',
            _line([(_x(low), top + 9), (_x(high), top + 9)], _INK),
            _text(_x(high) + 6, top + 13, f"{share.value:.0%}", f'font-weight="{weight}"'),
        ]
    return elements


def curves(title: str, by_name: Mapping[str, Sequence[tuple[float, float]]]) -> Panel:
    """A line for each series of (coverage, accuracy)."""
    is_high = all(accuracy >= 0.4 for points in by_name.values() for _, accuracy in points)
    levels = (0.4, 0.6, 0.8, 1) if is_high else (0, 0.5, 1)
    bottom = _TOP + _PLOT_HEIGHT

    def y(accuracy: float) -> float:
        return _TOP + _PLOT_HEIGHT * (1 - accuracy) / (1 - levels[0])

    elements = list(_heading(title, "Right answers, by the share of rows kept, the most confident first"))
    for level in levels:
        elements.append(_line([(_x(0), y(level)), (_x(1), y(level))], _GRID))
        elements.append(_text(_LEFT - 8, y(level) + 4, f"{level:.0%} right", 'text-anchor="end"'))
    for coverage in (0, 0.5, 1):
        elements.append(_text(_x(coverage), bottom + 18, f"{coverage:.0%} kept", 'text-anchor="middle"'))
    for place, (colour, (name, points)) in enumerate(zip(_LINE_COLOURS, by_name.items(), strict=False)):
        elements.append(_line([(_x(coverage), y(accuracy)) for coverage, accuracy in points], colour, 2))
        elements.append(
            _text(_LEFT + 8, bottom - 30 + 13 * place, name, f'fill="{colour}" font-weight="bold"')
        )
    return elements


def chart(panels: Sequence[Panel]) -> str:
    down = -(-len(panels) // _ACROSS)
    width, height = _MARGIN + _ACROSS * _WIDTH, _MARGIN + down * _HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{_INK}">',
        "<title>How often the answer is right</title>",
        '<rect width="100%" height="100%" fill="white"/>',  # so that it reads on a dark page too
    ]
    for number, panel in enumerate(panels):
        row, column = divmod(number, _ACROSS)
        corner = f"{_MARGIN + column * _WIDTH} {_MARGIN + row * _HEIGHT}"
        lines += [f'<g transform="translate({corner})">', *panel, "</g>"]
    return "\n".join([*lines, "</svg>\n"])
