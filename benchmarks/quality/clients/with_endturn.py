"""endturn: a task function, with every option but the sampling at its default."""

import os

import endturn
from benchmarks.quality.clients import MAX_TOKENS, SHOTS, Client, Target, as_answer, result_type
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Field, Suite


def client(suite: Suite, target: Target) -> Client:
    def answer(text: str): ...

    returned = result_type(suite, endturn.Quote) if suite.quotes else result_type(suite)
    answer.__doc__, answer.__annotations__["return"] = suite.instructions, returned
    function = endturn.task(model=target.model)(answer)
    if target.url:
        os.environ.update(OPENAI_BASE_URL=target.url, OPENAI_API_KEY="none")
        settings = {"temperature": 0, "max_tokens": MAX_TOKENS}
        function = function.with_options(model=f"openai-chat:{target.model}", model_settings=settings)
    if suite.examples and isinstance(suite.result, Field):
        function = function.with_examples(suite.examples, shots=SHOTS, embedder="local")
    elif suite.examples:
        records = [
            (text, returned.model_validate(fields, context={"text": text})) for text, fields in suite.examples
        ]
        function = function.with_examples(records, shots=SHOTS)

    def ask(text: str) -> Result:
        task = function.task(text)
        value = task.run()
        confidence = None
        if isinstance(suite.result, Field) and task.probabilities:
            confidence = task.probabilities[value]
        return Result(text, as_answer(value), confidence)

    return ask
