"""endturn with a `Scored` result, for which it asks a server for logprobs."""

from benchmarks.quality.clients import Client, Target, result_type
from benchmarks.quality.clients.with_endturn import task_function
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Suite
from endturn import Scored


def client(suite: Suite, target: Target) -> Client:
    function = task_function(suite.instructions, Scored[result_type(suite)], target)

    def ask(text: str) -> Result:
        scored = function(text)
        return Result(text, scored.value, scored.confidence)

    return ask
