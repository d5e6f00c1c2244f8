"""The libraries that are compared, and the suites that each takes part in."""

from benchmarks.environments import ENDTURN, INSTRUCTOR, PYDANTIC_AI, Library
from benchmarks.quality.clients import Target
from benchmarks.quality.suite import Suite

LIBRARIES = (ENDTURN, INSTRUCTOR, PYDANTIC_AI)


def takes_part(library: Library, suite: Suite, target: Target) -> bool:
    if library is ENDTURN:
        return True
    return bool(target.url) and not suite.quotes and not suite.examples and suite.group != "no-label"
