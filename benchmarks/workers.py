"""Rows a second through real workers and a private PostgreSQL. Run `python -m benchmarks.workers`."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from endturn import task
from endturn.distributed import workers
from tests.postgres import Postgres, find_programs

ROOT = Path(__file__).parents[1]
# Milliseconds a request, workers, and rows: about ten seconds of work each.
CASES = [(1000, 1, 640), (1000, 2, 1280), (50, 1, 3000), (50, 2, 3000)]


@task
def echo(text: str) -> str:
    """Repeat the word."""
    raise NotImplementedError


@contextmanager
def python(*arguments: str, **environment: str) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_seconds(process: subprocess.Popen[str]) -> float:
    """From Linux's /proc. Elsewhere it is not measured."""
    stat = Path(f"/proc/{process.pid}/stat")
    if not stat.exists():
        return float("nan")
    user, system = stat.read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_to_map(url: str, rows: int) -> float:
    words = [f"w{number}" for number in range(rows)]
    with workers(url, wait_for_worker=120):
        started = time.perf_counter()
        results = echo.map([f"ECHO:{word}" for word in words])
        seconds = time.perf_counter() - started
    if results != words:
        sys.exit("The results are wrong or out of order.")
    return seconds


def wait_for_workers(url: str, count: int) -> None:
    from endturn.distributed.client.queue import QueueClient
    from endturn.distributed.postgres import Database

    deadline = time.monotonic() + 120
    with QueueClient(Database(url)) as client:
        while len(client.live_workers("default")) < count:
            if time.monotonic() > deadline:
                sys.exit("The workers did not start.")
            time.sleep(0.1)


def measure(url: str, latency_ms: int, count: int, rows: int, repeats: int) -> float:
    with ExitStack() as stack:
        server = stack.enter_context(python("tests.mock_openai", "--latency-ms", str(latency_ms)))
        assert server.stdout
        model = {
            "OPENAI_BASE_URL": server.stdout.readline().strip(),
            "OPENAI_API_KEY": "mock",
            "ENDTURN_MODEL": "openai-chat:mock",
        }
        command = ["endturn.worker", "--database", url, "--quiet", "benchmarks.workers"]
        fleet = [stack.enter_context(python(*command, **model)) for _ in range(count)]
        wait_for_workers(url, count)
        seconds_to_map(url, 128 * count)  # every worker loads its SDK and opens its connections

        worker_cpu, caller_cpu = sum(map(cpu_seconds, fleet)), time.process_time()
        rates = [rows / seconds_to_map(url, rows) for _ in range(repeats)]
        worker_cpu, caller_cpu = sum(map(cpu_seconds, fleet)) - worker_cpu, time.process_time() - caller_cpu
    worker_ms, caller_ms = (1000 * cpu / rows / repeats for cpu in (worker_cpu, caller_cpu))
    rate = statistics.median(rates)
    print(
        f"| {latency_ms} ms | {count} | {rows} | {rate:.0f} ({min(rates):.0f} to {max(rates):.0f}) "
        f"| {worker_ms:.1f} ms | {caller_ms:.1f} ms |",
        flush=True,
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    programs = find_programs() or sys.exit("PostgreSQL is not installed.")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before the start\n")
    print("| A request takes | Workers | Rows | Rows a second | Worker CPU a row | Caller CPU a row |")
    print("|---|---|---|---|---|---|")
    with closing(Postgres(programs)) as postgres:
        rates = {case[:2]: measure(postgres.new_database(), *case, repeats) for case in CASES}
    scaling, single = rates[1000, 2] / rates[1000, 1], rates[50, 1]
    print(f"\nAt 1 s a request, two workers are {scaling:.2f} times as fast as one. The target is 1.8.")
    print(f"At 50 ms, one worker does {single:.0f} rows a second. The target is 200.")
    sys.exit(scaling < 1.8 or single < 200)


if __name__ == "__main__":
    main()
