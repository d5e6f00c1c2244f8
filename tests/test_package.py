import json

import pytest

import endturn
from tests.fakes import python

EXPORTS = """
Actor Agent Attempt Budget ConsoleHandler DelegateToActor DependencyFailed EndTurn EndTurnContext EndTurnError
InvalidResult Labels LimitExceeded MapError MarkTaskFailed MarkTaskSkipped MarkTaskSuccessful Memory
ApprovalNeeded OutputTruncated PlanSubtasks PostMessage Quote RateLimit Report Scored
SetupError Swarm Task TaskDefinitionError TaskFailed TaskNotComplete
TaskState Team Thread Usage as_classifier ask budget cast cast_async classify classify_async
create_delegate_to_actor create_mark_task_failed create_mark_task_skipped create_mark_task_successful
create_plan_subtasks events extract extract_async generate generate_async is_classifier plan plan_async run
run_async run_tasks run_tasks_async say say_async split summarize summarize_async task to_mermaid using
"""


def test_the_public_names():
    assert sorted(endturn.__all__) == sorted(EXPORTS.split())


def test_importing_and_decorating_load_nothing_heavy_and_start_nothing():
    done = python("""
        import sys, threading
        from endturn import task

        @task(model="openai:gpt-5", cache="unused.db")
        def f(x: str) -> list[int]: ...

        heavy = set("pydantic pydantic_ai openai jinja2 rich sqlalchemy opentelemetry".split())
        heavy |= {"numpy", "sklearn", "narwhals"}
        print(heavy & set(sys.modules), threading.active_count())
    """)
    assert done.stderr == ""
    assert done.stdout == "set() 1\n"


@pytest.mark.slow
def test_many_calls_and_many_functions_leak_nothing(server):
    done = python(
        """
        import asyncio, gc, json, os, sys, threading
        from dataclasses import make_dataclass
        from pydantic_ai.messages import ModelResponse, ToolCallPart
        from pydantic_ai.models.function import FunctionModel
        from pydantic_ai.usage import RequestUsage
        from endturn import budget, task

        async def reply(messages, info):
            call = ToolCallPart("MarkTaskSuccessful", '{"result": {"n": 1}}')
            return ModelResponse([call], usage=RequestUsage(input_tokens=1))

        model = FunctionModel(reply)

        def define():
            Result = make_dataclass("Result", [("n", int)])
            @task(model=model)
            def f(x: int) -> Result: ...
            return f

        def work(calls, functions, loops):
            for finished in kept.imap(range(calls)):
                assert finished.result.n == 1
            for _ in range(functions):
                define()(1)
            for _ in range(loops):
                asyncio.run(over_http.task(1).run_async()), over_http(1)
            gc.collect()
            return sys.getallocatedblocks(), threading.active_count(), len(os.listdir("/dev/fd"))

        kept = define()
        over_http = kept.with_options(model="openai-chat:mock")
        with budget():
            print(json.dumps([work(500, 1100, 3), work(10_000, 1000, 10)]))
        """,
        timeout=200,
    )
    (blocks, threads, files), (blocks_after, threads_after, files_after) = json.loads(done.stdout)
    assert blocks_after - blocks < 2000  # one object kept a call, or two a function, would exceed this
    assert threads_after == threads
    assert files_after == files
