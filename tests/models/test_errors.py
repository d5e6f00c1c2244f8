"""What servers say when something is wrong, and what callers are told."""

import os
import re
import socket
import sys
import traceback
import tracemalloc
from unittest.mock import Mock

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.exceptions import ModelRequestTimeout
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from endturn import LimitExceeded, OutputTruncated, SetupError, TaskFailed, run
from endturn.limits import MAX_CHARACTERS
from endturn.models.errors import exceeds_context_window, malformed_reason, provider_errors, require_finished
from endturn.models.transport import send
from tests.models.sending import in_loop, request_for


class Listener:
    async def on_event(self, event):
        pass

    def start_over(self):
        return True


async def failure(request, kind=TaskFailed):
    with pytest.raises(kind) as caught, provider_errors("mock"):
        require_finished(await send(request))
    return caught.value


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens."),
        (400, "Your input exceeds the context window of this model. Please adjust your input and try again."),
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
        (400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
        (400, "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        (500, "Context size has been exceeded."),
        (400, "The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
        (500, "the input length exceeds the context length"),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."),
        (413, "Request exceeds the maximum allowed number of bytes."),
    ],
)
@in_loop
async def test_a_full_context_window_is_recognised_and_not_retried(server, status, message):
    server.reset(default={"action": str(status), "error": {"message": message}})
    error = await failure(await request_for())
    assert exceeds_context_window(error)
    assert message in str(error)
    assert "Send less" in str(error)
    assert server.stats.requests == 1


@pytest.mark.parametrize("step", ["400", "429", "length"])
@in_loop
async def test_other_faults_are_no_full_context_window(server, step):
    server.reset(default=step, retry_after=0.001)
    assert not exceeds_context_window(await failure(await request_for()))


@pytest.mark.parametrize(
    ("finish", "details", "kind", "says"),
    [
        ("content_filter", {"refusal": "I cannot\nhelp."}, TaskFailed, "the model refused: I cannot help."),
        ("content_filter", {"finish_reason": "refusal"}, TaskFailed, "the model refused"),
        ("content_filter", {"finish_reason": "RECITATION"}, TaskFailed, r"filter stopped .*\(RECITATION\)"),
        ("length", {"finish_reason": "model_context_window_exceeded"}, OutputTruncated, "context window"),
        ("length", {"finish_reason": "max_tokens"}, OutputTruncated, "Raise max_tokens"),
        ("error", {"finish_reason": "LANGUAGE"}, TaskFailed, r"with an error \(LANGUAGE\)"),
    ],
)
def test_an_unfinished_reply_is_told_in_the_providers_words(finish, details, kind, says):
    with pytest.raises(kind, match=says) as caught:
        require_finished(ModelResponse([], finish_reason=finish, provider_details=details))
    assert exceeds_context_window(caught.value) == (says == "context window")


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (500, {"message": "Failed to parse tool call arguments as JSON: parse error at line 1"}),
        (500, {"message": "error parsing tool call: raw='{', err=unexpected end of JSON input"}),
        (400, {"message": "Failed to call a function.", "code": "tool_use_failed"}),
    ],
)
@in_loop
async def test_an_http_error_about_a_malformed_reply_becomes_that_reply(server, status, error):
    server.reset(default={"action": str(status), "error": error})
    response = await send(await request_for())
    require_finished(response)
    assert error["message"] in malformed_reason(response)
    assert server.stats.requests == 1


@pytest.mark.parametrize("status", ["401", "500"])
@in_loop
async def test_an_echoed_key_is_masked_in_the_error_and_all_its_causes(server, monkeypatch, status):
    key, token = "-".join(["sk", "0123456789abcdef"]), "-".join(["gateway", "0123456789"])
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.reset(default={"action": status, "error": {"message": f"Wrong key $KEY or {token}"}})
    settings = {"max_retries": 0, "extra_headers": {"x-gateway-token": token}}
    error = await failure(await request_for(settings=settings))
    cause = error.__cause__
    shown = "".join(traceback.format_exception(error)) + repr([cause, vars(cause), vars(cause.__cause__)])
    assert "Wrong key *** or ***" in str(error)
    assert key not in shown
    assert token not in shown


@pytest.mark.parametrize("listener", [None, Listener()], ids=["whole", "streamed"])
@in_loop
async def test_an_echoed_key_is_masked_before_a_span_records_it(server, monkeypatch, listener):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setenv("ENDTURN_TRACE_CONTENT", "1")
    server.reset(default={"action": "401", "error": {"message": "Wrong key $KEY"}})
    await failure(await request_for(listener=listener))
    [span] = exporter.get_finished_spans()
    assert "Wrong key ***" in span.status.description
    assert os.environ["OPENAI_API_KEY"] not in span.to_json()


@pytest.mark.parametrize(
    ("model", "step", "says"),
    [
        ("openai-chat:mock", "404", r"the server's address, which usually ends in /v1$"),
        ("openai:mock", "ok", r'only Chat Completions, write "openai-chat:mock"$'),
        (
            "openai-chat:mock",
            {"body": '{"error": "No such path"}'},
            r"failed: No such path. Check the server",
        ),
        (
            "openai-chat:mock",
            {"body": "<html>", "type": "text/html"},
            r"JSON data. Check the server's address",
        ),
    ],
)
@in_loop
async def test_a_wrong_address_is_named_as_a_cause(server, model, step, says):
    server.reset(default=step)
    assert re.search(says, str(await failure(await request_for(model))))


@pytest.mark.parametrize(
    ("model", "says"),
    [
        ("openai-chat:mock", r"must start with http:// or https://\.$"),
        ("openai-cht:gpt-6.1-sol", r"Did you mean 'openai-chat:gpt-6.1-sol'\?$"),
        ("anthropic:claude-sonnet-4-6", r"ANTHROPIC_API_KEY.* provider\.$"),
    ],
)
@in_loop
async def test_a_model_that_is_set_up_wrongly_is_refused_before_any_request(server, monkeypatch, model, says):
    monkeypatch.setenv("OPENAI_BASE_URL", server.base_url.removeprefix("http://"))
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with pytest.raises(SetupError, match=says):
        await request_for(model)


@pytest.mark.parametrize("model", ["openai-chat:mock", "ollama:mock", "vllm:mock"])
@in_loop
async def test_a_missing_sdk_is_told_as_our_extra(monkeypatch, model):
    monkeypatch.setattr("endturn.models.clients.infer_provider_class", Mock(side_effect=ImportError))
    with pytest.raises(SetupError, match="endturn's `openai` extra"):
        await request_for(model)


@pytest.mark.parametrize(
    "part", [TextPart, lambda text: ToolCallPart("MarkTaskSuccessful", {"result": text})]
)
def test_the_reply_limit_holds_for_a_model_of_ones_own(part):
    model = FunctionModel(lambda *_: ModelResponse([part("a" * (MAX_CHARACTERS + 1))]))
    with pytest.raises(LimitExceeded, match="the reply is longer"):
        run("Say it.", model=model)


@in_loop
async def test_a_stream_of_many_parts_meets_the_reply_limit(monkeypatch):
    async def calls(*_):
        for index in range(100):
            yield {index: DeltaToolCall("final", "a" * 100)}

    monkeypatch.setattr("endturn.models.reply_size.MAX_CHARACTERS", 1000)
    await failure(await request_for(FunctionModel(stream_function=calls), listener=Listener()), LimitExceeded)


@pytest.mark.parametrize("warm_up", [0, 4], ids=["usual", "compiled"])
@in_loop
async def test_a_server_that_trickles_meets_the_deadline(server, monkeypatch, warm_up):
    request = await request_for()
    for _ in range(warm_up):
        await send(request)
    monkeypatch.setattr("endturn.models.transports.deadline._SECONDS", 0.3)
    server.reset(default="trickle")
    error = await failure(request)
    assert isinstance(error.__cause__, ModelRequestTimeout)
    assert "request_timeout" in str(error)


@pytest.mark.parametrize("way", ["usual", "compiled", "streamed", "proxied"])
@in_loop
async def test_the_reply_limit_bounds_memory(server, monkeypatch, way):
    monkeypatch.setattr("endturn.models.http._MOST_BYTES", 2_000_000)
    if way == "proxied":
        monkeypatch.setenv("HTTP_PROXY", server.base_url.removesuffix("/v1"))
        monkeypatch.setenv("NO_PROXY", "")
    request = await request_for(listener=Listener() if way == "streamed" else None)
    for _ in range(4 if way == "compiled" else 1):
        await send(request)
    server.reset(default="flood")
    tracemalloc.start()
    try:
        error = await failure(request, LimitExceeded)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "the reply is longer than" in str(error)
    assert peak < 40_000_000
    assert server.stats.requests == 1


@in_loop
async def test_a_refused_connection_is_told_as_one(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as gone:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{gone.getsockname()[1]}/v1")
    error = await failure(await request_for(settings={"max_retries": 0}))
    assert "ConnectionRefusedError" in str(error)
    assert "Check that the server is up" in str(error)


@in_loop
async def test_a_socks_proxy_without_its_package_is_refused(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", server.base_url.replace("http", "socks5").removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "")
    assert "socksio" in str(await failure(await request_for(), SetupError))
    assert server.stats.connections == 0
