"""What the charts of both benchmark pages share: colours, text, and a grid of panels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

OURS, THEIRS, INK, FAINT = "#1f6feb", "#b6bec8", "#1f2328", "#656d76"
MARGIN = 20
_PANELS_ACROSS, _PANEL_WIDTH = 2, 420

Panel = Iterable[str]
"""SVG elements, placed from the panel's own corner."""


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def heading(title: str, note: str) -> Iterator[str]:
    yield text(0, 14, title, 'font-size="15" font-weight="bold"')
    yield text(0, 32, note, f'fill="{FAINT}"')


def grid(title: str, panels: Sequence[Panel], panel_height: int) -> str:
    """A whole SVG document."""
    width = MARGIN + _PANELS_ACROSS * _PANEL_WIDTH
    height = MARGIN + math.ceil(len(panels) / _PANELS_ACROSS) * panel_height
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" fill="white"/>',  # so that it reads on a dark page too
    ]
    for number, panel in enumerate(panels):
        row, column = divmod(number, _PANELS_ACROSS)
        corner = f"{MARGIN + column * _PANEL_WIDTH} {MARGIN + row * panel_height}"
        lines += [f'<g transform="translate({corner})">', *panel, "</g>"]
    return "\n".join([*lines, "</svg>\n"])
