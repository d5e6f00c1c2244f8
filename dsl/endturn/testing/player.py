"""Answering requests from a recording."""

from __future__ import annotations

import asyncio
import difflib
import json
from collections import defaultdict, deque
from functools import partial
from itertools import count
from pathlib import Path
from uuid import uuid4

from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from endturn.models.overrides import Resolve
from endturn.models.request import Request
from endturn.options import ModelChoice
from endturn.results.result_type import explain
from endturn.testing.problems import Problems
from endturn.testing.recording import DEFAULT_MODEL, Exchange, Recording, laid_out, name_of
from endturn.testing.stand_in import ModelFacts, StandInModel
from endturn.testing.transcript import Json, describe_request, rebuild_reply

_SECONDS_OF_GRACE = 5
_MOST_DIFF_LINES = 60
_LONGEST_DIFF_LINE = 200


class Player:
    """Requests are matched by content, so their order does not matter. Each reply is given once."""

    def __init__(self, path: Path, command: str, problems: Problems) -> None:
        self._path = path
        self._command = command
        self._problems = problems
        self._address = f"replay://{uuid4().hex}"
        self._serials = count(1)
        self._recording = Recording()
        self._why_unusable = ""
        try:
            self._recording = Recording.read(path)
        except FileNotFoundError:
            self._why_unusable = f"there is no recording at {path}."
        except OSError as error:
            self._why_unusable = f"the recording {path} cannot be read: {error.strerror}."
        except ValueError as error:
            self._why_unusable = f"the recording {path} cannot be read: {explain(error, '')}."
        self._unplayed: defaultdict[str, deque[Exchange]] = defaultdict(deque)
        for exchange in self._recording.exchanges:
            self._unplayed[json.dumps(exchange.request)].append(exchange)

    async def resolve(self, choice: ModelChoice, _: Resolve) -> Model:
        name, known = name_of(choice), self._recording.models
        # A model that was not recorded poses as one that was, so that its request differs in the name alone.
        facts = (
            known.get(name) or known.get(DEFAULT_MODEL) or next(iter(known.values()), ModelFacts("", name))
        )
        settings = choice.settings if isinstance(choice, Model) else None
        return StandInModel(facts, partial(self._answer, name), self._address, settings)

    async def _answer(self, name: str, sent: Request) -> ModelResponse:
        request = describe_request(name, sent)
        try:
            exchange = self._unplayed[json.dumps(request)].popleft()
        except IndexError:
            raise self._needs_recording(self._why_unusable or self._why_stale(request)) from None
        if exchange.too_long:
            raise ModelContextWindowExceededError(name, "The request did not fit when it was recorded.")
        if exchange.reply is None:
            await asyncio.sleep((exchange.cancelled_after or 0) + _SECONDS_OF_GRACE)
            raise self._needs_recording(
                f"the request has no reply in {self._path}: it was cancelled then, but not now."
            )
        return rebuild_reply(exchange.reply, next(self._serials))

    def _needs_recording(self, reason: str) -> Exception:
        return self._problems.add(f"{reason}\nTo record it, with a real model, run:\n    {self._command}")

    def _why_stale(self, request: Json) -> str:
        stale, recorded = f"the recording {self._path} is stale.", self._recording.exchanges
        if times := sum(json.dumps(each.request) == json.dumps(request) for each in recorded):
            return f"{stale} This request is made more often than the {times} that it holds."
        unplayed = [each for queue in list(self._unplayed.values()) for each in tuple(queue)]
        now = _lines(request)
        candidates = (_lines(each.request) for each in unplayed or recorded)
        nearest = min(candidates, key=lambda lines: len(set(lines) ^ set(now)), default=[])
        return f"{stale} The request differs from the nearest that it holds:\n{_difference(nearest, now)}"


def _lines(request: Json) -> list[str]:
    """Long text is broken up, so that a small change in it can be seen."""
    lines = laid_out(request).replace("\\n", "\\n\n").splitlines()
    return [
        line[at : at + _LONGEST_DIFF_LINE] for line in lines for at in range(0, len(line), _LONGEST_DIFF_LINE)
    ]


def _difference(recorded: list[str], now: list[str]) -> str:
    lines = list(difflib.unified_diff(recorded, now, "recorded", "now", n=2, lineterm=""))
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"... and {len(lines) - _MOST_DIFF_LINES} more lines"]
    return "\n".join(lines)
