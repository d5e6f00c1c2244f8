"""From any exception to the error that a caller gets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse

from endturn.errors import (
    EndTurnError,
    LimitExceeded,
    OutputTruncated,
    SetupError,
    TaskDefinitionError,
    TaskFailed,
)
from endturn.tasks.task import Task
from endturn.text import one_line

_TRUNCATED = "the reply was cut off by the token limit. Raise max_tokens in model_settings, or ask for less"
_FILTERED = "the provider's content filter stopped the reply"
_MENDS: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "Check the API key",
    exceptions.ModelNotFoundError: "Check the model's name. A Chat Completions server needs openai-chat:",
    exceptions.ModelConnectionError: "Check that the server is up, and its address",
    exceptions.ModelContextWindowExceededError: "Send less, or use a model with a larger context",
}


def require_finished(response: ModelResponse) -> None:
    """A `Model` returns these replies without raising, and what is in them may well be valid JSON."""
    if response.finish_reason == "length":
        raise OutputTruncated(_TRUNCATED)
    if response.finish_reason == "content_filter":
        raise TaskFailed(_FILTERED)
    if response.finish_reason == "error":
        raise TaskFailed("the provider ended the reply with an error")


@contextmanager
def provider_errors(model_name: str) -> Iterator[None]:
    """Turn what goes wrong in fetching a reply into `TaskFailed`."""
    try:
        yield
    except EndTurnError:
        raise
    except exceptions.OutputTokenLimitExceeded as error:
        raise OutputTruncated(_TRUNCATED) from error
    except exceptions.ContentFilterError as error:
        raise TaskFailed(_FILTERED) from error
    except exceptions.UserError as error:
        raise TaskDefinitionError(
            f"{model_name} cannot take this task: {one_line(str(error), 500)}"
        ) from error
    except Exception as error:
        mend = next((f". {text}" for kind, text in _MENDS.items() if isinstance(error, kind)), "")
        said = one_line(_fault_in_network(error) or str(error), 500).rstrip(".") or type(error).__name__
        raise TaskFailed(f"the request to {model_name} failed: {said}{mend}") from error


def _fault_in_network(error: Exception) -> str | None:
    """The SDKs report a refused connection as a timeout, and keep the truth several causes down."""
    if not isinstance(error, exceptions.ModelConnectionError):
        return None
    root: BaseException = error
    while root.__cause__ is not None:
        root = root.__cause__
    return f"{type(root).__name__}: {root}" if isinstance(root, OSError) and str(root) else None


def record_failure(task: Task[Any], error: Exception) -> None:
    if isinstance(error, TaskFailed) and not hasattr(error, "task"):
        task._fail(error)
        return
    # A limit that stopped a nested call stops this task for the same reason.
    if isinstance(error, LimitExceeded):
        failure: TaskFailed = LimitExceeded(error.task.error)
    elif isinstance(error, EndTurnError):
        failure = TaskFailed(str(error))
    else:
        failure = TaskFailed(f"{type(error).__name__}: {error}")
    failure.__cause__ = error
    task._fail(failure)
    if isinstance(error, TaskDefinitionError) and not hasattr(error, "task"):
        error.args, vars(error)["task"] = (f"{task.friendly_name()}: {error}",), task
    task._crash = error


def dooms_every_row(error: BaseException | None) -> bool:
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code in (401, 402):
        return True
    if isinstance(error, exceptions.ModelAuthenticationError):
        return False  # a 403 may be about one row's content
    return isinstance(error, SetupError | exceptions.ModelNotFoundError | exceptions.ModelQuotaExceededError)


def may_be_an_outage(error: BaseException | None) -> bool:
    """Whether this would doom every row if it were to keep happening."""
    return isinstance(error, exceptions.ModelConnectionError | exceptions.ModelAuthenticationError)
