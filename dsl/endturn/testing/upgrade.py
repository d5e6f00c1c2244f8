"""Reading recordings that version 0.1 wrote."""

from __future__ import annotations

from dataclasses import asdict

from endturn.models.profile import AnswerProfile, Kind
from endturn.results.references import inline_references
from endturn.testing.transcript import Json


def upgrade(recording: Json) -> None:
    """Give each model the profile under which it is asked as it was then, and write out `$ref`s."""
    old = [facts for facts in recording.get("models", {}).values() if "profile" not in facts]
    for facts in old:
        facts["profile"] = asdict(_profile(facts))
    for exchange in recording.get("exchanges", ()) if old else ():
        request = exchange["request"]
        for name, tool in request.get("tools", {}).items():
            if name.startswith("MarkTask"):
                tool["parameters"] = inline_references(tool["parameters"])
        if "output_schema" in request:
            request["output_schema"] = inline_references(request["output_schema"])


def _profile(facts: Json) -> AnswerProfile:
    kind: Kind = "custom"
    if facts.get("labels_by_name"):
        kind = "embedded" if facts.get("system") == "local" else "decision"
    mode = facts.get("mode", "tool")
    return AnswerProfile(kind, has_tools=mode == "tool", has_json_schema=mode == "native")
