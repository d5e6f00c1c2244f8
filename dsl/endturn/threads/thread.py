"""`Thread`: a history that calls share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from endturn import scope
from endturn.errors import TaskDefinitionError
from endturn.locations import Location, store_location
from endturn.sync import run_sync
from endturn.threads.log import InMemoryLog, TurnLog

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, UserContent


class Thread:
    """A conversation. Calls made in `with thread:`, or with `thread=`, see it and add to it.

    With `store`, a file path or a PostgreSQL URL, it is saved under `id` after each turn.
    """

    def __init__(self, id: str | None = None, *, store: Location | None = None) -> None:
        if id is not None and not (isinstance(id, str) and id and "\0" not in id):
            raise TaskDefinitionError(f"A thread's id is a string that is not empty, not {id!r}.")
        self.id = id or os.urandom(16).hex()
        self.log: TurnLog = InMemoryLog()
        if store is not None:
            from endturn.threads.stored_log import StoredLog

            self.log = StoredLog(store_location(store), self.id)

    def __repr__(self) -> str:
        return f"Thread({self.id!r})"

    def __enter__(self) -> Self:
        scope.enter(self, thread=self)
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self)

    async def get_messages_async(self) -> list[ModelMessage]:
        return (await self.log.read()).messages

    async def add_messages_async(self, messages: Sequence[ModelMessage]) -> None:
        from pydantic_ai.messages import ModelRequest, ModelResponse

        messages = list(messages)
        for message in messages:
            if not isinstance(message, ModelRequest | ModelResponse):
                raise TaskDefinitionError(
                    f"A thread holds pydantic-ai's messages, not a {type(message).__name__}. "
                    "For text, use add_user_message or add_agent_message."
                )
        await self.log.append(messages)

    async def add_user_message_async(self, content: str | Sequence[UserContent]) -> None:
        from pydantic_ai.messages import ModelRequest, UserPromptPart

        await self.add_messages_async([ModelRequest([UserPromptPart(content)])])

    async def add_agent_message_async(self, text: str) -> None:
        from pydantic_ai.messages import ModelResponse, TextPart

        if not isinstance(text, str):
            raise TaskDefinitionError(f"An agent's message is a string, not a {type(text).__name__}.")
        await self.add_messages_async([ModelResponse([TextPart(text)])])

    def get_messages(self) -> list[ModelMessage]:
        """The history, as pydantic-ai messages."""
        return run_sync(self.get_messages_async())

    def add_messages(self, messages: Sequence[ModelMessage]) -> None:
        """Append messages as one turn: no other turn comes between them."""
        run_sync(self.add_messages_async(messages))

    def add_user_message(self, content: str | Sequence[UserContent]) -> None:
        run_sync(self.add_user_message_async(content))

    def add_agent_message(self, text: str) -> None:
        run_sync(self.add_agent_message_async(text))
