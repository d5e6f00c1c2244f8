"""pydantic-ai: an `Agent` with an output type."""

from pydantic_ai import Agent

from benchmarks.quality.clients import MAX_TOKENS, Client, Target, as_answer, result_type
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Suite


def client(suite: Suite, target: Target) -> Client:
    agent = Agent(
        f"openai-chat:{target.model}",
        output_type=result_type(suite),
        instructions=suite.instructions,
        model_settings={"temperature": 0, "max_tokens": MAX_TOKENS},
    )
    return lambda text: Result(text, as_answer(agent.run_sync(text).output))
