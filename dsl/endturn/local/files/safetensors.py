"""Reads safetensors files. The `safetensors` package cannot give numpy the usual type, bfloat16."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_LONGEST_HEADER = 100_000_000  # the format's own limit


class _Location(NamedTuple):
    """Where a tensor is stored, and in what form."""

    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]


class Weights:
    """Tensors by name, each read as float32 when asked for. Damage raises ValueError or KeyError."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._tensors: dict[str, _Location] = {}
        for file in files:
            with file.open("rb") as stream:
                header_size = int.from_bytes(stream.read(8), "little")
                if header_size > _LONGEST_HEADER:
                    raise ValueError(f"{file.name} is not a safetensors file")
                header = json.loads(stream.read(header_size))
            header.pop("__metadata__", None)
            for name, entry in header.items():
                start, end = (8 + header_size + offset for offset in entry["data_offsets"])
                if end > file.stat().st_size:
                    raise ValueError(f"{file.name} is cut short")
                self._tensors[name] = _Location(file, start, entry["dtype"], tuple(entry["shape"]))

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        file, offset, dtype, shape = self._tensors[name]
        stored = np.fromfile(file, _STORED_AS[dtype], int(np.prod(shape)), offset=offset).reshape(shape)
        if dtype == "BF16":  # the upper half of a float32
            widened: NDArray[np.uint32] = np.left_shift(stored, 16, dtype=np.uint32)
            return widened.view(np.float32)
        return stored.astype(np.float32)
