"""`Thread`: a history that calls share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from endturn import scope
from endturn.errors import TaskDefinitionError
from endturn.options import Location, store_location
from endturn.sync import run_sync
from endturn.text import one_line

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, UserContent
    from sqlalchemy import Connection


class Thread:
    """A conversation. Calls made in `with thread:`, or with `thread=`, see it and add to it.

    With `store`, a file path or a PostgreSQL URL, it is saved under `id` after each turn.
    """

    def __init__(self, id: str | None = None, *, store: Location | None = None) -> None:
        if id is not None and not (isinstance(id, str) and id and "\0" not in id):
            raise TaskDefinitionError(f"A thread's id is a string that is not empty, not {id!r}.")
        self.id = id or os.urandom(16).hex()
        self._messages: list[ModelMessage] = []
        self._turns_read = 0
        self._database = None
        if store is not None:
            from endturn.store.database import open_database

            self._database = open_database(store_location(store))

    def __repr__(self) -> str:
        return f"Thread({self.id!r})"

    def __enter__(self) -> Self:
        scope.enter(self, thread=self)
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self)

    async def get_messages_async(self) -> list[ModelMessage]:
        if self._database is None:
            return list(self._messages)
        from endturn.store.database import to_completion

        return await to_completion(self._database.submit(self._catch_up))

    def _catch_up(self, connection: Connection) -> list[ModelMessage]:
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        from endturn.store import turns

        for turn in turns.read_after(connection, self.id, self._turns_read):
            self._messages += ModelMessagesTypeAdapter.validate_json(turn)
            self._turns_read += 1
        return list(self._messages)

    async def add_messages_async(self, messages: Sequence[ModelMessage]) -> None:
        from pydantic_ai.messages import ModelRequest, ModelResponse

        messages = list(messages)
        for message in messages:
            if not isinstance(message, ModelRequest | ModelResponse):
                raise TaskDefinitionError(
                    f"A thread holds pydantic-ai's messages, not a {type(message).__name__}. "
                    "For text, use add_user_message or add_agent_message."
                )
        if self._database is None:
            self._messages += messages
            return
        from endturn.store import turns
        from endturn.store.database import to_completion

        turn = _as_readable_json(messages)
        await to_completion(self._database.submit(lambda connection: turns.append(connection, self.id, turn)))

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


def _as_readable_json(messages: list[ModelMessage]) -> str:
    """One turn that cannot be read back would make the whole thread unreadable."""
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    try:
        turn = ModelMessagesTypeAdapter.dump_json(messages, warnings=False)
        ModelMessagesTypeAdapter.validate_json(turn)
    except ValueError as error:
        raise TaskDefinitionError(f"These messages cannot be stored: {one_line(str(error), 300)}") from None
    return turn.decode()
