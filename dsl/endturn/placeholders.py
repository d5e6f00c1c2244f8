"""Finding `{param}` and `{param.attr}` in a docstring. The mypy plugin uses this parser too."""

from __future__ import annotations

import re
from typing import NamedTuple

_PATH = r"[^\W\d]\w*+(?:\.[^\W\d]\w*+)*+"
# Only what would otherwise be a placeholder is an escape, so the `}}` that ends nested JSON stays.
_TOKEN = re.compile(rf"\{{\{{({_PATH})\}}\}}|\{{({_PATH})\}}")


class Placeholder(NamedTuple):
    """One `{parameter.attribute}` in a docstring."""

    parameter: str
    attributes: tuple[str, ...]

    @property
    def path(self) -> str:
        return ".".join((self.parameter, *self.attributes))


def parse_placeholders(text: str) -> list[str | Placeholder]:
    """Split text into literal pieces and placeholders. It accepts any text."""
    pieces: list[str | Placeholder] = []
    end = 0
    for match in _TOKEN.finditer(text):
        pieces.append(text[end : match.start()])
        if match[1]:
            pieces.append(f"{{{match[1]}}}")
        else:
            parameter, *attributes = match[2].split(".")
            pieces.append(Placeholder(parameter, tuple(attributes)))
        end = match.end()
    return [piece for piece in (*pieces, text[end:]) if piece]
