"""The sentence encoder: turns texts into unit vectors whose dot product says how alike they are."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from endturn.embeddings.files import GRAPH_FILE, TOKENIZER_FILE, encoder_folder
from endturn.errors import SetupError
from endturn.native import fork_lock
from endturn.native.onnx_session import open_session
from endturn.sync import PerProcess

Vectors = NDArray[np.float32]

DIMENSIONS = 384
# The tokens that the encoder reads at once, less the two that mark the start and the end.
_WINDOW = 254
_TOKENS_PER_BATCH = 1024
# Bounds the memory that tokens take, however many texts there are.
_TEXTS_AT_ONCE = 2048


class _Piece(NamedTuple):
    """As much of a text as fits the window."""

    row: int
    tokens: list[int]


class SentenceEncoder:
    """all-MiniLM-L6-v2 on onnxruntime. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text
        self._start, self._end = self._tokenizer.encode("").ids
        self._session = open_session(folder / GRAPH_FILE)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A row for each text. A long text gets the mean over all its tokens, read a window at a time."""
        sums = np.zeros((len(texts), DIMENSIONS), np.float32)
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = range(first, min(first + _TEXTS_AT_ONCE, len(texts)))
            pieces = [_Piece(row, tokens) for row in rows for tokens in self._windows(texts[row])]
            for batch in _batches(pieces):
                np.add.at(sums, [piece.row for piece in batch], self._sum_of_states(batch))
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return sums

    def _windows(self, text: str) -> Iterator[list[int]]:
        """The text's tokens in the fewest windows that hold them, evenly filled."""
        encodable = text.encode(errors="replace").decode()  # lone surrogates have no encoding
        with fork_lock.working():
            tokens = self._tokenizer.encode(encodable, add_special_tokens=False).ids
        count = max(1, math.ceil(len(tokens) / _WINDOW))
        for index in range(count):
            start, stop = index * len(tokens) // count, (index + 1) * len(tokens) // count
            yield [self._start, *tokens[start:stop], self._end]

    def _sum_of_states(self, batch: Sequence[_Piece]) -> Vectors:
        tokens = np.array([piece.tokens for piece in batch], np.int64)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        with fork_lock.working():
            [states] = self._session.run(["last_hidden_state"], inputs)
        sums: Vectors = states.sum(axis=1)
        return sums


def _batches(pieces: Sequence[_Piece]) -> Iterator[Sequence[_Piece]]:
    """Pieces of equal length. With no padding, a vector does not depend on what shares its batch."""
    by_length: dict[int, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        by_length[len(piece.tokens)].append(piece)
    for length, alike in sorted(by_length.items()):
        size = _TOKENS_PER_BATCH // length
        for start in range(0, len(alike), size):
            yield alike[start : start + size]


_loaders = PerProcess(lambda: cache(_load))


def sentence_encoder() -> SentenceEncoder:
    """This process's encoder. The first call loads it, and the first on a machine downloads it."""
    folder = encoder_folder()
    with fork_lock.working():
        return _loaders.get()(folder)


def _load(folder: Path) -> SentenceEncoder:
    try:
        return SentenceEncoder(folder)
    except Exception as error:  # neither tokenizers nor onnxruntime has a narrower base
        reason = " ".join(str(error).split())[:200]
        raise SetupError(
            f"Cannot load the sentence encoder ({reason}): delete {folder} to download it again."
        ) from error
