"""`Memory`: facts that a model can keep and find again."""

from __future__ import annotations

import heapq
import math
import operator
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from endturn.errors import TaskDefinitionError
from endturn.locations import Location, store_location
from endturn.sync import in_thread, run_sync

if TYPE_CHECKING:
    from pydantic_ai import Embedder, Tool
    from sqlalchemy import Connection

T = TypeVar("T")

_EMBEDDED_AT_ONCE = 96


class Memory:
    """A named set of facts, with tools to add, search and delete them.

    `store` is a file path or a PostgreSQL URL; without one the facts last as long as this object.
    Search is by words, or by meaning with a pydantic-ai `embedder`.
    """

    def __init__(
        self,
        key: str,
        *,
        store: Location | None = None,
        instructions: str | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        from endturn.store.database import Database, open_database

        if not (isinstance(key, str) and key and "\0" not in key):
            raise TaskDefinitionError(f"A memory's key is a string that is not empty, not {key!r}.")
        self.key, self.instructions, self.embedder = key, instructions, embedder
        self._database = Database(None) if store is None else open_database(store_location(store))

    def __repr__(self) -> str:
        return f"Memory({self.key!r})"

    def _run(self, work: Callable[[Connection], T]) -> Awaitable[T]:
        from endturn.store.database import to_completion

        return to_completion(self._database.submit(work))

    async def add_async(self, content: str) -> int:
        from endturn.store import memories

        return await self._run(partial(memories.add, key=self.key, content=content))

    async def delete_async(self, memory_id: int) -> bool:
        from endturn.store import memories

        return await self._run(partial(memories.delete, key=self.key, memory_id=memory_id))

    async def search_async(self, query: str, n: int = 10) -> dict[int, str]:
        from endturn.store import memories

        if self.embedder is not None and query.strip():
            return await self._search_by_meaning(self.embedder, query, n)
        return await self._run(partial(memories.search, key=self.key, query=query, limit=max(n, 0)))

    async def _search_by_meaning(self, embedder: Embedder, query: str, n: int) -> dict[int, str]:
        from endturn.store import memories

        asked = await embedder.embed_query(query)
        target = asked.embeddings[0]
        made_by = f"{asked.provider_name}:{asked.model_name}:{len(target)}"
        rows = await self._run(partial(memories.embedded, key=self.key, embedder=made_by))
        texts = {memory_id: content for memory_id, content, _ in rows}
        vectors: dict[int, Sequence[float]] = {memory_id: v for memory_id, _, v in rows if v is not None}
        # Embedded here, not when added, so that a new or changed embedder finds older facts too.
        missing = [memory_id for memory_id in texts if memory_id not in vectors]
        for start in range(0, len(missing), _EMBEDDED_AT_ONCE):
            ids = missing[start : start + _EMBEDDED_AT_ONCE]
            made = await embedder.embed_documents([texts[memory_id] for memory_id in ids])
            new = dict(zip(ids, made.embeddings, strict=True))
            await self._run(partial(memories.set_embeddings, embedder=made_by, vectors=new))
            vectors |= new

        def closeness(memory_id: int) -> float:
            vector = vectors[memory_id]
            return float(sum(map(operator.mul, vector, target))) / (math.hypot(*vector) or 1)

        nearest = await in_thread(lambda: heapq.nlargest(n, texts, key=closeness))
        return {memory_id: texts[memory_id] for memory_id in nearest}

    def add(self, content: str) -> int:
        """Keep a fact, and return its id."""
        return run_sync(self.add_async(content))

    def delete(self, memory_id: int) -> bool:
        """Forget a fact, and return whether it was there."""
        return run_sync(self.delete_async(memory_id))

    def search(self, query: str, n: int = 10) -> dict[int, str]:
        """Up to `n` facts by their ids, best match first. The query is plain text, with no operators."""
        return run_sync(self.search_async(query, n))

    def get_prompt(self) -> str:
        told = f"The memory {self.key!r} outlasts this conversation. Search it for what you do not know."
        return f"{told} {self.instructions}" if self.instructions else told

    def get_tools(self) -> list[Tool[Any]]:
        return list(self._tools)

    @cached_property
    def _tools(self) -> list[Tool[Any]]:
        from hashlib import sha256

        from pydantic_ai import Tool

        suffix = re.sub(r"[^A-Za-z0-9_-]", "_", self.key)[:40]
        if suffix != self.key:
            suffix += f"_{sha256(self.key.encode()).hexdigest()[:6]}"
        offered: list[tuple[str, Callable[..., Any], str]] = [
            ("add_memory", self.add_async, "Keep a fact in"),
            ("search_memory", self.search_async, "Find facts, with their ids, in"),
            ("delete_memory", self.delete_async, "Forget a fact in"),
        ]
        return [
            Tool(function, name=f"{name}_{suffix}", description=f"{does} the memory {self.key!r}.")
            for name, function, does in offered
        ]
