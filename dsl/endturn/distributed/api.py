"""`workers` and `forget_run`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from endturn import scope
from endturn.errors import SetupError, TaskDefinitionError


def require_extra() -> None:
    if not (find_spec("dbos") and find_spec("psycopg")):
        raise SetupError("Workers need endturn's `distributed` extra. Install it.")


def _require_name(option: str, name: object) -> None:
    if not (isinstance(name, str) and name and name.isprintable()):
        raise TaskDefinitionError(f'{option}= takes a name, such as "nightly".')


@contextmanager
def workers(
    database_url: str,
    *,
    queue: str = "default",
    run_id: str | None = None,
    wait_for_worker: float = 10,
    wait_for_database: float = 60,
) -> Iterator[None]:
    """Send the calls of task functions that are made inside the block to the workers of `queue`.

    With the same `run_id`, a later block gets the rows that have finished without paying again, and
    tries again those that failed. Rows fail with `SetupError` after `wait_for_worker` seconds with no
    live worker, or `wait_for_database` seconds after the database was lost.
    """
    require_extra()
    _require_name("queue", queue)
    if run_id is not None:
        _require_name("run_id", run_id)
    for option, seconds in (("wait_for_worker", wait_for_worker), ("wait_for_database", wait_for_database)):
        if not (isinstance(seconds, int | float) and seconds >= 0):
            raise TaskDefinitionError(f"{option}= takes seconds, from 0 up.")

    from endturn.distributed.client.poller import Dispatcher
    from endturn.distributed.client.stage import QueueRunner
    from endturn.distributed.postgres import Database

    dispatcher = Dispatcher(Database(database_url), queue, wait_for_worker, wait_for_database)
    scope.enter(dispatcher, runner=QueueRunner(dispatcher, run_id))
    try:
        yield
    finally:
        dispatcher.wind_down()
        scope.leave(dispatcher)


def forget_run(database_url: str, run_id: str) -> int:
    """Delete the arguments and results that are kept under `run_id`. Returns how many rows that was."""
    require_extra()
    _require_name("run_id", run_id)

    from endturn.distributed.client.queue import QueueClient, prefix_of
    from endturn.distributed.postgres import Database

    database = Database(database_url)
    with database.reporting(), QueueClient(database) as client:
        return client.delete_all(prefix_of(run_id))
