"""Testing code that calls task functions. The pytest plugin, `endturn_pytest`, is built on this."""

from endturn.testing.fakes import FakeTasks
from endturn.testing.takeover import override

__all__ = ["FakeTasks", "override"]
