"""Pauses and pace: those that a busy server asks for, and those of a `RateLimit`."""

import asyncio
import copy
import selectors
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.usage import RequestUsage

from endturn import MapError, TaskDefinitionError, budget, task
from endturn.models.errors import dooms_every_row, may_be_an_outage
from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.transport import send
from endturn.pacing import RateLimit
from tests.models.sending import in_loop, prompt, request_for, tool_mode

PARAMETERS = tool_mode()


class SkippingSelector(selectors.DefaultSelector):
    """Moves a clock on where it would wait."""

    now = 1000.0

    def select(self, timeout=None):
        SkippingSelector.now += max(timeout or 0, 1e-6)
        return super().select(0)


@pytest.fixture
def simulate(monkeypatch):
    """Runs a coroutine on a simulated clock, so that minutes take no time."""

    def run(coroutine):
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: SkippingSelector.now)
            with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(SkippingSelector())) as runner:
                return runner.run(coroutine)

    return run


class Server(Model):
    """A model whose `rule` may raise for a request, given its number and the seconds since the first."""

    model_name = system = "simulated"

    def __init__(self, rule=lambda number, seconds: None, latency=0.05):
        super().__init__()
        self.rule, self.latency = rule, latency
        self.starts, self.replies = [], []

    async def request(self, messages, model_settings, model_request_parameters):
        self.starts.append(time.monotonic())
        number, seconds = len(self.starts), self.starts[-1] - self.starts[0]
        await asyncio.sleep(self.latency)
        self.rule(number, seconds)
        tokens = len(messages[-1].parts[0].content) // 2 + 100
        self.replies.append((seconds, tokens))
        return ModelResponse([TextPart("ok")], usage=RequestUsage(input_tokens=tokens))

    @property
    def seconds(self):
        return self.starts[-1] - self.starts[0]


def reject(when, status=429, retry_after=None, body=None):
    def rule(number, seconds):
        if when(number, seconds):
            raise ModelHTTPError(status, "simulated", body, retry_after=retry_after)

    return rule


def always(number, seconds):
    return True


async def rows(
    model, number, timeout=None, text=lambda row: "Hello.", concurrency=16, stops_early=True, **more
):
    """The errors of a map, which stops at one that dooms every row."""
    slots, todo, errors = asyncio.Semaphore(concurrency), iter(range(number)), []

    async def work():
        for row in todo:
            try:
                async with asyncio.timeout(timeout) as limit:
                    request = Request(
                        model, [prompt(text(row))], None, PARAMETERS, slots=slots, timeouts=[limit]
                    )
                    await send(request._replace(**more))
            except Exception as error:
                errors.append(error)
            if stops_early and any(map(dooms_every_row, errors)):
                return

    await asyncio.gather(*(work() for _ in range(concurrency)))
    return errors


async def call(model, **more):
    return await send(Request(model, [prompt()], None, PARAMETERS)._replace(**more))


@pytest.mark.parametrize("status", [429, 503, 529])
@pytest.mark.parametrize("outage", [6, 45])
def test_all_rows_wait_out_an_overload(simulate, status, outage):
    server = Server(reject(lambda _, seconds: seconds < outage, status))
    assert simulate(rows(server, 100)) == []
    assert server.seconds < outage + 17
    assert len(server.starts) < 100 + 50


def test_a_long_retry_after_is_waited_for_and_uses_up_no_timeout(simulate):
    server = Server(reject(lambda _, seconds: seconds < 90, retry_after=90))
    assert simulate(rows(server, 200, timeout=30)) == []
    assert len(server.starts) == 200 + 16


def test_requests_that_share_a_timeout_use_none_of_it_while_they_wait(simulate):
    """As the votes of one row do."""
    server, pace = Server(), RateLimit(requests_per_minute=6)

    async def row():
        async with asyncio.timeout(5) as limit:
            shared = {"slots": asyncio.Semaphore(16), "timeouts": [limit], "rate_limit": pace}
            await asyncio.gather(*(call(server, **shared) for _ in range(4)))

    simulate(row())
    assert len(server.replies) == 4


def test_a_pause_uses_up_no_timeout_of_packed_rows(simulate):
    @task(batch_size=2, timeout=30, retries=0)
    async def shout(text: str) -> str:
        """Shout."""

    server = Server(reject(lambda number, _: number == 1, retry_after=90))
    with pytest.raises(MapError, match="no valid result"):  # it answers in prose
        simulate(shout.with_options(model=server).map(["a", "b"]))


def test_the_timeout_of_a_row_still_bounds_its_own_requests(simulate):
    server = Server(reject(lambda number, _: number == 1, retry_after=90), latency=20)
    [error] = simulate(rows(server, 1, timeout=30))
    assert isinstance(error, TimeoutError)


@pytest.mark.parametrize("retry_after", [None, 1])
def test_stray_429s_do_not_slow_the_pace_for_good(simulate, retry_after):
    server = Server(reject(lambda number, _: number % 5 == 0, retry_after=retry_after))
    assert simulate(rows(server, 400)) == []
    assert server.seconds < 110  # a hundred pauses of a second, at the worst


def test_the_pace_settles_near_an_unknown_limit_and_recovers_after_it(simulate):
    accepted = [-1.0]

    def too_fast(number, seconds):
        if seconds < 100 and seconds - accepted[-1] < 0.2:
            return True
        accepted.append(seconds)
        return False

    server = Server(reject(too_fast, retry_after=0.3))
    assert simulate(rows(server, 1500)) == []
    assert sum(seconds < 100 for seconds, _ in server.replies) > 0.5 * 500
    assert len(server.starts) < 1500 + 200
    assert server.seconds < 115


@pytest.mark.parametrize(("retry_after", "most_seconds"), [(None, 100), (1, 100), (90, 900), (86_400, 1)])
def test_a_run_of_only_429s_stops_early(simulate, retry_after, most_seconds):
    server = Server(reject(always, retry_after=retry_after))
    errors = simulate(rows(server, 200))
    assert len(errors) == 16
    assert all(map(dooms_every_row, errors))
    assert server.seconds < most_seconds


def test_a_map_after_one_that_stopped_waits_afresh(simulate):
    server = Server(reject(always))
    simulate(rows(server, 20))
    until = server.seconds + 5
    server.rule = reject(lambda _, seconds: seconds < until)
    assert simulate(rows(server, 20)) == []


def test_a_run_that_goes_on_waits_only_once_for_a_server_that_stays_busy(simulate):
    """As a graph does, or a map with another model in its list."""
    server = Server(reject(lambda number, _: number < 300 or number == 400, retry_after=1))
    errors = simulate(rows(server, 500, stops_early=False))
    assert server.seconds < 120
    assert 0 < len(errors) < 300
    assert len(server.replies) == len(server.starts) - 300
    assert len(server.replies) + len(errors) == 500


def test_a_run_that_gave_up_at_once_waits_again_after_a_reply(simulate):
    def rule(number, seconds):
        reject(lambda *_: number == 1, retry_after=86_400)(number, seconds)
        reject(lambda *_: number == 5)(number, seconds)

    assert len(simulate(rows(Server(rule), 10, concurrency=1, stops_early=False))) == 1


def test_rows_do_not_wait_their_turn_to_hear_that_the_budget_is_spent(simulate):
    server, pace = Server(), RateLimit(requests_per_minute=3)
    started = SkippingSelector.now
    errors = simulate(rows(server, 16, rate_limit=pace, budgets=[budget(requests=2)]))
    assert len(errors) == 14
    assert SkippingSelector.now - started < server.seconds + 1


def test_a_request_that_is_too_large_fails_alone(simulate):
    body = {"message": "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."}
    server = Server(reject(lambda number, _: number == 3, retry_after=5, body=body))
    [error] = simulate(rows(server, 50))
    assert not dooms_every_row(error)
    assert not may_be_an_outage(error)
    assert len(server.starts) == 50
    assert server.seconds < 1


def test_plain_calls_and_maps_share_a_pause(simulate):
    server = Server(reject(lambda number, _: number == 1, retry_after=10))

    async def later(work):
        await asyncio.sleep(1)
        await work

    async def main():
        await asyncio.gather(call(server), later(call(server)), later(rows(server, 3)))

    simulate(main())
    assert len(server.replies) == 5
    assert min(seconds for seconds, _ in server.replies) >= 10


def test_a_lone_call_does_not_wait_for_minutes(simulate):
    server = Server(reject(always, retry_after=90))
    with pytest.raises(ModelHTTPError):
        simulate(call(server))
    assert len(server.starts) == 1


def test_a_fallback_with_no_retries_never_waits_for_the_first_model(simulate):
    first, second = Server(reject(always, retry_after=30)), Server()
    assert simulate(rows(FallbackModel(first, second), 40, settings={"max_retries": 0})) == []
    assert second.seconds < 1


@in_loop
async def test_an_endpoint_is_one_model_of_one_account(server, monkeypatch):
    async def endpoint(model):
        return model_info((await request_for(model)).model).endpoint

    here = await endpoint("openai-chat:mock")
    assert await asyncio.to_thread(asyncio.run, endpoint("openai-chat:mock")) is here
    assert await endpoint("openai-chat:other") is not here
    monkeypatch.setenv("OPENAI_API_KEY", "another-account")
    assert await endpoint("openai-chat:mock") is not here


def test_a_rate_limit_spaces_requests_evenly(simulate):
    server = Server()
    assert simulate(rows(server, 300, timeout=1, rate_limit=RateLimit(requests_per_minute=120))) == []
    assert min(later - earlier for earlier, later in pairwise(server.starts)) >= 0.5
    assert 300 / server.seconds > 0.95 * 2


def test_a_rate_limit_holds_to_tokens_as_the_replies_count_them(simulate):
    server, limit = Server(latency=2), RateLimit(tokens_per_minute=100_000)
    assert simulate(rows(server, 600, text=lambda row: "x" * (1 + row * 377 % 1500), rate_limit=limit)) == []
    minutes = [sum(n for at, n in server.replies if start <= at < start + 60) for start, _ in server.replies]
    assert max(minutes) <= 100_000
    assert sum(tokens for _, tokens in server.replies) / server.seconds * 60 > 90_000


def test_rows_under_a_rate_limit_honour_a_pause_and_do_not_burst_after_it(simulate):
    server = Server(reject(lambda number, _: number == 5, retry_after=30))
    assert simulate(rows(server, 40, rate_limit=RateLimit(requests_per_minute=60))) == []
    assert server.starts[5] - server.starts[4] >= 30
    assert min(later - earlier for earlier, later in pairwise(server.starts)) >= 1


def test_cancelled_calls_leave_no_hole_in_the_pace(simulate):
    server, limit = Server(), RateLimit(requests_per_minute=1)

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(rows(server, 50, rate_limit=limit), 10)
        await call(server, rate_limit=limit)

    simulate(main())
    assert 60 <= server.seconds < 65


def test_threads_that_share_a_rate_limit_draw_no_429(server):
    server.reset(requests_per_second=40)
    limit = RateLimit(requests_per_minute=20 * 60)

    async def work():
        request = await request_for(rate_limit=limit)
        await asyncio.gather(*(send(request) for _ in range(15)))

    with ThreadPoolExecutor() as pool:
        list(pool.map(asyncio.run, [work() for _ in range(3)]))
    assert server.stats.requests == 45
    assert server.stats.rejected == 0


@pytest.mark.parametrize("limit", [0, -1, "60", True, float("nan"), None])
def test_a_rate_limit_must_be_a_positive_number(limit):
    with pytest.raises(TaskDefinitionError, match="requests_per_minute"):
        RateLimit(requests_per_minute=limit)


def test_a_copy_of_a_rate_limit_does_not_double_the_pace():
    limit = RateLimit(requests_per_minute=1)
    assert copy.deepcopy(limit) is limit
