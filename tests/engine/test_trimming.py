"""Threads and tool results that do not fit the model."""

import itertools
import time

import pytest
from pydantic_ai import FunctionToolset, ModelRequest, ModelResponse, RequestUsage, TextPart, ToolReturnPart
from pydantic_ai.exceptions import ModelHTTPError

from endturn import Agent, OutputTruncated, TaskFailed, Thread, events, say, using
from tests.fakes import Fake, answering, call, success

WINDOW = 3000


def length(request):
    return sum(map(len, [*request.prompts, *request.returns]))


class Small(Fake):
    """Rejects a request of more than `window` characters, as llama.cpp does."""

    def __init__(self, *replies, window=WINDOW):
        super().__init__(self._reply)
        self.script, self.window = list(replies or [success("ok")]), window
        self.accepted, self.rejected = [], 0

    def _reply(self, request):
        if length(request) > self.window:
            self.rejected += 1
            raise ModelHTTPError(400, "small", {"type": "exceed_context_size_error"})
        self.accepted.append(request)
        return self.script.pop(0) if len(self.script) > 1 else self.script[0]


def line(number):
    return f"{number} " + "word " * 30


def filled(count, **options):
    thread = Thread(**options)
    for number in range(count):
        thread.add_user_message(line(number))
    return thread


def trims(heard):
    return [each for each in heard if isinstance(each, events.HistoryTrimmedEvent)]


@pytest.mark.parametrize("agent", [None, Agent(toolsets=[FunctionToolset([])])], ids=["plain", "toolset"])
def test_a_long_chat_goes_on_and_fails_first_only_once(tmp_path, agent):
    heard, model = [], Small()
    for number in range(60):
        thread = Thread("ann", store=tmp_path / "store.db")  # a new object each time, as in a web server
        assert say(line(number), thread=thread, model=model, agent=agent, handlers=[heard.append]) == "ok"

    assert model.rejected == 1
    assert len(thread.get_messages()) == 60 * 3
    last = model.accepted[-1]
    kept = len(last.prompts) - 1
    assert [prompt.split()[0] for prompt in last.prompts] == list(map(str, range(59 - kept, 60)))
    assert length(last) > WINDOW / 4
    assert "left out" in last.instructions
    assert "left out" not in model.accepted[5].instructions
    assert trims(heard)[-1].kept == kept
    assert trims(heard)[-1].omitted == 59 - kept
    # The start of the history moves only now and then, so that a prompt cache holds.
    assert len({request.prompts[0] for request in model.accepted}) < 20


def test_a_thread_far_too_long_takes_few_attempts_and_no_turns():
    model = Small()
    assert say("Hi.", thread=filled(2000), model=model, max_turns=1) == "ok"
    assert model.rejected <= 9


def test_a_window_bounds_what_is_sent():
    heard = []
    say("Hi.", thread=filled(5, window=2), model=(model := answering("ok")), handlers=[heard.append])
    assert model.requests[0].prompts == [line(3), line(4), "Hi."]
    assert trims(heard) == []


def test_a_window_does_not_start_with_the_answer_to_a_call_outside_it():
    thread = Thread(window=2)
    thread.add_messages([ModelResponse([asked := call("look_up")])])
    thread.add_messages([ModelRequest([ToolReturnPart("look_up", "Late.", asked.tool_call_id)])])
    thread.add_agent_message("It is late.")
    say("Hi.", thread=thread, model=(model := answering("ok")))
    assert model.requests[0].returns == []


def test_what_fits_one_model_does_not_bind_another_or_last_for_ever(monkeypatch):
    thread = filled(40)
    say("Hi.", thread=thread, model=(small := Small()))
    say("Hi.", thread=thread, model=(large := Fake(success("ok"), model_name="large")))
    assert len(large.requests[0].prompts) == 42

    small.window *= 10
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    say("Hi.", thread=thread, model=small)
    assert length(small.accepted[1]) > length(small.accepted[0]) * 1.5


def test_a_turn_copied_from_a_long_thread_hides_nothing_in_a_new_one():
    say("Hi.", thread=(long := filled(40)), model=(model := Small()))
    new = Thread()
    new.add_messages(long.get_messages()[-3:])
    say("And?", thread=new, model=model)
    assert model.accepted[-1].prompts == ["Hi.", "And?"]


def test_a_prompt_too_long_by_itself_fails_and_costs_the_thread_nothing():
    with using(model=(model := Small()), thread=filled(5)):
        with pytest.raises(TaskFailed, match="Send less"):
            say("x" * 2 * WINDOW)
        say("Hi.")
    assert len(model.accepted[0].prompts) == 6


def dump() -> str:
    return "x" * 10 * WINDOW


@pytest.mark.parametrize(
    "options",
    [{"tools": [dump]}, {"agent": Agent(toolsets=[FunctionToolset([dump])])}],
    ids=["plain", "toolset"],
)
@pytest.mark.parametrize("turns", [None, 5])
def test_a_result_too_large_for_the_model_is_a_failed_call(options, turns):
    heard, thread = [], turns and filled(turns)
    model = Small(call("dump"), success("ok"))
    with using(model=model, thread=thread, handlers=[heard.append], **options):
        assert say("Dump it.") == "ok"
        assert "too large" in model.accepted[1].returns[0]
        assert len(model.accepted[1].prompts) == 1 + (turns or 0)
        assert [each.tool for each in heard if isinstance(each, events.ToolRetryEvent)] == ["dump"]

        rejected = model.rejected
        say("And now?")
    assert model.rejected == rejected
    assert len(model.accepted[2].prompts) == (7 if thread else 1)


def test_an_endless_result_is_a_failed_call():
    def numbers():
        return itertools.repeat([0] * 1000)

    say("Count.", model=(model := Fake(call("numbers"), success("ok"))), tools=[numbers])
    assert "too large" in model.requests[1].returns[0]


def test_a_huge_result_that_was_never_sent_does_not_hide_the_turns_before_it():
    with using(model=(model := Small([call("dump"), success("ok")], success("ok"))), thread=filled(5)):
        say("Dump it.", tools=[dump])
        say("And now?")
    assert len(model.accepted[1].prompts) == 7


def cut_off(output_tokens):
    usage = RequestUsage(input_tokens=500, output_tokens=output_tokens)
    return ModelResponse([TextPart("Well")], usage=usage, finish_reason="length")


@pytest.mark.parametrize("settings", [None, {"max_tokens": 100}])
def test_a_reply_that_had_no_room_is_asked_for_with_less_history(settings):
    model = Fake(cut_off(3), success("ok"))
    assert say("Hi.", thread=filled(10), model=model, model_settings=settings) == "ok"
    assert len(model.requests[1].prompts) < 11


def test_a_reply_that_reached_max_tokens_trims_nothing():
    with pytest.raises(OutputTruncated):
        say("Hi.", thread=filled(10), model=(model := Fake(cut_off(100))), model_settings={"max_tokens": 100})
    assert len(model.requests) == 1
