"""What a provider's errors and unfinished replies mean, and the errors that callers get for them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse

from endturn.errors import EndTurnError, OutputTruncated, SetupError, TaskDefinitionError, TaskFailed
from endturn.text import one_line

STILL_BUSY = "The server stayed too busy to answer for as long as endturn waits."
"""The note on an error after which the other rows of a map would only wait in vain."""

_TRUNCATED = "the reply was cut off by the token limit. Raise max_tokens in model_settings, or ask for less"
_SEND_LESS = "Send less, or use a model with a larger context"
_ADDRESS = "the server's address, which usually ends in /v1"
_HINTS: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "Check the API key",
    exceptions.ModelNotFoundError: f"Check the model's name, and {_ADDRESS}",
    exceptions.ModelInvalidResponseError: f"Check {_ADDRESS}",
    exceptions.ModelConnectionError: "Check that the server is up, and its address",
    exceptions.ModelRequestTimeout: "If it needs longer, set request_timeout in model_settings",
}
# For the servers whose words pydantic-ai does not know, and for providers behind a gateway.
_WINDOW_EXCEEDED = re.compile(
    r"exceed_context_size|context size has been exceeded"  # llama.cpp
    r"|maximum (context|model) length|max_model_len"  # vLLM
    r"|exceed(s|ed)? (\w+\W+){0,4}context (length|size|window|limit)"  # Ollama, OpenAI, Anthropic
    r"|prompt (is )?too long|input is too long"  # Anthropic, Ollama, Bedrock
    r"|input token count\b.{0,40}exceeds"  # Google
    r"|context length of only|greater than the context length",  # LM Studio
    re.IGNORECASE,
)
_WINDOW_FILLED = ("model_context_window_exceeded", "model_length")
_MALFORMED = re.compile(r"malformed|unexpected_tool_call", re.IGNORECASE)
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)


class _WindowFilled(exceptions.ModelContextWindowExceededError):
    """The context window filled up while the model wrote its reply."""


def malformed_reason(response: ModelResponse) -> str | None:
    """Why the server calls this reply malformed, to tell the model. `None` if it does not."""
    if response.finish_reason != "error" or not _MALFORMED.search(_detail(response, "finish_reason")):
        return None
    words = _detail(response, "finish_message") or _detail(response, "finish_reason")
    return f"The server could not read your reply ({words}). Send it again, well formed."


def require_finished(response: ModelResponse) -> None:
    """Raise if the provider stopped a reply early, unless it has a `malformed_reason`.

    A `Model` returns such replies without raising, and what is in them may well be valid JSON.
    """
    if response.finish_reason not in ("length", "content_filter", "error"):
        return
    reason = _detail(response, "finish_reason") or _detail(response, "block_reason")
    if reason in _WINDOW_FILLED:
        cause = _WindowFilled(response.model_name or "", reason)
        raise OutputTruncated(f"the reply filled the context window ({reason}). {_SEND_LESS}") from cause
    if response.finish_reason == "length":
        raise OutputTruncated(_TRUNCATED)
    if refusal := _detail(response, "refusal"):
        raise TaskFailed(f"the model refused: {refusal}")
    if reason == "refusal":
        raise TaskFailed("the model refused, and gave no reason")
    details = (reason, _detail(response, "finish_message"), _detail(response, "block_reason_message"))
    words = ": ".join(text for text in details if text and text != response.finish_reason)
    because = f" ({words})" if words else ""
    if response.finish_reason == "content_filter":
        raise TaskFailed(f"the provider's content filter stopped the reply{because}")
    if not malformed_reason(response):
        raise TaskFailed(f"the provider ended the reply with an error{because}")


def _detail(response: ModelResponse, name: str) -> str:
    return one_line(str((response.provider_details or {}).get(name) or ""), 300)


@contextmanager
def provider_errors(model_name: str) -> Iterator[None]:
    """Turn what goes wrong in fetching a reply into one of our errors, with the original as its cause."""
    try:
        yield
    except EndTurnError:
        raise
    except Exception as error:
        raise _our_error(error, model_name) from error


def _our_error(error: Exception, model_name: str) -> EndTurnError:
    if isinstance(error, exceptions.OutputTokenLimitExceeded):
        return OutputTruncated(_TRUNCATED)
    if isinstance(error, exceptions.ContentFilterError):
        return TaskFailed(f"the provider stopped the reply: {one_line(error.message, 500)}")
    if isinstance(error, exceptions.UserError):
        return TaskDefinitionError(f"{model_name} cannot take this task: {one_line(str(error), 500)}")
    return TaskFailed(f"the request to {model_name} failed: {describe(error)}")


def describe(error: BaseException) -> str:
    """One line that gives the provider's words, and what to do if that is known."""
    if isinstance(error, exceptions.FallbackExceptionGroup):
        return "every model failed. " + "; ".join(map(describe, error.exceptions))
    words = _network_fault(error) or _error_in_reply(error) or str(error)
    words = one_line(words, 500).rstrip(".") or type(error).__name__
    if exceeds_context_window(error):
        return f"{words}. {_SEND_LESS}"
    hints = [hint for kind, hint in _HINTS.items() if isinstance(error, kind)]
    if isinstance(error, exceptions.ModelNotFoundError) and _was_sent_to_responses(error):
        hints.append(f'If it speaks only Chat Completions, write "openai-chat:{error.model_name}"')
    return ". ".join([words, *hints])


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, its cause, the cause of that, and so on."""
    while error is not None:
        yield error
        error = error.__cause__


def _was_sent_to_responses(error: BaseException) -> bool:
    request = getattr(error.__cause__, "request", None)
    return request is not None and str(request.url.path).endswith("/responses")


def _error_in_reply(error: BaseException) -> str | None:
    """Some servers send their error with the status 200, and it is then read as a completion."""
    if not isinstance(error, exceptions.ModelInvalidResponseError):
        return None
    match error.body:
        case {"error": str(words)} | {"error": {"message": str(words)}}:
            return words
    return None


def _network_fault(error: BaseException) -> str | None:
    """The SDKs report a refused connection as a timeout, and keep the truth several causes down."""
    if not isinstance(error, exceptions.ModelConnectionError):
        return None
    *_, root = causes(error)
    if isinstance(root, OSError) and str(root):
        return f"{type(root).__name__}: {root}"
    return None


def exceeds_context_window(error: BaseException | None) -> bool:
    """Whether a provider's error, or ours for it, says that a request is too long to be taken."""
    if isinstance(error, EndTurnError):
        return exceeds_context_window(error.__cause__)
    if isinstance(error, exceptions.FallbackExceptionGroup):
        return any(map(exceeds_context_window, error.exceptions))
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return True
    if not isinstance(error, exceptions.ModelAPIError):
        return False
    words = error.message[:2000]
    if isinstance(error, exceptions.ModelRateLimitError) or _status(error) == 429:
        return _TOO_LARGE.search(words) is not None  # more tokens than the account may send in a minute
    return _status(error) == 413 or _WINDOW_EXCEEDED.search(words) is not None


def is_transient(error: exceptions.ModelAPIError) -> bool:
    """Whether the same request may succeed later."""
    if isinstance(error, exceptions.ModelQuotaExceededError) or exceeds_context_window(error):
        return False
    if isinstance(error, exceptions.ModelHTTPError) and not error.in_stream:
        if error.provider_retry_hint is not None:
            return error.provider_retry_hint
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    return isinstance(
        error,
        exceptions.ModelConnectionError
        | exceptions.ModelRateLimitError
        | exceptions.ModelServerError
        | exceptions.ModelUnavailableError
        | exceptions.ModelEmptyResponseError,
    )


def is_busy(error: BaseException | None) -> bool:
    """Whether the server asks all callers to hold back: a rate limit or an overload."""
    if not isinstance(error, exceptions.ModelAPIError) or not is_transient(error):
        return False
    busy = exceptions.ModelRateLimitError | exceptions.ModelUnavailableError
    return isinstance(error, busy) or _status(error) in (429, 503, 529)


def _status(error: BaseException | None) -> int | None:
    return error.status_code if isinstance(error, exceptions.ModelHTTPError) else None


def dooms_every_row(error: BaseException | None) -> bool:
    """Whether this error of one row shows that the other rows of a map would fail too."""
    if isinstance(error, exceptions.FallbackExceptionGroup):
        return all(map(dooms_every_row, error.exceptions))
    if _status(error) in (401, 402) or STILL_BUSY in getattr(error, "__notes__", ()):
        return True
    if isinstance(error, exceptions.ModelAuthenticationError):
        return False  # a 403 may be about one row's content
    return isinstance(error, SetupError | exceptions.ModelNotFoundError | exceptions.ModelQuotaExceededError)


def may_be_an_outage(error: BaseException | None) -> bool:
    """Whether this error says nothing about the row, so that many in succession mean the server is down."""
    if isinstance(error, exceptions.FallbackExceptionGroup):
        return all(may_be_an_outage(each) or dooms_every_row(each) for each in error.exceptions)
    if isinstance(error, exceptions.ModelAuthenticationError | exceptions.ModelRequestTimeout):
        return True
    return isinstance(error, exceptions.ModelAPIError) and is_transient(error)
