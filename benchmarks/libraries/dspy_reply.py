"""DSPy's prompt gives no field types, so the mock cannot make up an invoice for it. This is the usual one."""

from typing import Any

from benchmarks.environments import DSPY, Library
from benchmarks.workloads import Invoice
from tests.mock_openai import Generator


def _tagged(tag: str, value: Any) -> str:
    if isinstance(value, dict):
        value = "\n".join(_tagged(name, part) for name, part in value.items())
    elif isinstance(value, list):
        value = "\n".join(_tagged("item", part) for part in value)
    return f"<{tag}>\n{value}\n</{tag}>"


def scripted_reply(library: Library, workload: str) -> dict[str, Any]:
    """The mock's settings, if this library needs any on this workload."""
    if (library, workload) != (DSPY, "W2"):
        return {}
    return {"default": {"value": _tagged("answer", Generator().value(Invoice.model_json_schema()))}}
