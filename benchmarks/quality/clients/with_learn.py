"""endturn's `learn`: a classifier trained on the examples, with no language model."""

from functools import partial

from benchmarks.quality.clients import Client, Target
from benchmarks.quality.clients.with_endturn import ask, task_function
from benchmarks.quality.suite import Suite


def client(suite: Suite, target: Target) -> Client:
    return partial(ask, task_function(suite, target).learn(suite.examples))
