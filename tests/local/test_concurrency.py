import asyncio
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydantic_ai.direct import model_request_stream

from endturn.local import LocalModel
from tests.local.asking import COLOURS, ENDLESS, SMALLEST, ask, ask_async, parameters, prompt, result_of

# Far less than the endless reply takes, and far more than a label does on a busy machine.
PROMPTLY = 15


def test_many_threads_and_loops_each_get_their_own_answer():
    colours = COLOURS["enum"] * 4
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda c: result_of(ask(COLOURS, f"This is about {c}.")), colours)
    assert list(answers) == colours


def test_a_cancelled_request_frees_the_model():
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ask_async(ENDLESS, "Count.", max_tokens=8000), 0.5)
        return await asyncio.wait_for(ask_async(COLOURS, "red"), PROMPTLY)

    assert result_of(asyncio.run(main())) == "red"


def test_an_abandoned_stream_frees_the_model():
    async def main():
        async with model_request_stream(
            LocalModel(SMALLEST),
            [prompt("Count.")],
            model_settings={"max_tokens": 8000},
            model_request_parameters=parameters(ENDLESS),
        ) as stream:
            await anext(aiter(stream))
        return await asyncio.wait_for(ask_async(COLOURS, "red"), PROMPTLY)

    assert result_of(asyncio.run(main())) == "red"


FORK_AND_EXIT_WHILE_BUSY = """
import contextlib, os, sys, threading, time
from endturn.errors import SetupError
from tests.local.asking import *

def count():
    with contextlib.suppress(SetupError):  # the exit ends the request, and this thread may live to see it
        ask(ENDLESS, "Count.", max_tokens=8000)

ask(COLOURS, "red")
threading.Thread(target=count, daemon=True).start()
time.sleep(0.3)
if os.fork() == 0:
    print(result_of(ask(COLOURS, "blue")))
    sys.exit()
print(os.wait()[1], time.time())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_busy_process_can_fork_and_exit():
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", FORK_AND_EXIT_WHILE_BUSY],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stderr == ""
    assert done.returncode == 0
    childs_answer, childs_status, last_line_at = done.stdout.split()
    assert childs_answer == "blue"
    assert childs_status == "0"
    assert time.time() - float(last_line_at) < PROMPTLY
