"""A model that answers at once, in this process, so that only the library's own work is left."""

import json

from pydantic_ai import ModelMessage, ModelResponse, RequestUsage, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from benchmarks.probes.job import Job, expect
from tests.mock_openai import Generator


class Fake:
    """For one result type: it makes up its answer once."""

    def __init__(self) -> None:
        self.model = FunctionModel(self._answer)
        self._requests = 0
        self._arguments = ""

    async def _answer(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        self._requests += 1
        tool = info.output_tools[0]
        self._arguments = self._arguments or json.dumps(Generator().value(tool.parameters_json_schema))
        # Without a usage, FunctionModel would spend time on estimating one.
        usage = RequestUsage(input_tokens=100, output_tokens=10)
        return ModelResponse([ToolCallPart(tool.name, self._arguments, "call")], usage=usage)

    def counting(self, job: Job, requests: int) -> Job:
        """The job, with a check that it makes this many requests from now on."""
        self._requests = 0

        def check(outcome: object) -> dict[str, float] | None:
            expect("the number of requests", self._requests, requests)
            return job.check(outcome)

        return Job(job.run, check)
