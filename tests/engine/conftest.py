import pytest

from endturn import using


def unused() -> None:
    """A tool that no test calls."""


@pytest.fixture(params=["direct", "agent", "direct-streamed", "agent-streamed"])
def every_way(request):
    """Run a test on both agentlets, with and without streaming."""
    tools = [unused] if "agent" in request.param else []
    with using(tools=tools, handlers=[lambda event: None] if "streamed" in request.param else []):
        yield request.param
