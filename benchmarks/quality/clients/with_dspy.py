"""DSPy: `Predict` on a typed signature, and `KNNFewShot` where there are examples."""

import json
from collections.abc import Sequence

import dspy

from benchmarks.quality.clients import MAX_TOKENS, SHOTS, VECTORS, Client, Target, as_answer, result_type
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Suite


def client(suite: Suite, target: Target) -> Client:
    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
    settings = {"api_base": target.url, "temperature": 0, "max_tokens": MAX_TOKENS}
    dspy.configure(lm=dspy.LM(f"openai/{target.model}", model_type="chat", **settings))
    fields = {"text": (str, dspy.InputField()), "answer": (result_type(suite), dspy.OutputField())}
    program = dspy.Predict(dspy.Signature(fields, suite.instructions))
    if suite.examples:
        program = _few_shot(program, suite)
    return lambda text: Result(text, as_answer(program(text=text).answer))


def _few_shot(program: dspy.Predict, suite: Suite) -> dspy.Module:
    vectors = json.loads(VECTORS.read_text(encoding="utf-8"))

    def embed(inputs: Sequence[str]) -> list[list[float]]:
        return [vectors[each.removeprefix("text: ")] for each in inputs]

    examples = [dspy.Example(text=text, answer=answer).with_inputs("text") for text, answer in suite.examples]
    # The labelled examples are shown as they are. Bootstrapping them would take more requests for each row.
    optimizer = dspy.KNNFewShot(
        SHOTS,
        examples,
        dspy.Embedder(embed, caching=False),
        max_bootstrapped_demos=0,
        max_labeled_demos=SHOTS,
    )
    return optimizer.compile(program)
