"""What the engine must know about a model, found out once."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from endturn.models.connections import LoopAffinity
from endturn.models.endpoint import Endpoint, endpoint_of
from endturn.usage import price_of

if TYPE_CHECKING:
    from endturn.models.compiled.sender import CompiledSender

Mode = Literal["tool", "native", "prompted"]


@dataclass
class ModelInfo:
    """The facts about one `Model` instance."""

    by_name: bool
    """It picks among the names of labels, and cannot use indices."""
    mode: Mode
    streams: bool
    home: LoopAffinity | None
    """Set if it has connections that callers on several loops might share."""
    sdk_retries: int | None
    """The retries that its SDK would make out of sight of budgets and of other rows."""
    endpoint: Endpoint
    falls_back: bool
    """Whether it is a `FallbackModel`, or wraps one."""
    is_remote: bool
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
    mode: Mode = "tool"
    if not all(m.profile.get("supports_tools", True) for m in models):
        mode = "native" if all(m.profile.get("supports_json_schema_output") for m in models) else "prompted"
    providers = [provider for m in models if (provider := getattr(m, "provider", None))]
    sdk_retries = (
        getattr(providers[0].client, "max_retries", None) if len(models) == len(providers) == 1 else None
    )
    return ModelInfo(
        by_name=any(m.system == "local" or not m.profile.get("supports_text_output", True) for m in models),
        mode=mode,
        streams=all(
            type(m).request_stream is not Model.request_stream and getattr(m, "stream_function", True)
            for m in models
        ),
        home=LoopAffinity() if providers else None,
        sdk_retries=sdk_retries if isinstance(sdk_retries, int) else None,
        endpoint=endpoint_of(models[0]),
        falls_back=_falls_back(model),
        is_remote=bool(providers),
    )
