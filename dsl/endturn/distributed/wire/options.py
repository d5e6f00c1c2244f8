"""The options of one call: which travel, and why the rest cannot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from endturn.distributed.wire.codec import Encoder, NotSerialisable, decode
from endturn.options import Settings

_IN_DECORATOR = "Give it in @task(...), so that each worker has its own"
# Handlers listen in the process that gave them, and the workers' slots take the place of `concurrency`.
_STAYING = {"handlers", "concurrency", "runner"}
_TRAVELLING = {
    *("model", "model_settings", "agent_outranks_model", "instructions"),
    *("retries", "timeout", "max_turns", "batch_size", "output_mode", "votes"),
}


def changes(settings: Settings, known: Settings) -> dict[str, Any]:
    """As JSON, how `settings` differ from those that a worker can work out for itself."""
    if settings.budgets:
        raise NotSerialisable(
            "a budget cannot be held across machines. Leave it out, or open it in the function's body"
        )
    if settings.thread is not None:
        raise NotSerialisable("a thread's history is in this process. Pass what matters as an argument")
    if settings.batch_api:
        raise NotSerialisable("a batch service needs no workers. Leave out batch_api, or the workers")
    changed = {}
    for name, value, usual in zip(Settings._fields, settings, known, strict=True):
        if name not in _STAYING and value is not usual and value != usual:
            changed[name] = Encoder()(_travelling(name, value, usual))
    return changed


def _travelling(name: str, value: Any, usual: Any) -> Any:
    if name == "model" and not all(isinstance(each, str) for each in _listed(value)):
        raise NotSerialisable("a Model instance cannot travel. Give the model by name, or in @task(...)")
    if name == "model_settings":
        value = {key: value[key] for key in sorted(value) if (key, value[key]) not in (usual or {}).items()}
        if "extra_headers" in value:
            raise NotSerialisable(f"extra_headers may hold keys, which stay on the workers. {_IN_DECORATOR}")
    if name not in _TRAVELLING and value is not None:
        raise NotSerialisable(f"{name}= cannot travel with a call. {_IN_DECORATOR}")
    return value


def _listed(model: object) -> tuple[object, ...]:
    return model if isinstance(model, tuple) else (model,)


def with_changes(known: Settings, changed: Mapping[str, Any]) -> Settings:
    values = {name: decode(value) for name, value in changed.items()}
    if "model_settings" in values:
        values["model_settings"] = {**(known.model_settings or {}), **values["model_settings"]}
    return known._replace(**values)
