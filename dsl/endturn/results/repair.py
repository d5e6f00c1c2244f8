"""The old names of `json_text` and `record_reader`, until the engine has moved to those."""

from __future__ import annotations

from typing import Any

from endturn.results.json_text import parse_json as parse_json
from endturn.results.record_reader import as_container


def decode_containers(value: Any, schema: dict[str, Any]) -> Any:
    return as_container(value, dict if schema["type"] == "object" else list)
