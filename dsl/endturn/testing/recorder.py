"""Asking the real model, and keeping what it said."""

from __future__ import annotations

import asyncio
import threading
import time
from functools import partial
from pathlib import Path
from uuid import uuid4

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from endturn.models.errors import exceeds_context_window
from endturn.models.info import model_info
from endturn.models.output_mode import Mode, mode_of, refused_modes
from endturn.models.overrides import Resolve
from endturn.models.request import Request
from endturn.models.transport import pass_on
from endturn.options import ModelChoice
from endturn.testing.credentials import without_environment_secrets
from endturn.testing.problems import Problems
from endturn.testing.recording import Exchange, Recording, name_of
from endturn.testing.stand_in import ModelFacts, StandInModel
from endturn.testing.transcript import describe_reply, describe_request
from endturn.text import one_line


class Recorder:
    """Stands in for each model, passes its requests on, and writes the exchanges when the test ends."""

    def __init__(self, path: Path, problems: Problems) -> None:
        self._path = path
        self._problems = problems
        self._recording = Recording()
        self._address = f"recording://{uuid4().hex}"
        self._stand_ins: dict[object, asyncio.Future[Model]] = {}
        self._lock = threading.Lock()
        self._faults: list[tuple[Exchange, Exception]] = []
        """The requests whose latest try failed."""

    async def resolve(self, choice: ModelChoice, usual: Resolve) -> Model:
        # Rows that wait for one future go on in their own order, so a map forms the packs that replay will.
        key = asyncio.get_running_loop(), choice if isinstance(choice, str | None) else id(choice)
        if key not in self._stand_ins:
            self._stand_ins[key] = asyncio.ensure_future(self._stand_in_of(choice, usual))
        return await asyncio.shield(self._stand_ins[key])

    async def _stand_in_of(self, choice: ModelChoice, usual: Resolve) -> Model:
        real, name = await usual(choice), name_of(choice)
        facts = self._recording.models.setdefault(name, ModelFacts.of(real))
        settings = choice.settings if isinstance(choice, Model) else None
        stand_in = StandInModel(facts, partial(self._ask, real, name), self._address, settings)
        model_info(stand_in).sdk_retries = model_info(real).sdk_retries
        return stand_in

    async def _ask(self, real: Model, name: str, sent: Request) -> ModelResponse:
        exchange = self._place_for(Exchange(describe_request(name, sent)))
        started = time.monotonic()
        try:
            response = await pass_on(sent._replace(model=real))
        except asyncio.CancelledError:
            exchange.cancelled_after = round(time.monotonic() - started, 1)
            raise
        except Exception as error:
            if refused := refused_modes(sent.model, mode_of(sent.parameters), error):
                self._forget(exchange, name, refused)
            elif exceeds_context_window(error):
                exchange.too_long = True
            else:
                self._faults.append((exchange, error))
            raise
        exchange.reply = describe_reply(response)
        return response

    def _place_for(self, new: Exchange) -> Exchange:
        """Equal requests are replayed in the order that they began. A retry takes the failed try's place."""
        with self._lock:
            for at, (failed, _) in enumerate(self._faults):
                if failed.request == new.request:
                    return self._faults.pop(at)[0]
            self._recording.exchanges.append(new)
            return new

    def _forget(self, refused: Exchange, name: str, modes: frozenset[Mode]) -> None:
        """Replay goes straight to the output mode that worked."""
        facts = self._recording.models[name]
        with self._lock:
            self._recording.exchanges = [each for each in self._recording.exchanges if each is not refused]
            facts.refused_modes = sorted({*facts.refused_modes, *modes})

    def finish(self) -> None:
        """Write the recording, unless a request failed: its error may quote a key, and may never recur."""
        if self._faults:
            reason = one_line(without_environment_secrets(str(self._faults[0][1])), 300)
            self._problems.add(
                f"{self._path.name} was not written, because a request failed: {reason}\n"
                "To test how your code meets an error, use fake_tasks.raises(function, error)."
            )
        elif self._recording.exchanges:
            self._recording.write(self._path)
