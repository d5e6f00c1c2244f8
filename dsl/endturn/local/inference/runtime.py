"""A loaded model."""

from __future__ import annotations

from functools import cached_property

from endturn.errors import SetupError
from endturn.local.files.config import Architecture
from endturn.local.files.convert import ensure_converted
from endturn.local.files.source import GRAPH_FILE, Source
from endturn.local.inference.grammar import Grammars
from endturn.local.inference.session import Session
from endturn.local.tokenizer import Chat
from endturn.native import fork_lock


class Runtime:
    """The weights load last, so that a prompt that is too long is refused without the wait."""

    def __init__(self, source: Source) -> None:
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

    def _unusable(self, error: Exception) -> SetupError:
        reason = " ".join(str(error).split())[:200]
        return SetupError(f"Cannot load the model ({reason}): delete {self._folder} to convert it again.")
