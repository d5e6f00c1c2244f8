"""Turning a server's complaint about its own model's output into a reply that can be sent back."""

from __future__ import annotations

import re
from decimal import Decimal

from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport

_COMPLAINT = re.compile(
    r"failed to parse (tool call|input at pos)|does not match the expected [\w-]+ format"  # llama.cpp
    r"|error parsing tool call|failed to parse tool|XML syntax error on line"  # Ollama
    r"|tool_use_failed|json_validate_failed|output_parse_failed"  # Groq, Cerebras
    r"|model produced invalid (content|sequence)"  # OpenAI, Bedrock
    r"|malformed_(function_call|model_output|tool_use)",  # gateways to Google and Bedrock
    re.IGNORECASE,
)


class MalformedReplyTransport(WrapperTransport):
    """Some servers report a malformed reply as an HTTP error. This gives it the form that the others use."""

    async def send(self, request: Request) -> ModelResponse:
        try:
            return await self.inner.send(request)
        except ModelAPIError as error:
            if not _COMPLAINT.search(error.message[:2000]):
                raise
            return ModelResponse(
                [],
                usage=RequestUsage(cost=Decimal(0)),  # as for any failed request
                model_name=request.model.model_name,
                provider_name=request.model.system,
                finish_reason="error",
                provider_details={"finish_reason": "malformed_model_output", "finish_message": _words(error)},
            )


def _words(error: ModelAPIError) -> str:
    if isinstance(error.body, dict) and isinstance(message := error.body.get("message"), str):
        return message
    return error.message
