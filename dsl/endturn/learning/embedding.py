"""Texts as unit vectors, from any pydantic-ai embedder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic_ai.embeddings import infer_embedding_model

from endturn.embeddings import resolve_embedder
from endturn.errors import SetupError
from endturn.progress import Progress

if TYPE_CHECKING:
    from pydantic_ai import Embedder

Vectors = NDArray[np.floating]

# The fewest that any provider takes in one request.
_PIECES_PER_REQUEST = 96
_BYTES_PER_REQUEST = 200_000
# Where an embedder does not tell its window. This is about 512 tokens, the smallest in common use.
_DEFAULT_PIECE_BYTES = 2000


class TextEmbedder:
    """An embedder that takes any number of texts, of any length."""

    def __init__(self, embedder: Literal["local"] | Embedder, dimensions: int | None = None) -> None:
        self.knows_only_english = embedder == "local"
        self._given = embedder
        self._embedder = resolve_embedder(embedder)
        self._dimensions = dimensions

    def __reduce__(self) -> tuple[object, ...]:
        return TextEmbedder, (self._given, self._dimensions)

    @cached_property
    def name(self) -> str:
        model = infer_embedding_model(self._embedder.model)
        return f"{model.system}:{model.model_name}"

    async def embed_with_progress(self, texts: Sequence[str]) -> Vectors:
        parts = []
        with Progress("Embedding", len(texts)) as progress:
            for start in range(0, len(texts), 4 * _PIECES_PER_REQUEST):
                parts.append(await self.embed(texts[start : start + 4 * _PIECES_PER_REQUEST]))
                progress.advance(len(parts[-1]))
        return np.vstack(parts)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row for each of one or more texts. A long text gets the mean of its pieces."""
        # No token is shorter than a byte.
        most_bytes = await self._embedder.max_input_tokens() or _DEFAULT_PIECE_BYTES
        pieces_by_text = [_pieces(text.strip() or "(empty)", most_bytes) for text in texts]
        pieces = [piece for each in pieces_by_text for piece in each]
        step = min(_PIECES_PER_REQUEST, max(1, _BYTES_PER_REQUEST // max(map(len, pieces))))
        vectors = np.vstack(
            [await self._request(pieces[at : at + step]) for at in range(0, len(pieces), step)]
        )
        weights = np.array([len(piece) for piece in pieces], np.float32)
        firsts = np.cumsum([0, *map(len, pieces_by_text[:-1])])
        return unit_rows(np.add.reduceat(unit_rows(vectors) * weights[:, None], firsts))

    async def _request(self, pieces: Sequence[str]) -> Vectors:
        result = await self._embedder.embed_documents(pieces)
        vectors = np.array(result.embeddings, np.float32)
        if len(vectors) != len(pieces) or not np.isfinite(vectors).all():
            raise SetupError(f"The embedder {self.name} did not give a finite vector for each text.")
        self._dimensions = self._dimensions or vectors.shape[1]
        if vectors.shape[1] != self._dimensions:
            raise SetupError(
                f"The embedder {self.name} gives {vectors.shape[1]} dimensions, "
                f"but gave {self._dimensions} for the examples. Set it up as it was then."
            )
        return vectors


def unit_rows(vectors: Vectors) -> Vectors:
    """The vectors scaled to length 1. Those of length 0 stay so."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Vectors = vectors / np.maximum(lengths, 1e-6)
    return scaled


def _pieces(text: str, most_bytes: int) -> list[str]:
    if len(text) < 2 or len(text.encode(errors="replace")) <= most_bytes:
        return [text]
    middle = len(text) // 2
    if (space := text.rfind(" ", middle // 2 + 1, middle)) > 0:  # so that no word is cut
        middle = space
    return _pieces(text[:middle], most_bytes) + _pieces(text[middle:], most_bytes)
