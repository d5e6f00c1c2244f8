"""A floor: pydantic-ai's `Model` on the SDK's aiohttp transport, with nothing above it."""

from collections.abc import Callable
from typing import Any

from openai import DefaultAioHttpClient
from pydantic_ai import ModelRequest, ToolDefinition
from pydantic_ai.direct import model_request
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.libraries.floor import TOOL, arguments_of
from benchmarks.workloads import Workload


def async_function(workload: Workload) -> Callable[[str], Any]:
    model = OpenAIChatModel("mock", provider=OpenAIProvider(http_client=DefaultAioHttpClient()))
    arguments = arguments_of(workload)
    tool = ToolDefinition(name=TOOL, parameters_json_schema=arguments.model_json_schema(), kind="output")
    parameters = ModelRequestParameters(output_mode="tool", output_tools=[tool], allow_text_output=False)

    async def call(text: str) -> Any:
        request = ModelRequest.user_text_prompt(text, instructions=workload.instructions)
        response = await model_request(model, [request], model_request_parameters=parameters)
        return arguments.model_validate_json(response.tool_calls[0].args).result

    return call
