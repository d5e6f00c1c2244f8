"""Text embeddings, by a small sentence encoder that runs in this process or by any pydantic-ai embedder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pydantic_ai import Embedder


def resolve_embedder(embedder: Literal["local"] | Embedder) -> Embedder:
    """The embedder that an `embedder=` argument names. Nothing is downloaded until it is used."""
    from pydantic_ai import Embedder

    from endturn.embeddings.model import LocalEmbeddingModel

    if isinstance(embedder, Embedder):
        return embedder
    if embedder == "local":
        return Embedder(LocalEmbeddingModel())
    error = ValueError if isinstance(embedder, str) else TypeError
    raise error(
        f"`embedder` cannot be {embedder!r}: give 'local', or a pydantic-ai embedder "
        "such as Embedder('openai:text-embedding-3-small')."
    )
