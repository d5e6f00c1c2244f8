"""A floor: HTTP written by hand on kept-alive sockets. It shows what the mock server can bear."""

import asyncio
import json
import os
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from benchmarks.libraries.floor import TOOL, arguments_of
from benchmarks.workloads import Workload


def async_function(workload: Workload) -> Callable[[str], Any]:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    arguments = arguments_of(workload)
    tools = [{"type": "function", "function": {"name": TOOL, "parameters": arguments.model_json_schema()}}]
    system = {"role": "system", "content": workload.instructions}
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def call(text: str) -> Any:
        request = {"model": "mock", "tools": tools, "messages": [system, {"role": "user", "content": text}]}
        body = json.dumps(request, separators=(",", ":")).encode()
        reader, writer = idle.pop() if idle else await asyncio.open_connection(url.hostname, url.port)
        head = f"POST {url.path}/chat/completions HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        length = (await reader.readuntil(b"\r\n\r\n")).partition(b"Content-Length:")[2].split()[0]
        message = json.loads(await reader.readexactly(int(length)))["choices"][0]["message"]
        idle.append((reader, writer))
        return arguments.model_validate_json(message["tool_calls"][0]["function"]["arguments"]).result

    return call
