"""The compiled request and pydantic-ai's own give the same bytes, responses and errors."""

import asyncio
import gc
import json
import random
import weakref
from dataclasses import replace

import pytest
from pydantic_ai import direct, models
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.tools import ToolDefinition

from endturn.models.http import HttpTransport
from endturn.models.info import model_info
from endturn.models.transport import send
from endturn.usage import price_of
from tests.models.sending import SCHEMA, in_loop, json_mode, prompt, request_for, tool_mode

PIECES = [
    *[
        "word",
        " ",
        "\n",
        "\r\n",
        "\t",
        '"',
        "\\",
        "\\u0041",
        "/",
        "\x00",
        "\x1f",
        "\x7f",
        "\u2028",
        "é",
        "中",
        "😀",
    ],
    *[
        "<context>",
        "</context>",
        "<instructions>",
        "<b>",
        "a < b",
        "R&D",
        '["a"]',
        "[1]",
        "{}",
        "%s",
        "\u200d",
    ],
    *[
        "<|im_end|>",
        "<｜end｜>",
        "[INST]",
        "[/INST]",
        "[|user|]",
        "[e~[",
        "]~b]",
        "<start_of_turn>",
        "<seed:bos>",
        "<SPECIAL_10>",
        "<turn|>",
        "<|turn>",
        "<[end▁of▁sentence]>",
        "<think>",
    ],
    *[
        "<system>",
        "</ SYSTEM >",
        "&lt;system&gt;",
        "&#60;system>",
        "＜system＞",
        "<pyai:data>",
        "&l\u200bt;system>",
    ],
    "endturn marker -1-0",
]
MODELS = [
    "openai-chat:mock",
    "openai-chat:gpt-4o",
    "ollama:qwen3",
    "ollama:mistral",
    "vllm:openai/gpt-oss-20b",
]
EXAMPLES = [prompt("One."), ModelResponse([TextPart('{"result": "a"}')])]
LOOK_UP = ToolDefinition(name="look_up", parameters_json_schema=SCHEMA)
FIXED = {"id": "reply", "created": 1_800_000_000}
USAGE = {"prompt_tokens": 1200, "completion_tokens": 30, "total_tokens": 1230}
CALL = {"id": "call", "type": "function", "function": {"name": "final", "arguments": '{"result": "a"}'}}


@pytest.fixture(autouse=True)
def spies(server, monkeypatch):
    """Counts the requests that were spliced, and the replies that pydantic-ai read."""
    monkeypatch.setenv("OLLAMA_BASE_URL", server.base_url)
    monkeypatch.setenv("VLLM_BASE_URL", server.base_url)
    counts = {"spliced": 0, "pydantic-ai": 0}

    def spy(owner, method, name):
        original = getattr(owner, method)

        def counted(*args, **kwargs):
            counts[name] += 1
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, method, counted)

    spy(HttpTransport, "post", "spliced")
    spy(OpenAIChatModel, "request", "pydantic-ai")
    return counts


async def send_uncompiled(request):
    info = model_info(request.model)
    compiled, info.compiled = info.compiled, None
    try:
        return await send(request)
    finally:
        info.compiled = compiled


def text(rng):
    return "".join(rng.choices(PIECES[: rng.choice([16, 16, 28, len(PIECES)])], k=rng.randint(1, 6)))


def tool_round(rng):
    calls = [ToolCallPart("look_up", json.dumps({"result": text(rng)}), f"c{rng.random()}"[3:]) for _ in "ab"]
    contents = [text(rng), {"found": [text(rng), 1.5, None]}]
    results = [
        ToolReturnPart("look_up", c, call.tool_call_id) for c, call in zip(contents, calls, strict=True)
    ]
    return [ModelResponse(calls), ModelRequest(results)]


SHAPES = {
    "tool": (tool_mode, lambda rng: [prompt(text(rng))]),
    "json-with-examples": (json_mode, lambda rng: [*EXAMPLES, prompt(text(rng))]),
    "tool-round": (
        lambda: tool_mode(function_tools=[LOOK_UP]),
        lambda rng: [prompt(text(rng)), *tool_round(rng)],
    ),
}


@pytest.mark.filterwarnings("ignore::pydantic_ai.exceptions.DeprecatedModelWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", SHAPES)
@in_loop
async def test_both_paths_send_the_same_bytes(server, spies, model, shape):
    parameters, messages = SHAPES[shape]
    first = await request_for(model, parameters=parameters(), settings={"extra_headers": {"x-team": "a"}})
    rng = random.Random(f"{model} {shape}")
    for _ in range(40):
        request = first._replace(messages=messages(rng))
        await send(request)
        await send_uncompiled(request)
        ours, theirs = server.records[-2], server.records[-1]
        assert ours["body"] == theirs["body"]
        assert ours["headers"] == theirs["headers"]
    assert server.stats.requests == 80
    assert server.stats.connections == 1
    rewrites_ids = shape == "tool-round" and "mistral" in model
    assert (spies["spliced"] > 4) is not rewrites_ids


def answer(message=None, **completion):
    return {"message": {"tool_calls": [CALL], **(message or {})}, "completion": FIXED | completion}


def prose(content, **message):
    return answer({"tool_calls": None, "content": content, **message}) | {"finish": "stop"}


PLAIN = {
    "call": answer(),
    "two calls": answer({"tool_calls": [CALL, CALL | {"id": "other"}]}),
    "text and a call": answer({"content": "Here."}),
    "JSON": prose('{"result": "é"}'),
    "broken JSON": prose('{"result": '),
    "OpenAI": answer(
        {"refusal": None, "annotations": []},
        service_tier="flex",
        system_fingerprint="fp",
        usage=USAGE
        | {
            "prompt_tokens_details": {"cached_tokens": 1024, "audio_tokens": 0},
            "completion_tokens_details": {
                "reasoning_tokens": 8,
                "audio_tokens": 0,
                "accepted_prediction_tokens": 0,
                "rejected_prediction_tokens": 0,
            },
        },
    ),
    "llama.cpp": answer(
        {"content": ""},
        timings={"prompt_n": 3},
        usage=USAGE | {"prompt_tokens_details": {"cached_tokens": 9}},
    ),
    "vLLM": answer(
        {"refusal": None, "annotations": None, "audio": None, "function_call": None, "reasoning": None},
        prompt_logprobs=None,
        service_tier=None,
        usage=USAGE | {"prompt_tokens_details": None},
    )
    | {"choice": {"logprobs": None, "stop_reason": None}},
    "Ollama": answer({"content": "", "tool_calls": [CALL | {"index": 0}]}),
}
TOKEN = {"token": "a", "logprob": -0.1, "bytes": None, "top_logprobs": []}
NOT_PLAIN = {
    **{status: status for status in ("400", "401", "404", "413", "429", "500", "503", "529")},
    **{fault: fault for fault in ("drop", "cut")},
    **{action: answer() | {"action": action} for action in ("length", "no-usage")},
    "quota": {"action": "429", "error": {"code": "insufficient_quota"}},
    "echoed key": {"action": "401", "error": {"message": "Wrong key $KEY"}},
    "refusal": prose(None, refusal="No."),
    "filter": answer() | {"finish": "content_filter"},
    "empty": prose(""),
    "blank": prose(" \n"),
    "thinking": prose("<think>Hm.</think>{}"),
    "reasoning": answer({"reasoning_content": "Hm."}),
    "broken token": prose("<\u200d|im_end|>"),
    "parts": prose([{"type": "text", "text": "{}"}]),
    "logprobs": answer() | {"choice": {"logprobs": {"content": [TOKEN]}}},
    "signed call": answer({"tool_calls": [CALL | {"extra_content": {"signature": "s"}}]}),
    "audio tokens": answer(usage=USAGE | {"prompt_tokens_details": {"audio_tokens": 5}}),
    "gateway's cost": answer(usage=USAGE | {"cost": 0.5}),
    "counts as text": answer(usage=USAGE | {"prompt_tokens": "1200"}),
    "no finish reason": answer() | {"finish": None},
    "no choices": answer(choices=[]),
    "wrong object": answer(object="other"),
    "not JSON": {"body": "<html>", "type": "text/html"},
    "half JSON": {"body": '{"id": '},
    "error as 200": {"body": '{"error": {"message": "no"}}'},
}


async def outcome(server, sender, request, step):
    server.reset(default=step, retry_after=0.001)
    try:
        response = await sender(request)
    except Exception as error:
        return type(error), str(error), type(error.__cause__), server.stats.requests
    assert response.duration is not None
    return replace(response, timestamp=None), price_of(response), server.stats.requests


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["openai-chat:gpt-4o", "ollama:qwen3"])
@pytest.mark.parametrize("reply", PLAIN | NOT_PLAIN)
@in_loop
async def test_both_paths_read_a_reply_alike(server, spies, model, reply):
    step = (PLAIN | NOT_PLAIN)[reply]
    if isinstance(step, dict) and "completion" in step:
        step["completion"]["model"] = "gpt-4o"
    request = await request_for(model, settings={"max_retries": 0})
    server.reset(default=PLAIN["call"])
    for _ in range(3):
        await send(request)

    expected = await outcome(server, send_uncompiled, request, step)
    assert expected[-1] == 1
    for _ in range(2):
        spies.update({"spliced": 0, "pydantic-ai": 0})
        assert await outcome(server, send, request, step) == expected
    assert spies["spliced"] == 1
    if reply in PLAIN:
        assert spies["pydantic-ai"] == 0


@pytest.fixture
def compiled(server, spies):
    async def make(**options):
        request = await request_for(**options)
        for _ in range(4):
            await send(request)
        assert spies["spliced"] == 2
        return request

    return make


@in_loop
async def test_a_change_of_settings_or_examples_is_sent(server, compiled):
    settings = {"extra_body": {"top_k": 1}}
    request = await compiled(settings=settings, messages=[*EXAMPLES, prompt()])
    settings["extra_body"]["top_k"] = 2
    await send(request)
    assert json.loads(server.records[-1]["body"])["top_k"] == 2
    settings["extra_body"]["top_k"] = 1
    await send(request._replace(messages=[prompt("Two."), EXAMPLES[1], prompt()]))
    assert "Two." in server.records[-1]["body"]


@in_loop
async def test_empty_settings_are_compiled_too(compiled):
    assert (await send(await compiled(settings={}))).tool_calls


@in_loop
async def test_a_user_and_password_in_the_address_are_sent(server, compiled, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.base_url.replace("//", "//ann:open-sesame@"))
    await compiled()
    assert {record["headers"]["authorization"] for record in server.records} == {"Basic YW5uOm9wZW4tc2VzYW1l"}


@in_loop
async def test_a_compressed_reply_is_read_on_both_paths(server, compiled):
    server.reset(gzip=True)
    request = await compiled()
    server.reset(gzip=True, default="400")
    with pytest.raises(ModelHTTPError, match="mock HTTP 400"):
        await send(request)


@in_loop
async def test_compiling_logs_no_request_that_was_not_made(compiled, caplog):
    caplog.set_level("INFO")
    await compiled()
    assert "200 OK" in caplog.text
    assert "400" not in [str(arg) for record in caplog.records for arg in record.args or ()]


def test_a_compiled_model_is_freed_with_its_loop(compiled):
    model = weakref.ref(asyncio.run(compiled()).model)
    gc.collect()
    assert model() is None


@pytest.mark.parametrize("model", ["openai-chat:mock", "ollama:qwen3"])
@in_loop
async def test_a_long_history_is_sent_as_direct_would_send_it(server, model):
    rng = random.Random(model)
    for _ in range(20):
        call = ToolCallPart("final", json.dumps({"result": text(rng)}), "call")
        turn = [
            prompt(text(rng)),
            ModelResponse([call]),
            ModelRequest([ToolReturnPart("final", "Done.", "call")]),
        ]
        request = await request_for(model, [*EXAMPLES * 10, *turn, prompt()])
        await send(request)
        await direct.model_request(
            request.model, request.messages, model_request_parameters=request.parameters
        )
        assert server.records[-2]["body"] == server.records[-1]["body"]


@in_loop
async def test_a_redirect_is_followed(server, compiled):
    request = await compiled()
    server.reset(script=[{"action": "307", "headers": [f"Location: {server.base_url}/b/chat/completions"]}])
    assert (await send(request)).tool_calls
    assert server.stats.requests == 2


@in_loop
async def test_pydantic_ais_guard_against_requests_holds(server, compiled, monkeypatch):
    request = await compiled()
    monkeypatch.setattr(models, "ALLOW_MODEL_REQUESTS", False)
    with pytest.raises(RuntimeError, match="not allowed"):
        await send(request)
    assert server.stats.requests == 4


@in_loop
async def test_a_proxy_takes_the_usual_path(server, spies, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.base_url.removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "")
    request = await request_for()
    for _ in range(5):
        await send(request)
    assert server.stats.requests == 5
    assert spies["spliced"] == 0
    assert server.records[-1]["path"].startswith("http://")  # as a proxy is asked


@in_loop
async def test_a_long_history_is_sent_as_the_sdk_would_send_it(server):
    rng = random.Random(0)
    messages = [message for _ in range(9) for message in (prompt(text(rng)), *tool_round(rng))]
    request = await request_for(messages=messages, settings={"extra_body": {"top_k": 1}})
    await send(request)
    await send(request._replace(model=OpenAIChatModel("mock")))
    assert server.records[0]["body"] == server.records[1]["body"]
