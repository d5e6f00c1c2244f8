"""`python -m endturn.worker`: run the task functions of some modules for callers anywhere."""

from __future__ import annotations

import argparse
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from endturn.distributed.api import require_extra
from endturn.distributed.postgres import Database
from endturn.errors import EndTurnError, SetupError
from endturn.text import mask_secrets

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class _Parser(argparse.ArgumentParser):
    """A parser whose errors show no password."""

    def error(self, message: str) -> NoReturn:
        super().error(mask_secrets(message))  # it quotes the arguments that it did not expect


class _Formatter(logging.Formatter):
    """A formatter whose lines show no password."""

    def __init__(self, database: Database) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._database = database

    def format(self, record: logging.LogRecord) -> str:
        return self._database.masked(super().format(record))


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="python -m endturn.worker", description="Run task functions from a queue.")
    add = parser.add_argument
    add("modules", nargs="+", metavar="MODULE", help="a module with task functions, such as app.tasks")
    add("--database", metavar="URL", help="postgresql://... (default: $ENDTURN_DATABASE_URL)")
    add("--queue", default="default", help="the name that callers give (default: %(default)s)")
    add("--concurrency", type=int, default=64, metavar="N", help="rows at once (default: %(default)s)")
    add("--quiet", action="store_true", help="log only warnings and errors")
    arguments = parser.parse_args(argv)
    arguments.database = arguments.database or os.environ.get("ENDTURN_DATABASE_URL")
    if not arguments.database:
        parser.error("give --database, or set ENDTURN_DATABASE_URL")
    if arguments.concurrency < 1:
        parser.error("--concurrency takes a whole number from 1 up")
    if not (arguments.queue and arguments.queue.isprintable()):
        parser.error("--queue takes a name")
    return arguments


def _log_to_stderr(database: Database, quiet: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(database))
    for name in ("endturn", "dbos"):
        logger = logging.getLogger(name)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO if name == "endturn" and not quiet else logging.WARNING)
        logger.propagate = False


def _import(name: str) -> ModuleType:
    hint = "Give a module's name, such as app.tasks, and start in the folder that holds it."
    if name.endswith(".py") or "/" in name or not name.partition(".")[0]:
        raise SetupError(f"{name!r} is no module name. {hint}")
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the application's own import, whose traceback says more
        raise SetupError(f"There is no module {name!r}. {hint}") from None


def _stop_on_signal() -> Callable[[], None]:
    """Returns what waits for the first signal. The second has its usual effect."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)  # no Event: its lock may be held by the code that this interrupts
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)

    def wait() -> None:
        while not received:
            time.sleep(0.1)

    for each in _STOP_SIGNALS:
        signal.signal(each, note)
    return wait


def _work(arguments: argparse.Namespace) -> None:
    require_extra()
    database = Database(arguments.database)
    _log_to_stderr(database, arguments.quiet)

    from endturn.distributed.server.main import serve
    from endturn.distributed.wire.registry import Registry

    registry = Registry(map(_import, arguments.modules))
    if not registry.entries:
        raise SetupError(f"There is no @task function in {', '.join(arguments.modules)}.")
    serve(database, arguments.queue, registry, arguments.concurrency, _stop_on_signal())


def main(argv: Sequence[str] | None = None) -> None:
    try:
        _work(_parse(argv))
    except EndTurnError as error:
        sys.exit(f"endturn.worker: {mask_secrets(str(error))}")


if __name__ == "__main__":
    main()
