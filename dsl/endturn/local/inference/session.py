"""Runs the converted graph, and remembers the attention state of recent prompts."""

from __future__ import annotations

import ctypes
import math
import os
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from endturn.local.files.config import Architecture

Logits = NDArray[np.float32]

# Tokens read in one pass. A request can be stopped only between passes.
_PASS = 96
_GROWTH = 256
# What is kept of other tasks' prompts while one runs. For the default model a token takes 0.4 MB.
_IDLE_BYTES = 1 << 30
_IDLE_CACHES = 16


class Session:
    """Not thread-safe: one worker thread owns it."""

    def __init__(self, graph_file: Path, shape: Architecture) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors arrive as exceptions
        options.intra_op_num_threads = _thread_count()
        # Threads that spin while they wait cost up to half the speed when anything else wants a core.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph_file, options, ["CPUExecutionProvider"])
        self._shape = shape
        self._caches: dict[Hashable, _Cache] = {}  # least recently used first
        _networks.add(self)

    def next_logits(self, tokens: list[int], topic: Hashable, between_passes: Callable[[], None]) -> Logits:
        """Scores for the token after `tokens`. What they share with the topic's last prompt is not reread."""
        cache = self._cache_for(topic)
        cache.keep_prefix_of(tokens[:-1])
        cache.reserve(len(tokens))
        while True:
            between_passes()
            logits = self._read(tokens[len(cache.tokens) :][:_PASS], cache)
            if len(cache.tokens) == len(tokens):
                return logits

    def forget(self, topic: Hashable) -> None:
        self._caches.pop(topic, None)

    def remembered(self, tokens: list[int], topic: Hashable) -> int:
        """How many of `tokens` need not be read."""
        cache = self._caches.get(topic)
        return _shared_length(cache.tokens, tokens[:-1]) if cache else 0

    def _cache_for(self, topic: Hashable) -> _Cache:
        cache = self._caches.pop(topic, None) or _Cache(self._shape)
        idle = self._caches
        while len(idle) > _IDLE_CACHES or sum(other.size for other in idle.values()) > _IDLE_BYTES:
            del idle[next(iter(idle))]
        self._caches[topic] = cache
        return cache

    def _read(self, tokens: list[int], cache: _Cache) -> Logits:
        length = len(cache.tokens) + len(tokens)
        binding = self._session.io_binding()
        inputs = {
            "tokens": np.array([tokens], np.int64),
            "last_index": np.array([length - 1], np.int32),
            "length": np.array(length, np.int32),
        }
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for index, buffer in enumerate(cache.buffers):
            # One buffer for input and output makes attention append in place.
            binding.bind_ortvalue_input(f"past_{index}", buffer)
            binding.bind_ortvalue_output(f"present_{index}", buffer)
        self._session.run_with_iobinding(binding)
        cache.tokens += tokens
        logits: Logits = binding.get_outputs()[0].numpy()[0, 0].copy()
        return logits


class _Cache:
    """Every layer's keys and values for `tokens`."""

    def __init__(self, shape: Architecture) -> None:
        self.tokens: list[int] = []
        self.buffers: list[onnxruntime.OrtValue] = []
        self.size = 0
        self._arrays = [
            np.zeros((1, shape.kv_heads, 0, shape.head_size), np.float32) for _ in range(2 * shape.layers)
        ]

    def keep_prefix_of(self, tokens: list[int]) -> None:
        del self.tokens[_shared_length(self.tokens, tokens) :]

    def reserve(self, length: int) -> None:
        """Make room for `length` tokens, and give back the room that a much longer prompt took."""
        if length <= self._arrays[0].shape[2] <= 4 * (length + _GROWTH):
            return
        capacity, used = math.ceil(length / _GROWTH) * _GROWTH, len(self.tokens)
        self.buffers = []
        for index, old in enumerate(self._arrays):  # one at a time, so memory does not double
            new = np.zeros((*old.shape[:2], capacity, old.shape[3]), np.float32)
            new[:, :, :used] = old[:, :, :used]
            self._arrays[index] = new
        self.buffers = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in self._arrays]
        self.size = sum(array.nbytes for array in self._arrays)


def _shared_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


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


_networks: weakref.WeakSet[Session] = weakref.WeakSet()


def _abandon_networks() -> None:
    # A session's destructor joins its threads, which a forked child does not have: it must never run.
    for network in _networks:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(network))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_networks)
