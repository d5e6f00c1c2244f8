"""endturn: a task function, with every option but the sampling at its default."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import endturn
from benchmarks.quality.clients import MAX_TOKENS, SHOTS, Client, Target, as_answer, result_type
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Suite


def client(suite: Suite, target: Target) -> Client:
    returned = result_type(suite, endturn.Quote if suite.quotes else str)
    function = task_function(suite.instructions, returned, target)
    if suite.examples:
        function = function.with_examples(_examples(suite, returned), shots=SHOTS, embedder="local")
    return partial(ask, function)


def task_function(instructions: str, returned: object, target: Target) -> Any:
    def answer(text: str): ...

    answer.__doc__ = instructions
    answer.__annotations__["return"] = returned
    if not target.url:
        return endturn.task(model=target.model)(answer)
    os.environ.update(OPENAI_BASE_URL=target.url, OPENAI_API_KEY="none")
    settings = {"temperature": 0, "max_tokens": MAX_TOKENS}
    return endturn.task(model=f"openai-chat:{target.model}", model_settings=settings)(answer)


def ask(function: Any, text: str) -> Result:
    task = function.task(text)
    answer = as_answer(task.run())
    if isinstance(answer, Mapping) or not task.probabilities:
        return Result(text, answer)
    return Result(text, answer, confidence=task.probabilities[answer])


def _examples(suite: Suite, returned: Any) -> list[tuple[str, object]]:
    if not isinstance(suite.result, Mapping):
        return list(suite.examples)
    return [
        (text, returned.model_validate(fields, context={"text": text})) for text, fields in suite.examples
    ]
