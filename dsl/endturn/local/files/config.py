"""The shape of a Llama-family network, read from its `config.json`."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from endturn.errors import SetupError

# Beyond this the attention cache takes gigabytes and a CPU takes minutes to read the prompt.
LONGEST_CONTEXT = 8192

USE_A_SERVER = "serve it with llama.cpp, Ollama or vLLM and name it as 'openai-chat:<model>'"


@dataclass(frozen=True)
class Architecture:
    """The sizes and constants of a network."""

    layers: int
    heads: int
    kv_heads: int
    head_size: int
    context_window: int
    norm_epsilon: float
    rope_theta: float
    rotary_layers: tuple[bool, ...]

    @classmethod
    def read(cls, config_file: Path, name: str) -> Architecture:
        """Parse the file, and refuse a network that the converter would get wrong."""
        try:
            config = json.loads(config_file.read_bytes())
            if feature := _unsupported_feature(config):
                raise SetupError(f"The embedded model cannot run {name!r} ({feature}): {USE_A_SERVER}.")
            layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
            return cls(
                layers=layers,
                heads=heads,
                kv_heads=config.get("num_key_value_heads") or heads,
                head_size=config.get("head_dim") or config["hidden_size"] // heads,
                context_window=min(config["max_position_embeddings"], LONGEST_CONTEXT),
                norm_epsilon=config["rms_norm_eps"],
                rope_theta=_rope(config).get("rope_theta") or config.get("rope_theta", 10_000),
                rotary_layers=tuple(map(bool, config.get("no_rope_layers") or [True] * layers)),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SetupError(
                f"The config.json of {name!r} is damaged ({error!r}): download the model again."
            ) from error


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_scaling") or config.get("rope_parameters") or {}


def _unsupported_feature(config: dict[str, Any]) -> str | None:
    if config.get("model_type") not in ("llama", "smollm3"):
        return f"its type is {config.get('model_type')!r}, not 'llama' or 'smollm3'"
    if _rope(config).get("rope_type", _rope(config).get("type", "default")) != "default":
        return "it uses rope scaling"
    if config.get("hidden_act", "silu") != "silu":
        return f"it uses the {config['hidden_act']} activation"
    for key in ("attention_bias", "mlp_bias", "use_sliding_window", "quantization_config"):
        if config.get(key):
            return f"it sets {key}"
    return None
