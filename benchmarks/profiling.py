"""A profile of every thread, since endturn runs sync calls on a background loop."""

import cProfile
import pstats
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

_ONE_PER_THREAD = sys.version_info < (3, 12)  # later, one profiler sees all threads and no second may run
_LINES = 30


class Profiler:
    """Make it before the threads start."""

    def __init__(self) -> None:
        self._profiles: list[cProfile.Profile] = []
        if _ONE_PER_THREAD:
            threading.setprofile(lambda *_: self._start())

    def _start(self) -> cProfile.Profile:
        # A CPU clock, or waiting would top the list.
        profile = cProfile.Profile(time.thread_time if _ONE_PER_THREAD else time.process_time)
        self._profiles.append(profile)
        profile.enable()
        return profile

    @contextmanager
    def printing(self) -> Iterator[None]:
        for profile in self._profiles:
            profile.clear()
        here = self._start()
        yield
        here.disable()
        stats = pstats.Stats(stream=sys.stderr)
        for profile in self._profiles:
            profile.snapshot_stats()
            if profile.stats:
                # Given the profile itself, pstats would stop it, which only its own thread can do.
                stats.add(SimpleNamespace(stats=profile.stats, create_stats=lambda: None))
        self._profiles.remove(here)
        stats.sort_stats("tottime").print_stats(_LINES)
        stats.sort_stats("cumtime").print_stats(2 * _LINES)
        stats.print_stats(r"[/\\]endturn[/\\]", _LINES)
