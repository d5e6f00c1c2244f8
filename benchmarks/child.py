"""The process in which a library is timed: a line of JSON in to prepare a probe, and one to run it."""

import gc
import json
import os
import sys
import time
import traceback
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module

from benchmarks.probes.job import Job
from benchmarks.profiling import Profiler


def _timed(job: Job, watch: AbstractContextManager[None]) -> dict[str, float]:
    gc.collect()
    with watch:
        wall, cpu = time.perf_counter(), time.process_time()
        outcome = job.run()
        times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    return times | (job.check(outcome) or {})


def main() -> None:
    # Whatever a library prints must not mix with the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    profiler = Profiler() if "--profile" in sys.argv else None
    for line in sys.stdin:
        order, reply = json.loads(line), {}
        try:
            if order:
                module, _, name = order.pop("probe").rpartition(".")
                job = getattr(import_module(f"benchmarks.probes.{module}"), name)(**order)
            else:
                reply = _timed(job, profiler.printing() if profiler else nullcontext())
        except Exception as error:
            traceback.print_exc(limit=-5, chain=False)
            reply = {"error": type(error).__name__}
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)  # some libraries leave threads that would keep the process alive


if __name__ == "__main__":
    main()
