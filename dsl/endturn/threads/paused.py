"""`PausedTurn`: a turn that waits for approval of its tool calls."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage


class HeldCall(NamedTuple):
    """A tool call that waits for approval."""

    id: str
    """Ours, since a provider may use an id again."""
    tool_call_id: str
    tool: str
    arguments: str
    """As JSON, so that nobody who is shown them can change them."""


def _new_id() -> str:
    return f"{time.time_ns():020}-{os.urandom(8).hex()}"  # they sort oldest first


@dataclass(frozen=True)
class PausedTurn:
    """All that another process needs to go on with a turn. A changed one is a new one, with its own id."""

    messages: Sequence[ModelMessage]
    """The turn as the history gets it if it ends here: every call has an answer."""
    calls: Sequence[HeldCall] = ()
    """None, once someone has resumed it."""
    module: str = ""
    function: str = ""
    """The qualified name of the task function. Empty for any other task, which cannot be resumed."""
    actor: str = ""
    instructions: str = ""
    lasting_instructions: str | None = None
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Each as JSON, for validators and quotes."""
    posts: Sequence[str] = ()
    id: str = field(default_factory=_new_id)
