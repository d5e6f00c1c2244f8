"""The key under which an answer is cached.

An entry is paid-for data, so the key spells the task in one fixed way, whatever is sent on the wire.
Any change to what is hashed here makes users pay for their rows again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from hashlib import sha256

from pydantic_ai.messages import BinaryContent, ModelMessage
from pydantic_ai.models import Model
from pydantic_core import to_json

from endturn.engine.context import Work
from endturn.engine.turn.config import TurnConfig, model_choices
from endturn.models.resolve import resolve_model
from endturn.models.settings import DELIVERY_SETTINGS


async def keys_of(work: Work, config: TurnConfig) -> list[str]:
    """The keys to look under. The last is the task's own; version 0.1 hashed the delivery settings too."""
    task = _describe_task(work, config) + await _describe_extras(work, config)
    settings = config.all_model_settings
    shaping = {name: value for name, value in settings.items() if name not in DELIVERY_SETTINGS}
    variants = [shaping] if len(shaping) == len(settings) else [settings, shaping]
    return [_digest([_describe_model(config.model, each), *task]) for each in variants]


def _digest(description: Sequence[object]) -> str:
    return sha256(to_json(description, fallback=repr, bytes_mode="base64")).hexdigest()


def _describe_model(model: Model, settings: Mapping[str, object]) -> object:
    return model.system, model.model_name, model.base_url, sorted(settings.items())


def _describe_task(work: Work, config: TurnConfig) -> list[object]:
    return [
        (config.instructions, work.prompt.text, _content(list(work.prompt.attachments))),
        config.output_tools.canonical,
        [_describe_message(message) for message in work.history.messages],
        work.task.spec.settings.batch_size > 1,  # packed rows see each other
    ]


async def _describe_extras(work: Work, config: TurnConfig) -> list[object]:
    """The options that are part of a key only when they are given."""
    spec = work.task.spec
    extras: list[object] = []
    if spec.settings.output_mode != "auto":
        extras.append(("output_mode", spec.settings.output_mode))
    if spec.settings.votes > 1:
        extras.append(("votes", spec.settings.votes))
    if spec.learned.examples is not None:
        extras.append(("examples", spec.learned.examples.digest))
    for choice in model_choices(spec.settings, config.actor)[1:]:
        model = await resolve_model(choice)
        extras.append(("next model", _describe_model(model, model.settings or {})))
    return extras


def _describe_message(message: ModelMessage) -> list[object]:
    """A message without its times and ids, which differ between equal conversations."""
    return [
        (part.part_kind, part.tool_name, part.args_as_dict())
        if part.part_kind == "tool-call"
        else (part.part_kind, _content(getattr(part, "content", None)))
        for part in message.parts
    ]


def _content(content: object) -> object:
    if isinstance(content, BinaryContent):
        return content.media_type, sha256(content.data).hexdigest(), content.vendor_metadata
    return [_content(item) for item in content] if isinstance(content, list) else content
