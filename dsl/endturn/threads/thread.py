"""`Thread`: a history that calls share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from endturn import scope
from endturn.errors import TaskDefinitionError
from endturn.locations import Location, store_location
from endturn.sync import run_sync
from endturn.text import kind_of
from endturn.threads.checks import require_name, require_text
from endturn.threads.log import InMemoryLog, TurnLog

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, UserContent


class Thread:
    """A conversation. Calls made in `with thread:`, or with `thread=`, see it and add to it.

    With `store`, a file path or a PostgreSQL URL, it is saved under `id` after each turn.
    With `window`, a call sends only that many of the latest turns.
    """

    def __init__(
        self, id: str | None = None, *, store: Location | None = None, window: int | None = None
    ) -> None:
        if window is not None and not (type(window) is int and window >= 1):
            raise TaskDefinitionError(f"window= takes a whole number of turns from 1 up, not {window!r}.")
        self.id = os.urandom(16).hex() if id is None else require_name(id, "A thread's id")
        self.log: TurnLog = InMemoryLog(window)
        if store is not None:
            from endturn.threads.stored_log import StoredLog

            self.log = StoredLog(store_location(store), self.id, window)

    def __repr__(self) -> str:
        return f"Thread({self.id!r})"

    def __enter__(self) -> Self:
        scope.enter(self, thread=self)
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self)

    async def get_messages_async(self) -> list[ModelMessage]:
        history = await self.log.read_all()
        return [*history.messages, *(message for turn in history.paused for message in turn.messages)]

    async def add_messages_async(self, messages: Sequence[ModelMessage]) -> None:
        from pydantic_ai.messages import ModelRequest, ModelResponse

        messages = list(messages)
        for message in messages:
            if not isinstance(message, ModelRequest | ModelResponse):
                raise TaskDefinitionError(
                    f"A thread holds pydantic-ai's messages, not {kind_of(message)}. "
                    "For text, use add_user_message or add_agent_message."
                )
        if messages:
            await self.log.append(messages)

    async def add_user_message_async(self, content: str | Sequence[UserContent]) -> None:
        from pydantic_ai.messages import ModelRequest, UserPromptPart

        if isinstance(content, bytes) or not isinstance(content, Sequence):
            raise TaskDefinitionError(f"A user's message is a string or a list, not {kind_of(content)}.")
        for piece in [content] if isinstance(content, str) else content:
            if isinstance(piece, str):
                require_text(piece, "A user's message")
        await self.add_messages_async([ModelRequest([UserPromptPart(content)])])

    async def add_agent_message_async(self, text: str) -> None:
        from pydantic_ai.messages import ModelResponse, TextPart

        require_text(text, "An agent's message")
        await self.add_messages_async([ModelResponse([TextPart(text)])])

    async def delete_async(self) -> None:
        await self.log.delete()

    def get_messages(self) -> list[ModelMessage]:
        """The whole history, whatever the window, as pydantic-ai messages."""
        return run_sync(self.get_messages_async())

    def add_messages(self, messages: Sequence[ModelMessage]) -> None:
        """Append messages as one turn: no other turn comes between them."""
        run_sync(self.add_messages_async(messages))

    def add_user_message(self, content: str | Sequence[UserContent]) -> None:
        """Append what a user said, as text or a list of text and attachments. No model is asked."""
        run_sync(self.add_user_message_async(content))

    def add_agent_message(self, text: str) -> None:
        """Append text as if the model had said it."""
        run_sync(self.add_agent_message_async(text))

    def delete(self) -> None:
        """Erase the history, and any turn that waits for approval. The thread can be used again."""
        run_sync(self.delete_async())
