"""Turns a conversation into tokens, with the model's own tokenizer and chat template."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic_ai.exceptions import ModelContextWindowExceededError
from tokenizers import Tokenizer

from endturn.errors import SetupError

# Stands for a turn's text while the template renders, so the template and the text never meet.
_SLOT = "\0"
# A text with more characters than this for each token of the window is judged by its start.
_CHARACTERS_PER_TOKEN = 8


class Turn(NamedTuple):
    """One message of a chat."""

    role: Literal["system", "user", "assistant"]
    text: str


def merged(turns: Iterable[Turn]) -> list[Turn]:
    """The turns, with those of one role in a row joined."""
    runs = groupby(turns, key=lambda turn: turn.role)
    return [Turn(role, "\n\n".join(turn.text for turn in run)) for role, run in runs]


class Chat:
    """A model's tokenizer and chat template."""

    def __init__(self, folder: Path, name: str, context_window: int) -> None:
        self.name = name
        self.context_window = context_window
        self._characters_judged = context_window * _CHARACTERS_PER_TOKEN
        try:
            self.definition = (folder / "tokenizer.json").read_text("utf-8")
            self._load_tokenizer()
            self._load_template(folder)
            self.encode_turns([Turn("system", "a"), Turn("user", "b")])
        except SetupError:
            raise
        except Exception as error:  # tokenizers raises nothing narrower
            raise SetupError(
                f"The tokenizer or chat template of {name!r} is unusable ({error!r}): "
                "download the model again, or choose another."
            ) from error

    def encode(self, text: str) -> list[int]:
        """The tokens of plain text. None of them is special, whatever the text spells."""
        encodable = text.encode(errors="replace").decode()  # lone surrogates have no encoding
        tokens: list[int] = self._plain.encode(encodable, add_special_tokens=False).ids
        return [token for token in tokens if token not in self._special_ids]

    def encode_turns(self, turns: Sequence[Turn], reply_start: str = "") -> list[int]:
        """A prompt that ends inside the assistant's next turn, after `reply_start`."""
        texts = iter([turn.text for turn in turns])
        pieces = self._layout(tuple(turn.role for turn in turns))
        tokens: list[int] = []
        for index, piece in enumerate(pieces):
            if index % 2:
                tokens.append(self._markers[piece])
                continue
            text = re.sub(_SLOT, lambda _: next(texts), piece)
            if index == len(pieces) - 1:
                text += reply_start
            if len(text) > self._characters_judged:
                self.require_room_for(text)
            tokens += self.encode(text)
            self.require_room(len(tokens))
        return tokens

    def require_room_for(self, text: str) -> None:
        """Refuses a text that cannot fit the window, in a time that does not grow with its length."""
        self.require_room(len(self.encode(text[: self._characters_judged])))

    def require_room(self, prompt_length: int) -> None:
        if prompt_length >= self.context_window:
            raise ModelContextWindowExceededError(
                self.name,
                f"The prompt is longer than the {self.context_window:,} tokens that {self.name} can read: "
                "shorten or split the input, or use a larger model.",
            )

    def _load_tokenizer(self) -> None:
        definition = json.loads(self.definition)
        added = definition["added_tokens"]
        self._markers: dict[str, int] = {token["content"]: token["id"] for token in added}
        self._special_ids = {token["id"] for token in added if token["special"]}
        longest_first = sorted(self._markers, key=len, reverse=True)
        self._marker_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        plain: dict[str, object] = {**definition, "added_tokens": [], "truncation": None, "padding": None}
        self._plain = Tokenizer.from_str(json.dumps(plain))

    def _load_template(self, folder: Path) -> None:
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        file = folder / "chat_template.jinja"
        text = file.read_text("utf-8") if file.exists() else config.get("chat_template")
        if isinstance(text, list):
            text = {entry["name"]: entry["template"] for entry in text}.get("default")
        if not text:
            raise SetupError(f"{self.name!r} has no chat template: choose its Instruct version.")
        # These tags only mark text for training.
        text = re.sub(r"(\{%-?)\s*generation\s*(-?%\})", r"\1 if true \2", text)
        text = re.sub(r"(\{%-?)\s*endgeneration\s*(-?%\})", r"\1 endif \2", text)
        names = {key: _token_text(config.get(key)) for key in ("bos_token", "eos_token")}
        self.end_of_turn = self._markers[names["eos_token"]]
        self._template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
            text,
            globals={
                **names,
                "add_generation_prompt": True,
                "enable_thinking": False,
                "raise_exception": _raise_template_error,
                "strftime_now": lambda _: "unknown",  # equal calls get equal answers on any day
            },
        )
        self._layout = lru_cache(maxsize=64)(self._render_layout)

    def _render_layout(self, roles: tuple[str, ...]) -> list[str]:
        """The template's output as text, marker, text, ..., text, with a slot for each turn."""
        rendered = self._template.render(messages=[{"role": role, "content": _SLOT} for role in roles])
        if rendered.count(_SLOT) != len(roles):
            raise TemplateError("it drops or repeats messages")
        return self._marker_pattern.split(rendered)


def _token_text(entry: str | dict[str, object] | None) -> str:
    if isinstance(entry, dict):
        return str(entry["content"])
    return entry or ""


def _raise_template_error(message: str) -> NoReturn:
    raise TemplateError(message)
