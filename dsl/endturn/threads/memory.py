"""`Memory`: facts that a model can keep and find again."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from endturn.embeddings import resolve_embedder
from endturn.errors import TaskDefinitionError
from endturn.locations import Location, store_location
from endturn.sync import run_sync
from endturn.text import kind_of
from endturn.threads.checks import require_name, require_text

if TYPE_CHECKING:
    from pydantic_ai import Embedder, Tool


class Memory:
    """A named set of facts, with tools to add, search and delete them.

    `store` is a file path or a PostgreSQL URL; without one the facts last as long as this object.
    Search is by words, or by meaning with an `embedder`: `"local"`, or a pydantic-ai `Embedder`.
    """

    def __init__(
        self,
        key: str,
        *,
        store: Location | None = None,
        instructions: str | None = None,
        embedder: Embedder | Literal["local"] | None = None,
    ) -> None:
        from endturn.store.database import Database, open_database

        self.key = require_name(key, "A memory's key")
        self.instructions = instructions
        self.embedder: Embedder | None = None
        if embedder is not None:
            try:
                self.embedder = resolve_embedder(embedder)
            except (TypeError, ValueError) as error:
                raise TaskDefinitionError(str(error)) from None
        if store is None:
            self._database = Database(store_location(":memory:"))  # of its own, so not shared by name
        else:
            self._database = open_database(store_location(store))

    def __repr__(self) -> str:
        return f"Memory({self.key!r})"

    async def add_async(self, content: str) -> int:
        from endturn.store import memories

        require_text(content, "A fact")
        return await self._database.write(partial(memories.add, key=self.key, text=content))

    async def delete_async(self, memory_id: int) -> bool:
        from endturn.store import memories

        if type(memory_id) is not int:
            raise TaskDefinitionError(f"A fact's id is an int, not {kind_of(memory_id)}.")
        return await self._database.erase(partial(memories.delete, key=self.key, memory_id=memory_id))

    async def search_async(self, query: str, n: int = 10) -> dict[int, str]:
        from endturn.store import memories
        from endturn.threads.semantic_search import search_by_meaning

        require_text(query, "A query")
        if type(n) is not int:
            raise TaskDefinitionError(f"n= takes a whole number of facts, not {kind_of(n)}.")
        if self.embedder is not None and query.strip():
            return await search_by_meaning(self._database, self.key, self.embedder, query, n)
        return await self._database.read(partial(memories.search, key=self.key, query=query, limit=n))

    async def list_async(self) -> dict[int, str]:
        from endturn.store import memories

        return await self._database.read(partial(memories.texts, key=self.key))

    async def clear_async(self) -> None:
        from endturn.store import memories

        await self._database.erase(partial(memories.clear, key=self.key))

    def add(self, content: str) -> int:
        """Keep a fact, and return its id."""
        return run_sync(self.add_async(content))

    def delete(self, memory_id: int) -> bool:
        """Erase a fact, and return whether it was there."""
        return run_sync(self.delete_async(memory_id))

    def search(self, query: str, n: int = 10) -> dict[int, str]:
        """Up to `n` facts by their ids, best match first. The query is plain text, with no operators."""
        return run_sync(self.search_async(query, n))

    def list(self) -> dict[int, str]:
        """Every fact by its id, oldest first."""
        return run_sync(self.list_async())

    def clear(self) -> None:
        """Erase every fact."""
        run_sync(self.clear_async())

    def get_prompt(self) -> str:
        """What the model is told about this memory."""
        prompt = f"The memory {self.key!r} outlasts this conversation. Search it for what you do not know."
        return f"{prompt} {self.instructions}" if self.instructions else prompt

    def get_tools(self) -> builtins.list[Tool[object]]:
        """The model's tools to add, search and delete facts."""
        return list(self._tools)

    @cached_property
    def _tools(self) -> builtins.list[Tool[object]]:
        from hashlib import sha256

        from pydantic_ai import Tool

        suffix = re.sub(r"[^A-Za-z0-9_-]", "_", self.key)[:40]
        if suffix != self.key:
            suffix += f"_{sha256(self.key.encode()).hexdigest()[:6]}"
        offered: list[tuple[str, Callable[..., object], str]] = [
            ("add_memory", self.add_async, "Keep a fact in"),
            ("search_memory", self.search_async, "Find facts, with their ids, in"),
            ("delete_memory", self.delete_async, "Forget a fact in"),
        ]
        return [
            Tool(function, name=f"{name}_{suffix}", description=f"{does} the memory {self.key!r}.")
            for name, function, does in offered
        ]
