"""BAML: a function in its own language, and the client that its command generates."""

import json
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.quality.clients import MAX_TOKENS, Client, Target
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Field, Suite, Value

_SOURCE = """
generator python {
  output_type "python/pydantic"
  output_dir "../"
  version "%(version)s"
}

client<llm> Served {
  provider "openai-generic"
  options {
    base_url "%(url)s"
    model "%(model)s"
    temperature 0
    max_tokens %(max_tokens)d
  }
}

%(types)s

function Answer(text: string) -> %(returned)s {
  client Served
  prompt #"
    %(instructions)s
    {{ ctx.output_format }}
    {{ _.role("user") }}
    {{ text }}
  "#
}
"""


def client(suite: Suite, target: Target) -> Client:
    package = Path(f"suite_{suite.digest}")
    (package / "baml_src").mkdir(parents=True, exist_ok=True)
    (package / "baml_src" / "main.baml").write_text(_source(suite, target), encoding="utf-8")
    command = [Path(sys.executable).with_name("baml-cli"), "generate", "--from", package / "baml_src"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    function = import_module(f"{package}.baml_client.sync_client").b.Answer

    def ask(text: str) -> Result:
        value = function(text)
        if isinstance(suite.result, Field):
            return Result(text, _read(suite.result, value))
        return Result(
            text, {name: _read(field, getattr(value, name)) for name, field in suite.result.items()}
        )

    return ask


def _source(suite: Suite, target: Target) -> str:
    returned = "Details"
    if isinstance(suite.result, Field):
        returned = _type("category", suite.result)
    return _SOURCE % {
        **target._asdict(),
        "version": version("baml-py"),
        "max_tokens": MAX_TOKENS,
        "types": "\n".join(_declarations(suite)),
        "returned": returned,
        "instructions": suite.instructions,
    }


def _declarations(suite: Suite) -> Iterator[str]:
    if isinstance(suite.result, Field):
        yield from _enum("category", suite.result)
        return
    for name, field in suite.result.items():
        yield from _enum(name, field)
    yield "class Details {"
    for name, field in suite.result.items():
        yield f"  {name} {_type(name, field)} @description({json.dumps(field.description)})"
    yield "}"


def _enum(name: str, field: Field) -> Iterator[str]:
    """A member's name must start with a capital, so the label is its alias: that is what the model sees."""
    if field.labels and not field.is_bool:
        yield f"enum {name.title()} {{"
        yield from (f"  L{index} @alias({json.dumps(label)})" for index, label in enumerate(field.labels))
        yield "}"


def _type(name: str, field: Field) -> str:
    if field.is_bool:
        return "bool"
    if field.labels:
        return name.title()
    return "string?"


def _read(field: Field, value: Value) -> Value:
    if field.labels and not field.is_bool:
        return field.labels[int(value.removeprefix("L"))]
    return value
