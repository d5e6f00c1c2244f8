import pytest
from pydantic_ai import FunctionToolset

from endturn import Agent, using


def unused() -> None:
    """A tool that no test calls."""


@pytest.fixture(params=["direct", "tools", "agent", "direct-streamed", "tools-streamed"])
def every_way(request):
    """Run a test with no tools, on our tool loop and on pydantic-ai's Agent, with and without streaming."""
    tools = [unused] if "tools" in request.param else []
    agent = Agent(toolsets=[FunctionToolset([unused])]) if request.param == "agent" else None
    with using(
        tools=tools, agent=agent, handlers=[lambda event: None] if "streamed" in request.param else []
    ):
        yield request.param
