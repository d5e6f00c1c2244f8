"""A family of processes that write to one store, and fork, exit and are killed at random.

Usage: forking_writers.py STORE SEED. Each write is printed once it has been acknowledged.
"""

import os
import random
import signal
import sys
import threading

from endturn import Memory, Thread

GENERATIONS = 3
STEPS = 25

store, name = sys.argv[1:]
thread = Thread("chat", store=store)
memory = Memory("facts", store=store)


def write(keep, text):
    keep(text)
    os.write(1, f"{text}\n".encode())


def write_in_background(prefix):
    """So that forks and deaths also fall in the middle of a transaction."""

    def work():
        for number in range(STEPS):
            write(thread.add_user_message, f"{prefix}-background-{number}")

    writer = threading.Thread(target=work)
    writer.start()
    return writer


def live(name):
    """Returns in the child, with its name, after a fork. Otherwise ends the process."""
    chance = random.Random(name)
    writer = write_in_background(name)
    forks = chance.sample(range(STEPS), 2) if name.count(".") < GENERATIONS else []
    for step in range(STEPS):
        write(chance.choice([thread.add_user_message, memory.add]), f"{name}-{step}")
        if step in forks and os.fork() == 0:
            return f"{name}.{step}"
        if chance.random() < 0.05:
            Thread("other", store=f"{store}.{step}").add_user_message("elsewhere")
        if chance.random() < 0.05:
            memory.delete(memory.add("short-lived"))
        if step >= max(forks, default=0) and chance.random() < 0.15:
            break
    # The first process always closes the store, under descendants that go on writing.
    ending = chance.choice(["exit", "_exit", "kill"]) if "." in name else "exit"
    if ending == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if ending == "_exit":
        os._exit(0)
    writer.join()
    sys.exit()


while True:
    name = live(name)
