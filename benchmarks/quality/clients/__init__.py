"""One module a library, each using it as its own documentation advises.

A module has `client(suite, target)`, which returns a function from a row's text to its `Result`.
"""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.error import HTTPError
from urllib.request import urlopen

import pydantic

from benchmarks.quality.results import Result
from benchmarks.quality.suite import Answer, Field, Suite

Client = Callable[[str], Result]

MAX_TOKENS = 100
"""For every library. The longest right answer, as a tool call, takes about 70."""
SHOTS = 8
VECTORS = Path("vectors.json")
"""In a peer's working folder: each text's embedding by endturn's encoder, so that both retrieve alike."""


class Target(NamedTuple):
    """The model that answers: one behind an OpenAI-compatible server, or with no URL an embedded one."""

    model: str
    url: str | None = None

    def require_alive(self) -> None:
        try:
            if self.url:
                urlopen(f"{self.url}/models", timeout=60).close()
        except HTTPError as error:
            if error.code != HTTPStatus.NOT_FOUND:  # not every server lists its models
                raise


def result_type(suite: Suite, text_type: type[str] = str) -> object:
    """The suite's result as a user would write it: a `Literal`, `bool` or a pydantic model."""
    if isinstance(suite.result, Field):
        return _label_type(suite.result)
    fields = {}
    for name, field in suite.result.items():
        if field.labels:
            fields[name] = (_label_type(field), pydantic.Field(description=field.description))
        else:
            fields[name] = (text_type | None, pydantic.Field(None, description=field.description))
    return pydantic.create_model("Details", **fields)


def _label_type(field: Field) -> object:
    if field.is_bool:
        return bool
    return Literal[field.labels]


def as_answer(value: Answer | pydantic.BaseModel) -> Answer:
    if isinstance(value, pydantic.BaseModel | Mapping):
        return dict(value)
    return value
