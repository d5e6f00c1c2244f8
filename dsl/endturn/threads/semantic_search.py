"""Searching a memory by meaning."""

from __future__ import annotations

import heapq
import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from endturn.errors import SetupError
from endturn.store import memories
from endturn.store.database import Database
from endturn.sync import in_thread

if TYPE_CHECKING:
    from pydantic_ai import Embedder

_EMBEDDED_AT_ONCE = 96


async def search_by_meaning(
    database: Database, key: str, embedder: Embedder, query: str, limit: int
) -> dict[int, str]:
    """The facts nearest to `query`, by cosine similarity."""
    embedded_query = await embedder.embed_query(query)
    target = embedded_query.embeddings[0]
    made_by = f"{embedded_query.provider_name}:{embedded_query.model_name}:{len(target)}"
    stored = await database.read(partial(memories.embedded, key=key, embedder=made_by))
    facts = [fact for fact in stored if fact.text.strip()]  # hosted embedders refuse an empty text
    texts = {fact.id: fact.text for fact in facts}
    vectors = {fact.id: fact.vector for fact in facts if fact.vector is not None}

    # Embedded here, not when added, so that a new or changed embedder finds older facts too.
    missing = [fact.id for fact in facts if fact.vector is None]
    for start in range(0, len(missing), _EMBEDDED_AT_ONCE):
        ids = missing[start : start + _EMBEDDED_AT_ONCE]
        made = await embedder.embed_documents([texts[memory_id] for memory_id in ids])
        new = dict(zip(ids, made.embeddings, strict=True))
        vectors |= new
        with suppress(SetupError):  # a store that cannot be written is still searched
            await database.write(partial(memories.set_embeddings, embedder=made_by, vectors=new))

    def nearest() -> list[int]:
        return heapq.nlargest(limit, texts, key=lambda memory_id: _similarity(vectors[memory_id], target))

    return {memory_id: texts[memory_id] for memory_id in await in_thread(nearest)}


def _similarity(vector: Sequence[float], target: Sequence[float]) -> float:
    """The cosine, times the target's length, which is the same for every fact."""
    return float(sum(map(operator.mul, vector, target))) / (math.hypot(*vector) or 1)
