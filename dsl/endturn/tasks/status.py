"""`TaskStatus`: the part of `Task` that tells where it stands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from endturn.tasks.outcome import Outcome, Source
from endturn.tasks.state import TaskState

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

    from endturn.tasks.transcript import Transcript


class TaskStatus:
    """A task's state, and what its run has left behind. Tasks share these defaults, which saves memory."""

    state = TaskState.PENDING
    outcome: Outcome | None = None
    transcript: Transcript | None = None

    def is_pending(self) -> bool:
        return self.state is TaskState.PENDING

    def is_running(self) -> bool:
        return self.state is TaskState.RUNNING

    def is_successful(self) -> bool:
        return self.state is TaskState.SUCCESSFUL

    def is_failed(self) -> bool:
        return self.state is TaskState.FAILED

    def is_skipped(self) -> bool:
        return self.state is TaskState.SKIPPED

    def is_complete(self) -> bool:
        """Successful, failed or skipped."""
        return self.outcome is not None

    def is_incomplete(self) -> bool:
        return self.outcome is None

    @property
    def error(self) -> str | None:
        """Why the task failed."""
        return self.outcome and self.outcome.error

    @property
    def source(self) -> Source | None:
        """What gave the outcome: `"model"`, `"cache"`, `"body"`, `"classifier"` or `"fake"`."""
        return self.outcome and self.outcome.source

    @property
    def model_name(self) -> str | None:
        """The model that answered."""
        return self.outcome and self.outcome.model_name

    @property
    def messages(self) -> list[ModelMessage]:
        """What was sent to the model and received from it, as pydantic-ai messages."""
        return self.transcript.messages() if self.transcript else []
