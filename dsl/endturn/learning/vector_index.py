"""`VectorIndex`: nearness by meaning."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from endturn.learning.batching import Batcher
from endturn.learning.embedding import TextEmbedder, Vectors
from endturn.sync import in_thread


class VectorIndex:
    """Ranks texts by the cosine of their embeddings. Unless given those, it makes them on first use."""

    def __init__(self, texts: Sequence[str], embedder: TextEmbedder, vectors: Vectors | None = None) -> None:
        self._texts = texts
        self._embedder = embedder
        self._vectors = vectors
        self._similarities = Batcher(self._compare)

    @property
    def name(self) -> str:
        return self._embedder.name

    async def nearest(self, text: str, count: int) -> Sequence[int]:
        similarities = await self._similarities(text)
        best = np.argpartition(-similarities, count - 1)[:count]
        return sorted(best.tolist(), key=lambda position: (-similarities[position], position))

    async def _compare(self, texts: Sequence[str]) -> Sequence[Vectors]:
        if self._vectors is None:
            self._vectors = await self._embedder.embed_with_progress(self._texts)
        queries = await self._embedder.embed(texts)
        # One product for each text: in a matrix product, rounding would depend on the rest of the batch.
        compare = partial(np.matmul, self._vectors)
        return await in_thread(lambda: [compare(query) for query in queries])
