import asyncio
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Literal

import pytest
from pydantic import SecretStr
from pydantic_ai import BinaryContent, ImageUrl, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from endturn import (
    ApprovalNeeded,
    InvalidResult,
    LimitExceeded,
    OutputTruncated,
    SetupError,
    TaskFailed,
    Thread,
    budget,
    events,
    run,
    task,
)
from endturn.models import resolve as models
from endturn.testing import player
from endturn.testing.harness import Harness
from tests.engine.test_trimming import Small, filled
from tests.testing import released_scenario


@task
def echo(text: str) -> str:
    """Repeat the word."""


@task
def pick(text: str) -> Literal["a", "b"]:
    """Pick one."""


@task
def numbers(text: str) -> Iterator[int]:
    """List the numbers."""


class Tape:
    def __init__(self, path, server):
        self.path, self._server = path, server
        self.report = ""

    @contextmanager
    def recording(self):
        with Harness() as harness:
            harness.record(self.path)
            yield harness
        self.report = harness.problems.take_report()

    @contextmanager
    def replaying(self):
        before = self._server.stats.requests
        with pytest.MonkeyPatch.context() as patch, Harness() as harness:
            for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ENDTURN_MODEL"):
                patch.delenv(name)
            harness.replay(self.path, "the-command")
            yield harness
        self.report = harness.problems.take_report()
        assert self._server.stats.requests == before

    def both(self, scenario):
        """The outcome of `scenario`, which must be the same when it is recorded and when it is replayed."""
        with self.recording():
            recorded = scenario()
        assert self.report == ""
        with self.replaying():
            assert scenario() == recorded
        assert self.report == ""
        return recorded


@pytest.fixture
def tape(tmp_path, server):
    return Tape(tmp_path / "recordings" / "test.json", server)


def failure_of(function):
    with pytest.raises(TaskFailed) as caught:
        function("x")
    return caught.type


def result(value):
    return {"value": {"result": value}}


def test_a_recording_reads_as_the_conversation(tape, server):
    server.reset(default=result("héllo"))
    assert tape.both(lambda: echo.with_options(output_mode="tool")("héllo")) == "héllo"
    text = tape.path.read_text(encoding="utf-8")
    assert '"instructions": "Repeat the word."' in text
    assert '{"call": "MarkTaskSuccessful", "arguments": {"result": "héllo"}}' in text
    assert "127.0.0.1" not in text


def test_recording_changes_nothing_on_the_wire_and_gives_the_same_file_again(tape, server):
    pick("x")
    files = []
    for _ in range(2):
        with tape.recording():
            pick("x")
        files.append(tape.path.read_bytes())
    assert len({record["body"] for record in server.records}) == 1
    assert files[0] == files[1]


def test_rows_get_their_own_replies_in_any_order(tape, server):
    server.reset(latency_ms=5)
    words = [f"w{n}" for n in range(40)]
    with tape.recording():
        echo.map([f"ECHO:{word}" for word in words])
    assert server.stats.max_in_flight > 1
    with tape.replaying():
        assert echo.map([f"ECHO:{word}" for word in reversed(words)]) == words[::-1]


def test_packed_rows_replay(tape, server):
    server.reset(latency_ms=5)
    packed = pick.with_options(batch_size=4, concurrency=2)
    assert tape.both(lambda: packed.map(map(str, range(30)))) == ["a"] * 30
    assert server.stats.requests == 8


def test_equal_requests_get_their_replies_in_order_and_no_more(tape, server):
    server.reset(script=[result("one"), result("two")])
    assert tape.both(lambda: [echo("x"), echo("x")]) == ["one", "two"]
    with tape.replaying(), pytest.raises(SetupError, match="more often than the 2"):
        for _ in range(3):
            echo("x")


def test_refused_replies_are_replayed_too(tape, server):
    def scenario():
        made = pick.task("x")
        return made.run(), [attempt.reason for attempt in made.attempts], made.usage

    server.reset(script=["invalid", "text", {"value": '{"result": '}])
    _, attempts, usage = tape.both(scenario)
    assert (len(attempts), usage.requests) == (3, 4)


@pytest.mark.parametrize(("action", "error"), [("invalid", InvalidResult), ("length", OutputTruncated)])
def test_a_task_that_failed_fails_again(tape, server, action, error):
    server.reset(default=action)
    assert tape.both(lambda: failure_of(pick)) is error


def test_the_digits_of_a_number_survive(tape, server):
    server.reset(default={"value": '{"result": 1.10}'})
    with tape.recording():
        run("Price it.", Decimal, output_mode="tool")
    (exchange,) = json.loads(tape.path.read_text())["exchanges"]
    assert exchange["reply"]["parts"][0]["arguments"] == '{"result": 1.10}'


def test_a_database_url_and_its_password_stay_out(tape, server, monkeypatch):
    url = "postgresql://app:correct-horse-battery@db.example/app"
    monkeypatch.setenv("DATABASE_URL", url)
    tape.both(lambda: echo(f"Connect to {url}, as correct-horse-battery."))
    assert "horse" not in tape.path.read_text()
    assert "Connect to <DATABASE_URL>" in tape.path.read_text()


def test_replay_goes_straight_to_the_mode_that_the_server_took(tape, server):
    server.reset(script=[{"action": "400", "error": {"message": "response_format is not supported"}}])
    assert tape.both(lambda: echo("ECHO:word")) == "word"
    assert len(json.loads(tape.path.read_text())["exchanges"]) == 1


def test_a_recording_of_version_0_1_replays(tape):
    tape.path.parent.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("recording_0_1.json"), tape.path)
    with tape.replaying():
        assert released_scenario.run() == released_scenario.RESULTS


def test_a_passing_fault_is_retried_and_left_out(tape, server):
    server.reset(script=["429", "drop"], retry_after=0.01)
    assert tape.both(lambda: echo("ECHO:word")) == "word"
    assert (server.stats.requests, len(json.loads(tape.path.read_text())["exchanges"])) == (3, 1)


def test_a_request_that_fails_for_good_leaves_the_old_recording(tape, server):
    with tape.recording():
        pick("x")
    before = tape.path.read_bytes()
    server.reset(script=["ok"], default="401")
    with tape.recording(), pytest.raises(TaskFailed):
        pick.map(["y"]), pick("z")
    assert "was not written, because a request failed" in tape.report
    assert tape.path.read_bytes() == before


def test_tools_run_again_and_their_own_task_calls_replay(tape, server):
    looked_up = []

    def look_up(key: str) -> set[str]:
        looked_up.append(key)
        return {echo("ECHO:inner"), "other"}

    server.reset(script=[{"tool": "look_up", "value": {"key": "k"}}, "ok", "invalid", result(1)])
    assert tape.both(lambda: pick.with_options(tools=[look_up])("x")) == "b"
    assert looked_up == ["k", "k"]


def test_a_tool_that_now_answers_otherwise_makes_the_recording_stale(tape, server):
    tickets = count(41)

    def next_ticket() -> int:
        return next(tickets)

    server.reset(script=[{"tool": "next_ticket"}])
    with tape.recording():
        run("Open a ticket.", tools=[next_ticket])
    with tape.replaying(), pytest.raises(SetupError):
        run("Open a ticket.", tools=[next_ticket])
    changed = [line for line in tape.report.splitlines() if '"success"' in line]
    assert [(line[0], line.strip()[-3:-1]) for line in changed] == [("-", "41"), ("+", "42")]


def test_streams_and_iterators_replay(tape, server):
    server.reset(default=result([1, 2, 3]))
    items, kinds = tape.both(lambda: (list(numbers("x")), [type(event) for event in numbers.stream("x")]))
    assert items == [1, 2, 3]
    assert {events.ToolCallDeltaEvent, events.EndTurnToolResultEvent} <= set(kinds)


def test_a_thread_replays_from_async_code(tape):
    async def talk():
        with Thread():
            return [await echo.task(f"ECHO:{word}").run_async() for word in ("one", "two")]

    assert tape.both(lambda: asyncio.run(talk())) == ["one", "two"]


def test_a_timeout_replays_and_its_removal_is_noticed(tape, server, monkeypatch):
    pick("warm up")
    server.reset(latency_ms=3000)
    assert tape.both(lambda: failure_of(pick.with_options(timeout=0.3))) is LimitExceeded
    monkeypatch.setattr(player, "_SECONDS_OF_GRACE", 0)
    with tape.replaying(), pytest.raises(SetupError, match="cancelled then, but not now"):
        pick("x")


def test_cost_and_budgets_replay(tape):
    def scenario():
        with budget(cost=1) as spent:
            pick.with_options(model="openai-chat:gpt-4o")("x")
        return spent.usage.cost, spent.usage.total_tokens

    assert all(tape.both(scenario))


def test_a_cache_neither_hides_requests_nor_is_given_replayed_answers(tape, server, tmp_path):
    cached = echo.with_options(cache=tmp_path / "cache.db")
    server.reset(script=[result("old"), result("new")])
    cached("x")
    assert tape.both(lambda: [cached("x"), cached("x")]) == ["new", "new"]
    assert (cached("x"), server.stats.requests) == ("old", 2)


class Embedded(FunctionModel):
    system = "local"


def by_name_with_odds(messages, info):
    assert "b" in info.output_tools[0].parameters_json_schema["properties"]["result"]["enum"]
    parts = [ThinkingPart("Hm."), ToolCallPart("MarkTaskSuccessful", {"result": "b"})]
    return ModelResponse(parts, provider_details={"probabilities": {"result": {"a": 0.25, "b": 0.75}}})


def as_json_text(messages, info):
    assert not info.output_tools
    return ModelResponse([TextPart('{"result": 1}')])


@pytest.mark.parametrize(
    ("model", "probabilities"),
    [
        (Embedded(by_name_with_odds), {"a": 0.25, "b": 0.75}),
        (FunctionModel(as_json_text, profile={"supports_tools": False}), None),
        (
            FunctionModel(
                as_json_text, profile={"supports_tools": False, "supports_json_schema_output": False}
            ),
            None,
        ),
    ],
    ids=["labels by name", "native JSON", "prompted JSON"],
)
def test_replay_offers_the_wire_form_of_the_recorded_model(tape, monkeypatch, model, probabilities):
    def scenario():
        made = pick.task("x")
        return made.run(), made.probabilities, repr(pick.preview("x"))

    monkeypatch.setenv("ENDTURN_MODEL", "local")
    monkeypatch.setattr(models, "_embedded", lambda source: model)
    assert tape.both(scenario)[:2] == ("b", probabilities)


def test_no_credential_is_written(tape, server, monkeypatch):
    @task
    def look(note: str, password: SecretStr, images: list[ImageUrl | BinaryContent]) -> str:
        """Describe."""

    monkeypatch.setenv("SHOP_TOKEN", "hush-in-the-environment")
    provider = OpenAIProvider(base_url=server.base_url, api_key="hush-key")
    model = OpenAIChatModel("mock", provider=provider, settings={"extra_headers": {"X-Auth": "hush-header"}})
    settings = {"max_tokens": 99, "extra_body": {"vendor": {"api_key": "hush-body"}}}
    images = [
        ImageUrl(f"http://me:hush-user@127.0.0.1:{server.port}/a.png?signature=hush-query"),
        BinaryContent(b"hush-bytes", media_type="image/png"),
    ]
    looking = look.with_options(model=model, model_settings=settings)
    with tape.recording():
        looking("ECHO:hush-in-the-environment", SecretStr("hush-argument"), images)
    text = tape.path.read_text()
    assert "hush" not in text
    assert '"max_tokens": 99' in text
    with tape.replaying():
        assert looking("ECHO:hush-in-the-environment", SecretStr("other"), images) == "<SHOP_TOKEN>"


@pytest.mark.parametrize(
    ("text", "options", "shown"),
    [
        ("y", {}, r"\"y\""),
        ("x", {"instructions": "Be brief."}, "Be brief."),
        ("x", {"model": "anthropic:other"}, '"model": "anthropic:other"'),
        ("x", {"model_settings": {"temperature": 0.5}}, '"temperature": 0.5'),
    ],
)
def test_a_stale_recording_shows_the_difference_and_the_command(tape, text, options, shown):
    with tape.recording():
        echo("unrelated"), pick("x")
    with tape.replaying(), pytest.raises(SetupError):
        pick.with_options(**options)(text)
    lines = tape.report.splitlines()
    assert lines[0].startswith(f"pick: the recording {tape.path} is stale")
    assert any(line.startswith("+") and shown in line for line in lines)
    assert "unrelated" not in tape.report
    assert lines[-1].strip() == "the-command"


@pytest.mark.parametrize(
    "content",
    [
        b"<<<<<<< HEAD",
        b"\xff",
        b"[]",
        b'{"format": 2}',
        b'{"format": 1, "exchanges": [3]}',
        b'{"format": 1, "exchanges": [{"request": {}, "reply": {"parts": [{}]}}]}',
    ],
)
def test_a_damaged_recording_is_reported_with_the_command(tape, content):
    tape.path.parent.mkdir()
    tape.path.write_bytes(content)
    with tape.replaying(), pytest.raises(SetupError, match=r"(?s)cannot be read.*the-command"):
        pick("x")


def test_a_fake_comes_before_the_recording(tape):
    with tape.recording() as harness:
        harness.fakes.returns(pick, "b")
        echo(pick("x"))
    assert len(json.loads(tape.path.read_text())["exchanges"]) == 1


def test_a_trimmed_thread_is_replayed(tape):
    def chat():
        thread, model = filled(40), Small()
        return [run("Hi.", thread=thread, model=model) for _ in range(2)]

    assert tape.both(chat) == ["ok", "ok"]


def test_a_paused_turn_and_its_resumption_are_replayed(tape, server):
    server.reset(script=[{"tool": "refund", "value": {}}, result("Refunded.")])
    refund = Tool(lambda: "Done.", name="refund", requires_approval=True)

    def chat():
        helper = echo.with_options(tools=[refund], thread=(thread := Thread()))
        with pytest.raises(ApprovalNeeded) as caught:
            helper("Refund me.")
        return helper.resume(thread, [caught.value.calls[0].id])

    assert tape.both(chat) == "Refunded."
