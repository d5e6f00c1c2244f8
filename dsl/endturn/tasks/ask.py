"""`ask`, with which a task function's body hands over to the model."""

from __future__ import annotations

from contextvars import ContextVar
from typing import NoReturn

from endturn.errors import TaskDefinitionError

in_body = ContextVar("endturn_in_body", default=False)


class Ask(BaseException):
    """What `ask` raises. It is no `Exception`, so that a body's own `except Exception` lets it through."""

    def __init__(self, context: dict[str, object]) -> None:
        self.context = context


def ask(**context: object) -> NoReturn:
    """In a task function's body, hand over to the model, with `context` beside the arguments."""
    if not in_body.get():
        raise TaskDefinitionError("ask() hands over to a model, so it works only in the body of a @task.")
    raise Ask(context)
