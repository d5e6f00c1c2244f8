"""What the transports must know about a model, found out once."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from endturn.models.connections import LoopAffinity
from endturn.models.endpoint import Endpoint, endpoint_of
from endturn.usage import price_of

if TYPE_CHECKING:
    from endturn.models.compiled.sender import CompiledSender


@dataclass
class ModelInfo:
    """The facts about one `Model` instance."""

    streams: bool
    affinity: LoopAffinity | None
    """Set if it has connections that callers on several loops might share."""
    sdk_retries: int | None
    """The retries that its SDK would make out of sight of budgets and of other rows."""
    endpoint: Endpoint
    falls_back: bool
    """Whether it is a `FallbackModel`, or wraps one."""
    is_remote: bool
    """Whether it is behind a provider's SDK, unlike the embedded model or a fake."""
    priced: bool | None = None
    compiled: CompiledSender | None = None
    """Set for a Chat Completions model that was given by name."""


_known: dict[int, ModelInfo] = {}


def model_info(model: Model) -> ModelInfo:
    if (info := _known.get(id(model))) is None:
        info = _known.setdefault(id(model), _examine(model))
        weakref.finalize(model, _known.pop, id(model), None)
    return info


def has_price(model: Model) -> bool:
    info = model_info(model)
    if info.priced is None:
        replies = (
            ModelResponse([], model_name=m.model_name, provider_name=m.system, provider_url=m.base_url)
            for m in serving_models(model)
        )
        info.priced = all(price_of(reply) is not None for reply in replies)
    return info.priced


def serving_models(model: Model) -> Iterator[Model]:
    """The models that make the requests: `model` itself, or those inside a fallback or a wrapper."""
    if isinstance(model, FallbackModel):
        for each in model.models:
            yield from serving_models(each)
    elif isinstance(model, WrapperModel):
        yield from serving_models(model.wrapped)
    else:
        yield model


def _falls_back(model: Model) -> bool:
    while isinstance(model, WrapperModel):
        model = model.wrapped
    return isinstance(model, FallbackModel)


def _examine(model: Model) -> ModelInfo:
    models = list(serving_models(model))
    providers = [each.provider for each in models if each.provider]
    sdk_retries = None
    if len(models) == len(providers) == 1:
        sdk_retries = getattr(providers[0].client, "max_retries", None)
    return ModelInfo(
        streams=all(
            type(m).request_stream is not Model.request_stream and getattr(m, "stream_function", True)
            for m in models
        ),
        affinity=LoopAffinity() if providers else None,
        sdk_retries=sdk_retries if isinstance(sdk_retries, int) else None,
        endpoint=endpoint_of(models[0]),
        falls_back=_falls_back(model),
        is_remote=bool(providers),
    )
