"""Opens onnxruntime sessions that use the right cores and survive a fork."""

from __future__ import annotations

import ctypes
import os
import weakref
from pathlib import Path

import onnxruntime

from endturn.sync import at_fork

# Taken from here, so that onnxruntime is never imported before its telemetry is off.
OrtValue = onnxruntime.OrtValue

_sessions: weakref.WeakSet[onnxruntime.InferenceSession] = weakref.WeakSet()


def open_session(graph_file: Path) -> onnxruntime.InferenceSession:
    """A session on the CPU. A forked child must not use it, but open its own."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors arrive as exceptions
    options.intra_op_num_threads = _thread_count()
    # Threads that spin while they wait cost up to half the speed when anything else wants a core.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph_file, options, ["CPUExecutionProvider"])
    _sessions.add(session)
    return session


def _thread_count() -> int:
    """0 lets onnxruntime take every physical core, even those that this process may not use."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdecimal():
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        allowed = len(os.sched_getaffinity(0))
        if allowed <= 4 or allowed < (os.cpu_count() or 0):
            return allowed
    return 0


def _abandon_sessions() -> None:
    # A session's destructor joins its threads, which a forked child does not have: it must never run.
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


at_fork(in_child=_abandon_sessions)
