"""instructor: a response model, in its default mode."""

import instructor

from benchmarks.quality.clients import MAX_TOKENS, Client, Target, as_answer, result_type
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Suite


def client(suite: Suite, target: Target) -> Client:
    provider = instructor.from_provider(f"openai/{target.model}")
    response_model = result_type(suite)

    def ask(text: str) -> Result:
        messages = [{"role": "system", "content": suite.instructions}, {"role": "user", "content": text}]
        value = provider.create(
            response_model=response_model, messages=messages, temperature=0, max_tokens=MAX_TOKENS
        )
        return Result(text, as_answer(value))

    return ask
