"""endturn's `learn`: a classifier trained on the examples, with no language model."""

from functools import partial

from benchmarks.quality.clients import Client, Target, result_type
from benchmarks.quality.clients.with_endturn import ask, task_function
from benchmarks.quality.suite import Suite


def client(suite: Suite, target: Target) -> Client:
    function = task_function(suite.instructions, result_type(suite), target)
    return partial(ask, function.learn(suite.examples))
