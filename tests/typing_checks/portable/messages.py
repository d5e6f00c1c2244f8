"""Types that come from pydantic-ai. mypy sees them only in a run that follows every import."""

from typing import assert_type

from pydantic_ai import Embedder, Tool
from pydantic_ai.messages import ModelMessage

from endturn import Task, Thread, ask, task


@task(tools=[Tool(len, requires_approval=True)])
def is_urgent(text: str) -> bool:
    ask()


def from_pydantic_ai(call: Task[int], thread: Thread, embedder: Embedder) -> None:
    assert_type(call.messages, list[ModelMessage])
    assert_type(thread.get_messages(), list[ModelMessage])
    assert_type(is_urgent.learn([("x", True)], embedder=embedder)("x"), bool)
