"""`GrowingText`: a text that arrives in pieces."""

from __future__ import annotations


class GrowingText:
    """The pieces so far. They are joined only when read, and each of them once."""

    def __init__(self) -> None:
        self.length = 0
        self._pieces: list[str] = []
        self._joined = 0, ""
        """A count of pieces, and their text. They are one value, since any thread may read."""

    def append(self, piece: str) -> None:
        self._pieces.append(piece)
        self.length += len(piece)

    def first(self, length: int) -> str:
        """The text as it stood when it had this length."""
        count, text = self._joined
        if len(text) < length:
            more = self._pieces[count:]
            text += "".join(more)
            self._joined = count + len(more), text
        return text[:length]
