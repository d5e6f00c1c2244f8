"""Each provider's real SDK, on a mock transport."""

import json
from typing import Literal

import httpx2
import pytest
from pydantic import BaseModel
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from endturn import OutputTruncated, SetupError, Task, TaskFailed, task
from tests.fakes import Fake, answering, python

NAME = "MarkTaskSuccessful"


def openai_reply(result, cut, number):
    output = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": NAME}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": "gpt-4o",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": [output | {"arguments": json.dumps({"result": result})}],
        "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15, **details},
    }


def anthropic_reply(result, cut, number):
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": [{"type": "tool_use", "id": f"toolu_{number}", "name": NAME, "input": {"result": result}}],
        "stop_reason": "max_tokens" if cut else "tool_use",
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def google_reply(result, cut, number):
    content = {"role": "model", "parts": [{"functionCall": {"name": NAME, "args": {"result": result}}}]}
    return {
        "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}],
        "modelVersion": "gemini-3.8-flash",
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


PROVIDERS = {
    "openai": (OpenAIResponsesModel, "gpt-4o", OpenAIProvider, openai_reply),
    "anthropic": (AnthropicModel, "claude-sonnet-4-6", AnthropicProvider, anthropic_reply),
    "google": (GoogleModel, "gemini-3.8-flash", GoogleProvider, google_reply),
}
each_provider = pytest.mark.parametrize("provider", PROVIDERS)
each_agentlet = pytest.mark.parametrize("tools", [[], [lambda: 1]], ids=["direct", "agent"])


def connect(provider, *results, cut=False, statuses=()):
    model_class, name, provider_class, reply = PROVIDERS[provider]
    bodies = []

    def respond(request):
        bodies.append(json.loads(request.content))
        if len(bodies) <= len(statuses):
            error = {"error": {"message": "no", "code": statuses[len(bodies) - 1]}}
            return httpx2.Response(statuses[len(bodies) - 1], json=error, headers={"retry-after": "0.01"})
        return httpx2.Response(200, json=reply(results[len(bodies) - len(statuses) - 1], cut, len(bodies)))

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(respond), timeout=60)
    model = model_class(
        name, provider=provider_class(api_key="key", http_client=client), settings={"max_tokens": 4000}
    )
    return model, bodies


@task
def pick(x: str) -> Literal["a", "b"]:
    """Say which team should take this ticket."""


class Tree(BaseModel):
    children: list["Tree"]


@each_provider
@each_agentlet
def test_a_label_is_picked_after_a_retry(provider, tools):
    model, bodies = connect(provider, "z", "b")
    job = pick.with_options(model=model, tools=tools).task("中文")
    assert job.run() == "b"
    assert job.usage.total_tokens == 30
    assert job.usage.cost > 0
    first, second = (json.dumps(body, ensure_ascii=False) for body in bodies)
    for text in ("Say which team", "中文", NAME, '["a", "b"]'):
        assert text in first
    assert job.attempts[0].reason.split()[0] in second


@each_provider
@pytest.mark.parametrize(
    ("result_type", "answer", "expected"),
    [
        (Tree, {"children": [{"children": []}]}, Tree(children=[Tree(children=[])])),
        (dict[str, int], {"a": 1}, {"a": 1}),
        (Literal[1, 2], 2, 2),
        (None, None, None),
    ],
)
def test_awkward_schemas_go_through(provider, result_type, answer, expected):
    assert Task("Go.", result_type, model=connect(provider, answer)[0]).run() == expected


@each_provider
def test_packing_goes_through(provider):
    model, _ = connect(provider, {"1": 1, "2": 0})
    assert pick.with_options(model=model, batch_size=2).map(["x", "y"]) == ["b", "a"]


@each_provider
@each_agentlet
def test_truncation_is_recognised(provider, tools):
    with pytest.raises(OutputTruncated):
        Task("Go.", list[int], model=connect(provider, [1], cut=True)[0], tools=tools).run()


@each_provider
def test_passing_faults_are_retried_in_sight_and_others_are_the_cause(provider):
    job = Task("Go.", int, model=connect(provider, 1, statuses=[429, 503])[0])
    assert job.run() == 1
    assert job.usage.requests == 3
    model, bodies = connect(provider, statuses=[500] * 9)
    with pytest.raises(TaskFailed) as caught:
        Task("Go.", model=model).run()
    assert caught.value.__cause__.status_code == 500
    assert len(bodies) == 3


@each_agentlet
def test_extended_thinking_forces_no_tool(tools):
    model, bodies = connect("anthropic", 1)
    thinking = {"anthropic_thinking": {"type": "enabled", "budget_tokens": 1024}}
    assert pick.with_options(model=model, tools=tools, model_settings=thinking)("x") == "b"
    assert (bodies[0]["thinking"]["type"], bodies[0]["tool_choice"]["type"]) == ("enabled", "auto")


@each_agentlet
def test_a_fallback_model_falls_back(tools):
    def down(request):
        raise ModelHTTPError(400, "down")

    assert pick.with_options(model=FallbackModel(Fake(down), answering(1)), tools=tools)("x") == "b"


@pytest.mark.parametrize("native", [True, False])
def test_a_model_with_no_tools_gets_the_same_choice_as_json(native):
    profile = {"supports_tools": False, "supports_json_schema_output": native}
    model = Fake("prose", '{"result": 9}', '```json\n{"result": 1}\n```', profile=profile)
    assert pick.with_options(model=model)("x") == "b"
    assert (model.requests[0].tools, "Expected an index" in model.requests[2].prompt) == ({}, True)
    assert (
        Task("Go.", int, model=Fake('{"MarkTaskSkipped": {}}', profile=profile), allow_skip=True).run()
        is None
    )


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("openai:gpt-4o", "OPENAI_API_KEY"),
        ("anthropic:claude-sonnet-4-6", "ANTHROPIC_API_KEY"),
        ("google:gemini-3.8-flash", "GOOGLE_API_KEY"),
        ("gpt-4o", "provider:model"),
        ("nobody:x", "Unknown model"),
    ],
)
def test_a_missing_key_or_model_is_one_line(name, says):
    with pytest.raises(SetupError, match=says) as caught:
        pick.with_options(model=name)("x")
    assert ("\n" in str(caught.value), caught.value.__suppress_context__) == (False, True)


@pytest.mark.parametrize(
    ("missing", "model", "says"),
    [
        ("openai", "openai:gpt-4o", "`openai` extra"),
        ("onnxruntime", "local", "`local` extra"),
        ("onnxruntime", "", "Set ENDTURN_MODEL"),
    ],
)
def test_a_missing_extra_names_the_mend(missing, model, says, monkeypatch):
    monkeypatch.setenv("ENDTURN_MODEL", model)
    monkeypatch.setenv("OPENAI_API_KEY", "a key alone chooses no provider")
    done = python(f"import sys; sys.modules[{missing!r}] = None; import endturn; endturn.run('Go.')")
    assert done.stderr.splitlines()[-1].startswith("endturn.errors.SetupError")
    assert says in done.stderr.splitlines()[-1]
