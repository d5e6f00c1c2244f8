"""W1 to W3 in BAML's own language."""

from typing import get_args

from benchmarks.workloads import STANDARD, workload_named

_HEAD = """
generator python {
  output_type "python/pydantic"
  output_dir "../"
  version "%s"
}

client<llm> Mock {
  provider "openai-generic"
  options {
    base_url env.OPENAI_BASE_URL
    api_key env.OPENAI_API_KEY
    model "mock"
  }
}

class LineItem {
  description string
  quantity int
  unit_price float
}

class W2Answer {
  vendor string
  currency "USD" | "EUR" | "GBP"
  items LineItem[]
  total float
  due string?
}
"""

_FUNCTION = """
function %(name)s(text: string) -> %(name)sAnswer {
  client Mock
  prompt #"
    %(instructions)s
    {{ ctx.output_format }}
    {{ _.role("user") }}
    {{ text }}
  "#
}
"""


def baml_source(version: str) -> str:
    parts = [_HEAD % version]
    for workload in map(workload_named, STANDARD):
        if labels := get_args(workload.result_type):
            members = "\n".join(f"  {label.capitalize()}" for label in labels)  # BAML demands the capital
            parts.append(f"enum {workload.name}Answer {{\n{members}\n}}")
        parts.append(_FUNCTION % vars(workload))
    return "\n".join(parts)
