from collections.abc import Callable
from typing import Any

from pydantic_ai import Agent

from benchmarks.workloads import Workload

MODEL = "openai-chat:mock"


def _agent(workload: Workload, model: Any = MODEL, **options: Any) -> Agent[None, Any]:
    return Agent(model, output_type=workload.result_type, instructions=workload.instructions, **options)


def function(workload: Workload, **options: Any) -> Callable[[str], Any]:
    agent = _agent(workload, name="answer", **options)
    return lambda text: agent.run_sync(text).output


def async_function(workload: Workload, **options: Any) -> Callable[[str], Any]:
    agent = _agent(workload, name="answer", **options)

    async def call(text: str) -> Any:
        return (await agent.run(text)).output

    return call


def with_history(workload: Workload, history: list[Any]) -> Callable[[str], Any]:
    agent = _agent(workload, name="answer")

    async def call(text: str) -> Any:
        result = await agent.run(text, message_history=history)
        history.extend(result.new_messages())
        return result.output

    return call
