"""Spans, through the real SDK. Its provider is global, so the scenarios run in a process of their own."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pytest
from opentelemetry import trace
from pydantic_ai.models.fallback import FallbackModel

from endturn import Task, ask, classify, task
from endturn.engine import tracing
from endturn.models.tracing import traced
from tests.mock_openai import MockOpenAI

# Every piece of content in the scenarios has this in it.
PRIVATE = "private"
KEY = "sk-made-up-0123456789"


@task
def leaf(text: str) -> str:
    """Follow the private-instructions."""


@task
async def async_leaf(text: str) -> str:
    """Follow the private-instructions."""


@task
def pick(text: str) -> Literal["private-a", "private-b"]:
    """Choose for {text}."""


@task
def words(text: str) -> Iterator[str]:
    """List the private-words."""


@task
def sync_body(text: str) -> str:
    ask(earlier=leaf(text))


@task
async def async_body(text: str) -> str:
    first, second = await asyncio.gather(async_leaf(text), async_leaf(text))
    return first + second + leaf(text)


@task
def mapping_body(text: str) -> list[str]:
    return leaf.map([text, text]) + [row.result for row in leaf.imap([text])]


@task
def broken_body(text: str) -> str:
    raise KeyError("private-exception")


@task
def odd_bytes() -> bytes:
    return b"\xff"


@task
async def endless() -> bool:
    return await asyncio.Event().wait()


def sync_tool(text: str) -> str:
    """A private-tool-description."""
    return leaf(text)


def broken_tool(text: str) -> str:
    raise ValueError("private-tool-error")


def refuse(value):
    raise ValueError("private-refusal")


TEXT = "private-argument ECHO:private-result"


def with_tool(tool):
    return lambda: Task("Use the private-tool.", name="user", tools=[tool]).run()


def with_fallback():
    return pick.with_options(model=FallbackModel("openai-chat:mock", "openai-chat:mock"))(TEXT)


def calling(name):
    return [{"tool": name, "value": {"text": TEXT}}]


# What to run, and what the server does meanwhile.
SCENARIOS = {
    "sync call": (lambda: leaf(TEXT), []),
    "sync body": (lambda: sync_body(TEXT), []),
    "async body": (lambda: asyncio.run(async_body(TEXT)), []),
    "maps in a body": (lambda: mapping_body(TEXT), []),
    "graph": (lambda: pick.task(leaf.task(TEXT)).run(), []),
    "sync tool": (with_tool(sync_tool), calling("sync_tool")),
    "task as tool": (with_tool(async_leaf), calling("async_leaf")),
    "iterator": (lambda: list(words(TEXT)), []),
    "stream": (lambda: list(leaf.stream(TEXT)), []),
    "pack": (lambda: leaf.with_options(batch_size=2).map([TEXT, TEXT]), []),
    "labels": (lambda: classify(TEXT, {"private-label": "private-description", "other": "else"}), []),
    "fallback": (with_fallback, ["private-provider-error"]),
    "retry": (lambda: pick(TEXT), ["invalid", {"action": "text", "value": "private-prose"}]),
    "refused": (lambda: Task("A private-task.", result_validator=refuse, retries=1).run(), []),
    "provider error": (lambda: leaf(TEXT), ["private-provider-error"]),  # the server quotes it in a 400
    "provider error in a stream": (lambda: list(leaf.stream(TEXT)), ["private-provider-error"]),
    "gave up": (
        lambda: Task("A private-task.", allow_fail=True).run(),
        [{"tool": "Failed", "value": {"message": "private-excuse"}}],
    ),
    "body error": (lambda: broken_body(TEXT), []),
    "tool error": (with_tool(broken_tool), calling("broken_tool")),
    "skipped": (lambda: Task("A private-task.", allow_skip=True).run(), [{"tool": "Skipped"}]),
    "cancelled": (lambda: asyncio.run(asyncio.wait_for(endless(), 0.2)), []),
    "odd result": (odd_bytes, []),
    "echoed key": (lambda: leaf(TEXT), [KEY]),
    "echoed key in a body": (lambda: sync_body(TEXT), [KEY]),
    "echoed key in a tool": (with_tool(sync_tool), [*calling("sync_tool"), KEY]),
}


def run_scenarios():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    found = {"plain": {}, "content": {}}
    with MockOpenAI().running() as server:
        os.environ.update(
            OPENAI_BASE_URL=server.base_url, OPENAI_API_KEY=KEY, ENDTURN_MODEL="openai-chat:mock"
        )
        leaf(TEXT)  # a provider that is set after the first call must still be used
        trace.set_tracer_provider(provider)
        for mode, switch in (("plain", ""), ("content", "1")):
            os.environ["ENDTURN_TRACE_CONTENT"] = switch
            for name, (scenario, script) in SCENARIOS.items():
                server.reset(script=script)
                raised = None
                with provider.get_tracer("test").start_as_current_span("app"):
                    try:
                        scenario()
                    except Exception as error:
                        raised = type(error).__name__
                spans = [json.loads(span.to_json()) for span in exporter.get_finished_spans()]
                found[mode][name] = {"spans": spans, "raised": raised}
                exporter.clear()
    return found


@pytest.fixture(scope="module")
def traces():
    command = [sys.executable, "-m", "tests.engine.test_tracing"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def tree(spans, parent=None):
    """As `a(b, c(d))`, with siblings in alphabetical order."""
    children = []
    for span in spans:
        if span["parent_id"] == parent:
            below = tree(spans, span["context"]["span_id"])
            name = span["name"].removeprefix("task ").removesuffix(" mock")
            children.append(f"{name}({below})" if below else name)
    return ", ".join(sorted(children))


def named(traced, prefix):
    return [span for span in traced["spans"] if span["name"].startswith(prefix)]


@pytest.mark.parametrize("mode", ["plain", "content"])
@pytest.mark.parametrize(
    ("scenario", "expected"),
    {
        "sync call": "leaf(chat)",
        "sync body": "sync_body(chat, leaf(chat))",
        "async body": "async_body(async_leaf(chat), async_leaf(chat), leaf(chat))",
        "maps in a body": "mapping_body(leaf(chat), leaf(chat), leaf(chat))",
        "graph": "leaf(chat), pick(chat)",
        "sync tool": "user(chat, chat, leaf(chat))",
        "task as tool": "user(async_leaf(chat), chat, chat)",
        "iterator": "words(chat)",
        "stream": "leaf(chat)",
        "pack": "leaf, leaf(chat)",
        "retry": "pick(chat, chat, chat)",
        "odd result": "odd_bytes",
    }.items(),
)
def test_spans_nest_as_the_calls_do(traces, mode, scenario, expected):
    traced = traces[mode][scenario]
    assert (tree(traced["spans"]), traced["raised"]) == (f"app({expected})", None)


def test_a_task_span_has_name_state_attempts_and_usage(traces):
    traced = traces["plain"]["retry"]
    (span,) = named(traced, "task")
    requests = [each["attributes"] for each in named(traced, "chat")]
    assert len(span["attributes"].pop("endturn.task.id")) == 8
    assert span["attributes"] == {
        "endturn.task.name": "pick",
        "endturn.task.state": "successful",
        "endturn.task.attempts": 3,
        "endturn.usage.requests": 3,
        "endturn.usage.input_tokens": sum(each["gen_ai.usage.input_tokens"] for each in requests),
        "endturn.usage.output_tokens": sum(each["gen_ai.usage.output_tokens"] for each in requests),
    }
    assert {each["gen_ai.request.model"] for each in requests} == {"mock"}


@pytest.mark.parametrize(
    ("scenario", "state", "attempts"), [("skipped", "skipped", 1), ("cancelled", "pending", 0)]
)
def test_a_skipped_or_cancelled_task_is_no_error(traces, scenario, state, attempts):
    (span,) = named(traces["plain"][scenario], "task")
    facts = span["attributes"]
    assert (facts["endturn.task.state"], facts["endturn.task.attempts"]) == (state, attempts)
    assert span["status"] == {"status_code": "UNSET"}


def test_each_row_of_a_pack_counts_its_attempt(traces):
    rows = named(traces["plain"]["pack"], "task")
    assert [row["attributes"]["endturn.task.attempts"] for row in rows] == [1, 1]


@pytest.mark.parametrize(
    ("scenario", "kind"),
    {
        "refused": "InvalidResult",
        "provider error": "TaskFailed",
        "provider error in a stream": "TaskFailed",
        "gave up": "TaskFailed",
        "body error": "KeyError",
    }.items(),
)
def test_a_failure_is_told_by_its_type(traces, scenario, kind):
    traced = traces["plain"][scenario]
    (span,) = named(traced, "task")
    assert span["status"] == {"status_code": "ERROR"}
    assert span["attributes"]["endturn.task.state"] == "failed"
    assert span["attributes"]["error.type"] == traced["raised"] == kind


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_no_content_is_recorded_by_default(traces, scenario):
    traced = traces["plain"][scenario]
    assert named(traced, "task")
    assert PRIVATE not in json.dumps(traced)


@pytest.mark.parametrize(
    ("scenario", "pieces"),
    {
        "sync call": ["instructions", "argument", "result"],
        "labels": ["label", "description"],
        "refused": ["refusal"],
        "provider error": ["provider-error"],
        "gave up": ["excuse"],
        "body error": ["exception"],
    }.items(),
)
def test_content_is_recorded_when_asked_for(traces, scenario, pieces):
    recorded = json.dumps(traces["content"][scenario])
    assert [piece for piece in pieces if f"{PRIVATE}-{piece}" not in recorded] == []


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name.startswith("echoed key")])
def test_a_key_that_a_server_echoes_is_in_no_span(traces, scenario):
    spans = traces["content"][scenario]["spans"]
    assert any("400" in span["attributes"].get("endturn.task.error", "") for span in spans)
    assert KEY not in json.dumps(spans)


def test_with_no_provider_nothing_is_instrumented():
    assert isinstance(tracing.task_span(leaf.task("x")), contextlib.nullcontext)
    model = FallbackModel("test")
    assert traced(model) is model


if __name__ == "__main__":
    print(json.dumps(run_scenarios()))
