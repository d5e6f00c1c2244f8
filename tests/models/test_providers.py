"""What each provider's real SDK sends and reads, for models given by name, on a loopback server."""

import asyncio
import json
import re
import traceback
from pathlib import Path
from typing import Any, Literal

import pytest
from pydantic import create_model
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import known_model_names
from pydantic_ai.providers import infer_provider_class

from endturn import Usage
from endturn.models.errors import malformed_reason, require_finished
from endturn.models.transport import send
from tests.models.sending import in_loop, json_mode, prompt, request_for, tool_mode
from tests.models.test_errors import Listener

ROOT = Path(__file__).parents[2]
CLAUDE, GEMINI = "anthropic:claude-sonnet-5-5", "google:gemini-3.8-flash"
SHORT = {"max_tokens": 2000}  # or pydantic-ai streams from Anthropic
CLAUDE_REPLY = {
    "id": "msg",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-5-5",
    "content": [{"type": "text", "text": "Hello."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 2000},
}


def gemini_reply(**candidate):
    content = {"role": "model", "parts": [{"text": "Hello."}]}
    return {
        "candidates": [candidate or {"content": content, "finishReason": "STOP"}],
        "modelVersion": "gemini-3.8-flash",
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


def whole(reply):
    return {"body": json.dumps(reply)}


def sent(server, index=-1):
    return json.loads(server.records[index]["body"])


@pytest.fixture(autouse=True)
def every_provider(server, monkeypatch):
    for variable in (
        "ANTHROPIC_BASE_URL",
        "GOOGLE_GEMINI_BASE_URL",
        "VLLM_BASE_URL",
        "AZURE_OPENAI_ENDPOINT",
    ):
        monkeypatch.setenv(variable, server.base_url.removesuffix("/v1"))
    for variable in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "test-key")
    monkeypatch.setenv("OPENAI_API_VERSION", "2026-01-01")


@pytest.mark.parametrize(
    ("model", "variable", "reply"),
    [
        (GEMINI, "GEMINI_API_KEY", whole(gemini_reply())),
        (CLAUDE, "ANTHROPIC_API_KEY", whole(CLAUDE_REPLY)),
        ("azure:mock", "AZURE_OPENAI_API_KEY", "ok"),
        ("openai-chat:mock", "OPENAI_API_KEY", "ok"),
    ],
    ids=["google", "anthropic", "azure", "openai"],
)
@in_loop
async def test_a_corrected_key_takes_effect(server, monkeypatch, model, variable, reply):
    server.reset(default=reply)
    parameters = json_mode()
    for key in ["the-wrong-key"] * 4 + ["the-right-key"]:
        monkeypatch.setenv(variable, key)
        await send(await request_for(model, parameters=parameters, settings=SHORT))
        assert key in str(server.records[-1]["headers"])


@pytest.mark.parametrize(("model", "variable"), [(GEMINI, "GEMINI_API_KEY"), (CLAUDE, "ANTHROPIC_API_KEY")])
@in_loop
async def test_an_echoed_key_is_masked(server, monkeypatch, model, variable):
    key = "-".join(["key", "0123456789"])
    monkeypatch.setenv(variable, key)
    server.reset(default={"action": "401", "error": {"message": f"Not {key}"}, "body": None})
    with pytest.raises(ModelHTTPError, match=r"Not \*\*\*") as caught:
        await send(await request_for(model))
    assert key not in "".join(traceback.format_exception(caught.value))


@in_loop
async def test_geminis_malformed_call_is_a_reply_to_send_back(server):
    server.reset(default=whole(gemini_reply(finishReason="MALFORMED_FUNCTION_CALL")))
    response = await send(await request_for(GEMINI))
    require_finished(response)
    assert "MALFORMED_FUNCTION_CALL" in malformed_reason(response)


def turn(call_id, *thinking):
    call = ToolCallPart("final", {"result": "a"}, call_id)
    return [
        prompt(),
        ModelResponse([*thinking, call], provider_name="anthropic" if thinking else "google"),
        ModelRequest([ToolReturnPart("final", "Done.", call_id)]),
    ]


@in_loop
async def test_claude_gets_ids_that_it_accepts(server):
    server.reset(default=whole(CLAUDE_REPLY))
    await send(await request_for(CLAUDE, [*turn("functions.final:0"), prompt()], settings=SHORT))
    _, reply, result, _ = sent(server)["messages"]
    assert re.fullmatch(r"[\w-]+", reply["content"][0]["id"])
    assert result["content"][0]["tool_use_id"] == reply["content"][0]["id"]


@pytest.mark.parametrize("joined", [False, True])
@in_loop
async def test_mistral_gets_its_ids_and_alternating_roles_on_any_server(server, joined):
    messages = [*turn("toolu_0123456789abcdef"), prompt(), prompt()]
    if joined:
        messages[2:4] = [ModelRequest([*messages[2].parts, UserPromptPart("Again.")])]
    await send(await request_for("vllm:mistralai/Mistral-Small-3.2", messages))
    messages = sent(server)["messages"]
    roles = " ".join(message["role"] for message in messages)
    assert roles == "system user assistant tool assistant user assistant user"
    assert re.fullmatch(r"[a-zA-Z0-9]{9}", messages[3]["tool_call_id"])


@in_loop
async def test_claude_is_sent_only_the_thinking_of_the_turn_under_way(server):
    def thinking(signature):
        return ThinkingPart("Hm.", signature=signature, provider_name="anthropic")

    server.reset(default=whole(CLAUDE_REPLY))
    messages = [*turn("a", thinking("signed-earlier")), *turn("b", thinking("signed-now"))]
    await send(await request_for(CLAUDE, messages, settings=SHORT))
    assert "signed-earlier" not in server.records[-1]["body"]
    assert "signed-now" in server.records[-1]["body"]


@in_loop
async def test_claude_is_asked_to_stream_a_calls_arguments_as_it_writes_them(server):
    events = [
        {"type": "message_start", "message": CLAUDE_REPLY | {"content": []}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    server.reset(default={"body": body, "type": "text/event-stream"})
    await send(await request_for(CLAUDE, listener=Listener()))
    assert sent(server)["tools"][0]["eager_input_streaming"] is True


@in_loop
async def test_gemini_streams(server):
    body = f"data: {json.dumps(gemini_reply())}\r\n\r\n" * 2
    server.reset(default={"body": body, "type": "text/event-stream"})
    assert (await send(await request_for(GEMINI, listener=Listener()))).text == "Hello.Hello."


async def cache_marks(server, **options):
    """Where a request to Claude asks for caching."""
    server.reset(default=whole(CLAUDE_REPLY))
    options["settings"] = SHORT | options.get("settings", {})
    await send(await request_for(CLAUDE, **options))
    body = sent(server)
    return {name for name, value in body.items() if "cache_control" in json.dumps({name: value})}


@in_loop
async def test_the_prompt_cache_is_asked_for_only_where_it_will_be_read(server):
    row = {"prefix_is_reused": True, "slots": asyncio.Semaphore()}
    assert await cache_marks(server) == set()
    assert await cache_marks(server, **row) <= {"system", "tools"}
    assert "system" in await cache_marks(server, **row)
    assert await cache_marks(server, prefix_is_reused=True) & {"cache_control", "messages"}
    assert await cache_marks(server, **row, settings={"cache": False}) == set()


@in_loop
async def test_examples_are_cached_once_they_repeat(server):
    row = {"prefix_is_reused": True, "slots": asyncio.Semaphore(), "parameters": tool_mode()}
    examples = turn("a")
    assert "messages" not in await cache_marks(server, messages=[*examples, prompt()], **row)
    assert "messages" in await cache_marks(server, messages=[*examples, prompt()], **row)
    assert "cache_control" not in json.dumps(sent(server)["messages"][-1])
    assert "messages" not in await cache_marks(server, messages=[*turn("b"), prompt()], **row)


@in_loop
async def test_usage_has_the_tokens_read_from_the_prompt_cache(server):
    usage = Usage()
    await cache_marks(server, usages=[usage])
    assert usage.cache_read_tokens == 2000


def nested(levels):
    return create_model("Level", inner=(nested(levels - 1), ...)) if levels else int


@pytest.mark.parametrize("mode", [tool_mode, json_mode])
@pytest.mark.parametrize(
    ("field", "is_strict"),
    [
        (Literal["a", "b"], True),
        (list[nested(2)] | None, True),
        (Literal['13"', "15"], False),
        (Literal["two\nlines"], False),
        (Literal[1, "one"], False),
        (Any, False),
        (tuple[int, str], False),
        (Literal[tuple(range(1001))], False),
        (Literal[tuple(f"{n:060}" for n in range(300))], False),
    ],
    ids=range(9),
)
@in_loop
async def test_strict_mode_is_claimed_only_where_openai_allows_it(server, mode, field, is_strict):
    server.reset(default={"value": {}})
    schema = create_model("Result", result=(field, ...)).model_json_schema()
    await send(await request_for("openai-chat:gpt-4o", parameters=mode(schema)))
    assert ('"strict":true' in server.records[-1]["body"]) == is_strict


def job(status):
    call = {"type": "function_call", "id": "fc", "call_id": "call", "name": "final", "arguments": "{}"}
    reply = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-4o", "background": True}
    return whole(reply | {"status": status, "output": [call] if status == "completed" else []})


@pytest.fixture
def background(monkeypatch):
    def delay(model, response):
        return 0.01 if response.state == "suspended" else None

    monkeypatch.setattr("pydantic_ai.models.openai.OpenAIResponsesModel.continuation_delay", delay)
    return lambda **more: request_for("openai:gpt-4o", settings={"openai_background": True}, **more)


@in_loop
async def test_a_background_job_is_submitted_once_and_waited_for(server, background):
    server.reset(script=[job("queued"), "500", job("in_progress"), job("completed")])
    usage = Usage()
    assert (await send(await background(usages=[usage]))).tool_calls
    assert [record["path"] for record in server.records] == ["/v1/responses", *["/v1/responses/resp_1"] * 3]
    assert usage.requests == 1


@in_loop
async def test_an_abandoned_background_job_is_cancelled(server, background):
    server.reset(default=job("queued"))
    sending = asyncio.create_task(send(await background()))
    while server.stats.requests < 2:
        await asyncio.sleep(0.01)
    sending.cancel()
    await asyncio.wait([sending])
    assert "/v1/responses/resp_1/cancel" in [record["path"] for record in server.records]


def test_no_model_that_we_name_is_deprecated():
    patterns = (
        "README.md",
        "docs/*.md",
        "examples/**/*.py",
        "examples/**/*.md",
        "dsl/**/*.py",
        "plugins/**/*.py",
    )
    texts = [path.read_text(encoding="utf-8") for pattern in patterns for path in ROOT.glob(pattern)]
    names = set(
        re.findall(r"\b(openai|anthropic|google)[\w-]*:((?:gpt|o\d|claude|gemini)[\w.-]*\w)", str(texts))
    )
    assert names
    for provider, name in sorted(names):
        assert f"{provider}:{name}" in known_model_names()  # which leaves out those that are retired
        assert not infer_provider_class(provider).model_profile(name).get("deprecation"), name
