"""Answering a task from the cache, and keeping its answer there."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from pydantic_ai.messages import BinaryContent, ModelMessage
from pydantic_core import to_json

from endturn.engine.turn.loop import Conversation
from endturn.store import cache


def key_of(conversation: Conversation) -> str:
    """A digest of everything that shapes the request."""
    model, seat, prompt = conversation.model, conversation.seat, conversation.prompt
    settings = {**(model.settings or {}), **(conversation.settings.model_settings or {})}
    request = [
        (model.system, model.model_name, model.base_url, sorted(settings.items())),
        (seat.instructions, prompt.text, _content(list(prompt.attachments))),
        [(tool.name, tool.description, tool.parameters_json_schema) for tool in seat.offer.definitions],
        [_said(message) for message in conversation.history],
        conversation.settings.batch_size > 1,  # packed rows see each other
    ]
    return sha256(to_json(request, fallback=repr, bytes_mode="base64")).hexdigest()


def _said(message: ModelMessage) -> list[Any]:
    """A message without its times and ids, which differ between equal conversations."""
    return [
        (part.part_kind, part.tool_name, part.args_as_dict())
        if part.part_kind == "tool-call"
        else (part.part_kind, _content(getattr(part, "content", None)))
        for part in message.parts
    ]


def _content(content: Any) -> Any:
    if isinstance(content, BinaryContent):
        return content.media_type, sha256(content.data).hexdigest(), content.vendor_metadata
    return [_content(item) for item in content] if isinstance(content, list) else content


async def answer_from_cache(conversation: Conversation, location: str, key: str) -> bool:
    stored = await cache.read(location, key)
    if stored is None:
        return False
    entry = json.loads(stored)
    # In a thread this becomes history, and so part of the next call's key: it must be as the model said it.
    raw = conversation.task._type.with_indices(entry["result"], conversation.seat.by_name)
    return await conversation.try_answer(raw, entry.get("probabilities"))


async def keep_answer(conversation: Conversation, location: str, key: str) -> None:
    odds = {"probabilities": conversation.odds} if conversation.odds else {}
    await cache.write(location, key, json.dumps({"result": conversation.answer, **odds}))
