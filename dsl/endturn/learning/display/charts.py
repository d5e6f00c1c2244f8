"""A report's pictures, as SVG. Text and lines take the notebook's own colour, so any theme suits them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, TypeAlias

from rich.cells import cell_len

from endturn.learning.display.tables import name_of

if TYPE_CHECKING:
    from endturn.learning.report import Threshold

Confusion: TypeAlias = Mapping[object, Mapping[object, int]]

_BLUE = "#3b82f6"
_ORANGE = "#f97316"
_CHARACTER_WIDTH = 6.6
_TITLE_HEIGHT = 30

_MOST_LABELS = 20
_LONGEST_NAME = 28

_PLOT_LEFT = 58
_PLOT_WIDTH = 300
_PLOT_HEIGHT = 200
_MOST_POINTS = 300


def confusion_matrix(confusion: Confusion) -> str:
    """A row for each expected label, shaded by the share of its rows that got each answer."""
    labels = _labels_in_use(confusion)
    title = "Confusion matrix"
    if len(labels) > _MOST_LABELS:
        title += f": the {_MOST_LABELS} most confused of {len(labels)} labels"
        labels = _most_confused(confusion)
    names = [name_of(label, _LONGEST_NAME) for label in labels]
    name_width = _CHARACTER_WIDTH * max(map(cell_len, names), default=0)
    cell = 40 if len(labels) <= 6 else 26
    side = cell * len(labels)
    left = name_width + 28
    bottom = _TITLE_HEIGHT + side

    shapes = []
    for index, (expected, name) in enumerate(zip(labels, names, strict=True)):
        middle = (index + 0.5) * cell
        shapes.append(_text(left - 6, _TITLE_HEIGHT + middle + 4, name, "end"))
        shapes.append(_text(left + middle + 4, bottom + 10, name, "end", angle=-45))
        total = sum(confusion[expected].values())
        for column, got in enumerate(labels):
            corner = left + column * cell, _TITLE_HEIGHT + index * cell
            shapes.append(_cell(*corner, cell, confusion[expected].get(got, 0), total, column == index))
    height = bottom + name_width / math.sqrt(2) + 38
    shapes.append(_text(11, _TITLE_HEIGHT + side / 2, "expected", angle=-90, style="italic"))
    shapes.append(_text(left + side / 2, height - 6, "got", style="italic"))
    return _picture(title, left + side + 4, height, shapes)


def _labels_in_use(confusion: Confusion) -> list[object]:
    given = {got for row in confusion.values() for got in row}
    return [label for label, row in confusion.items() if row or label in given]


def _most_confused(confusion: Confusion) -> list[object]:
    """The labels of the commonest mix-ups, with those of one mix-up side by side."""
    mix_ups = Counter(
        {
            (label, got): count
            for label, row in confusion.items()
            for got, count in row.items()
            if got != label
        }
    )
    ranked = [label for pair, _ in mix_ups.most_common() for label in pair]
    return list(dict.fromkeys([*ranked, *_labels_in_use(confusion)]))[:_MOST_LABELS]


def _cell(x: float, y: float, size: int, count: int, total: int, is_right: bool) -> str:
    box = f'<rect x="{x:.1f}" y="{y:.1f}" width="{size - 1}" height="{size - 1}"'
    if not count:
        return f'{box} fill-opacity="0.05"/>'
    colour = _BLUE if is_right else _ORANGE
    figure = str(count) if count < 1000 else f"{count // 1000}k"
    shaded = f'{box} fill="{colour}" fill-opacity="{0.15 + 0.6 * count / total:.2f}"/>'
    return shaded + _text(x + size / 2, y + size / 2 + 4, figure)


def accuracy_against_coverage(thresholds: Sequence[Threshold]) -> str:
    """How the accuracy of the rows kept falls as less sure rows are kept too."""
    step = math.ceil(len(thresholds) / _MOST_POINTS)
    shown = thresholds[::-step][::-1]  # the last, which keeps the most rows, is always among them
    lowest = min(math.floor(min(each.accuracy for each in shown) * 5) / 5, 0.8)
    bottom = _TITLE_HEIGHT + _PLOT_HEIGHT

    def x(coverage: float) -> float:
        return _PLOT_LEFT + coverage * _PLOT_WIDTH

    def y(accuracy: float) -> float:
        return bottom - (accuracy - lowest) / (1 - lowest) * _PLOT_HEIGHT

    shapes = []
    for quarter in (0, 0.25, 0.5, 0.75, 1):
        accuracy = lowest + quarter * (1 - lowest)
        grid = f"M{x(0)} {y(accuracy):.1f}H{x(1)}M{x(quarter)} {_TITLE_HEIGHT}V{bottom}"
        shapes.append(f'<path d="{grid}" fill="none" stroke="currentColor" stroke-opacity="0.15"/>')
        shapes.append(_text(x(0) - 6, y(accuracy) + 4, f"{accuracy:.0%}", "end"))
        shapes.append(_text(x(quarter), bottom + 16, f"{quarter:.0%}"))
    points = " ".join(f"{x(each.coverage):.1f},{y(each.accuracy):.1f}" for each in shown)
    shapes += [
        f'<polyline points="{points}" fill="none" stroke="{_BLUE}" stroke-width="2"/>',
        f'<circle cx="{x(shown[-1].coverage):.1f}" cy="{y(shown[-1].accuracy):.1f}" r="3" fill="{_BLUE}"/>',
        _text(x(0.5), bottom + 36, "share of rows kept, the surest first", style="italic"),
        _text(11, bottom - _PLOT_HEIGHT / 2, "accuracy of those kept", angle=-90, style="italic"),
    ]
    return _picture("Accuracy against coverage", x(1) + 20, bottom + 44, shapes)


def _text(
    x: float, y: float, text: str, anchor: str = "middle", angle: int = 0, style: str = "normal"
) -> str:
    place = f"translate({x:.1f} {y:.1f}) rotate({angle})"
    return f'<text transform="{place}" text-anchor="{anchor}" font-style="{style}">{escape(text)}</text>'


def _picture(title: str, width: float, height: float, shapes: Iterable[str]) -> str:
    width = max(width, len(title) * 8)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{title}" width="{width:.0f}" '
        f'height="{height:.0f}" font-family="sans-serif" font-size="11" fill="currentColor">'
        f'<text y="14" font-size="13" font-weight="bold">{title}</text>{"".join(shapes)}</svg>'
    )
