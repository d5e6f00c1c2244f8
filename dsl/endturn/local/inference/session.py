"""Runs the converted graph, and remembers the attention state of recent prompts."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from endturn.local.files.config import Architecture
from endturn.native.onnx_session import OrtValue, open_session

Logits = NDArray[np.float32]

# Tokens read in one pass. A request can be stopped only between passes.
_PASS = 96
_GROWTH = 128
# What is kept of other tasks' prompts while one runs. For the default model a token takes 0.4 MB.
_IDLE_BYTES = 1 << 30
_IDLE_CACHES = 16


class Session:
    """The network, with a cache for each recent prompt. Not thread-safe: one worker thread owns it."""

    def __init__(self, graph_file: Path, shape: Architecture) -> None:
        self._session = open_session(graph_file)
        self._shape = shape
        self._caches: dict[Hashable, _Cache] = {}  # least recently used first

    def next_logits(self, tokens: list[int], key: Hashable, between_passes: Callable[[], None]) -> Logits:
        """Scores for the token after `tokens`. What they share with the key's last prompt is not reread."""
        cache = self._cache_for(key)
        cache.keep_prefix_of(tokens[:-1])
        cache.reserve(len(tokens))
        while True:
            between_passes()
            logits = self._read(tokens[len(cache.tokens) :][:_PASS], cache)
            if len(cache.tokens) == len(tokens):
                return logits

    def forget(self, key: Hashable) -> None:
        self._caches.pop(key, None)

    def remembered(self, tokens: list[int], key: Hashable) -> int:
        """How many of `tokens` need not be read."""
        cache = self._caches.get(key)
        return _shared_length(cache.tokens, tokens[:-1]) if cache else 0

    def _cache_for(self, key: Hashable) -> _Cache:
        cache = self._caches.pop(key, None) or _Cache(self._shape)
        idle = self._caches
        while len(idle) > _IDLE_CACHES or sum(other.size for other in idle.values()) > _IDLE_BYTES:
            del idle[next(iter(idle))]
        self._caches[key] = cache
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
        self.buffers: list[OrtValue] = []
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
        self.buffers = [OrtValue.ortvalue_from_numpy(array) for array in self._arrays]
        self.size = sum(array.nbytes for array in self._arrays)


def _shared_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
