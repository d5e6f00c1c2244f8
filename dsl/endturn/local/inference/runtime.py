"""A loaded model."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable
from functools import cached_property

from endturn.embeddings.encoder import SentenceEncoder, sentence_encoder
from endturn.errors import SetupError
from endturn.local.files.config import Architecture
from endturn.local.files.convert import ensure_converted
from endturn.local.files.source import GRAPH_FILE, Source
from endturn.local.inference.grammar import Grammars
from endturn.local.inference.option_tree import Scores
from endturn.local.inference.session import Session
from endturn.local.tokenizer import Chat
from endturn.native import fork_lock

_BIASES_KEPT = 256


class Runtime:
    """A model's tokenizer, grammars, network and encoder.

    The weights load last, so that a prompt that is too long is refused without the wait.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._biases: dict[Hashable, Scores] = {}  # least recently used first
        self._folder = ensure_converted(source)
        with fork_lock.working():
            try:
                self._shape = Architecture.read(self._folder / "config.json", source.name)
                self.chat = Chat(self._folder, source.name, self._shape.context_window)
            except (OSError, SetupError) as error:
                raise self._unusable(error) from error

    @cached_property
    def grammars(self) -> Grammars:
        return Grammars(self.chat)

    @cached_property
    def network(self) -> Session:
        try:
            return Session(self._folder / GRAPH_FILE, self._shape)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise self._unusable(error) from error

    @cached_property
    def encoder(self) -> SentenceEncoder | None:
        """The sentence encoder. A model in a folder is for machines with no network, so it can do without."""
        try:
            return sentence_encoder()
        except SetupError as error:
            if not self._source.is_folder:
                raise
            logging.getLogger("endturn").warning("Topics will be chosen less accurately. %s", error)
            return None

    def label_bias(self, prompt: Hashable, estimate: Callable[[], Scores]) -> Scores:
        """The bias that was estimated for this prompt, or else a new estimate."""
        bias = self._biases.pop(prompt) if prompt in self._biases else estimate()
        self._biases[prompt] = bias
        if len(self._biases) > _BIASES_KEPT:
            del self._biases[next(iter(self._biases))]
        return bias

    def _unusable(self, error: Exception) -> SetupError:
        reason = " ".join(str(error).split())[:200]
        return SetupError(f"Cannot load the model ({reason}): delete {self._folder} to convert it again.")
