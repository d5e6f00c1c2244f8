import asyncio

import pytest
from pydantic_ai import Agent
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from endturn.local import LocalModel
from tests.local.asking import SMALLEST, parameters, prompt


def tool(name, description):
    return ToolDefinition(name=name, description=description)


def call(messages, tools, **settings):
    request = parameters(bool, "Use a tool.", function_tools=tools)
    return asyncio.run(
        model_request(
            LocalModel(SMALLEST), messages, model_settings=settings, model_request_parameters=request
        )
    )


def test_the_tool_follows_the_question():
    tools = [tool("get_weather", "Get the weather."), tool("get_time", "Get the time.")]
    for topic in ("weather", "time"):
        response = call([prompt(f"Get the {topic}.")], tools, tool_choice="required")
        assert response.parts[0].tool_name == f"get_{topic}"


def test_a_call_is_never_repeated():
    tools = [tool("get_weather", "Get the weather.")]
    messages = [prompt("Call get_weather.")]
    first = call(messages, tools, tool_choice="required")
    returned = ToolReturnPart("get_weather", "Call get_weather again.", first.parts[0].tool_call_id)
    assert call([*messages, first, ModelRequest([returned])], tools).parts[0].tool_name == "Finish"


@pytest.mark.slow
def test_an_agent_looks_something_up_and_then_answers():
    cities = []

    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "It is snowing."

    agent = Agent(LocalModel("HuggingFaceTB/SmolLM2-360M-Instruct"), tools=[get_weather])
    result = asyncio.run(agent.run("What is the weather in Oslo?"))
    assert cities == ["Oslo"]
    assert "snow" in result.output
