"""In-process models for tests."""

import inspect
import json
import subprocess
import sys
import textwrap
import time
from dataclasses import replace

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel


def call(tool, **arguments):
    return ToolCallPart(tool, json.dumps(arguments))


def success(result):
    return call("MarkTaskSuccessful", result=result)


def raw(arguments):
    return ToolCallPart("MarkTaskSuccessful", arguments)


class Request:
    """What a fake model was sent."""

    def __init__(self, messages, info):
        self.messages, self.info = messages, info
        self.instructions = info.instructions or ""
        self.tools = {tool.name: tool for tool in (*info.function_tools, *info.output_tools)}
        parts = [part for message in messages for part in message.parts]
        self.contents = [part.content for part in parts if isinstance(part, UserPromptPart)]
        self.prompts = [each if isinstance(each, str) else each[0] for each in self.contents]
        self.prompt = self.prompts[-1]
        self.returns = [str(part.content) for part in parts if isinstance(part, ToolReturnPart)]

    @property
    def context(self):
        return json.loads(self.prompts[0].partition("<context>")[2].partition("</context>")[0])

    @property
    def schema(self):
        return self.tools["MarkTaskSuccessful"].parameters_json_schema["properties"]["result"]


class Fake(FunctionModel):
    """Gives its replies in turn, and repeats the last. A reply is a part, text, a list or a function."""

    def __init__(self, *replies, chunk=7, **options):
        super().__init__(self._respond, stream_function=self._stream, **options)
        self.replies, self.requests, self.chunk, self.streamed = replies, [], chunk, 0

    async def _respond(self, messages, info):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(Request(messages, info))
        reply = reply(self.requests[-1]) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, ModelResponse):
            return reply
        parts = reply if isinstance(reply, list) else [reply]
        number = len(self.requests)
        return ModelResponse(
            [
                TextPart(part) if isinstance(part, str) else replace(part, tool_call_id=f"c{number}_{index}")
                for index, part in enumerate(parts)
            ]
        )

    async def _stream(self, messages, info):
        self.streamed += 1
        for index, part in enumerate((await self._respond(messages, info)).parts):
            text = part.content if isinstance(part, TextPart) else part.args
            if isinstance(part, ToolCallPart):
                yield {index: DeltaToolCall(name=part.tool_name, tool_call_id=part.tool_call_id)}
            for at in range(0, len(text), self.chunk):
                piece = text[at : at + self.chunk]
                yield piece if isinstance(part, TextPart) else {index: DeltaToolCall(json_args=piece)}


def answering(*results):
    return Fake(*map(success, results))


def echo():
    """Answers with the first argument."""
    return Fake(lambda request: success(next(iter(request.context.values()))))


def python(code, *flags, timeout=120, **options):
    command = [sys.executable, *flags, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
