"""A worker process: DBOS takes rows from the queue, and the engine runs them."""

from __future__ import annotations

import gc
import logging
import os
import secrets
import socket
from collections.abc import Callable

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from dbos import error as dbos_errors

from endturn.distributed import worker_table
from endturn.distributed.postgres import APPLICATION, FORMAT, SCHEMA, WORKFLOW, Database
from endturn.distributed.server.heartbeat import Heartbeat
from endturn.distributed.server.jobs import JobRunner, default_model
from endturn.distributed.wire.registry import Registry
from endturn.sync import run_sync

logger = logging.getLogger("endturn.worker")

_SECONDS_BETWEEN_POLLS = 0.1
_CONNECTIONS = 4
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
# A row that kills its worker must not go on to kill them all, for ever.
_MOST_RECOVERIES = 3
_AS_LONG_AS_IT_TAKES = 10**9


def serve(
    database: Database, queue: str, registry: Registry, slots: int, wait_for_stop: Callable[[], object]
) -> None:
    """Run rows until `wait_for_stop` returns, and then finish those in flight."""
    lock = secrets.randbits(63)
    worker = f"{socket.gethostname()}-{os.getpid()}-{lock % 16**6:06x}"
    with database.reporting():
        _prepare(database)
        info = worker_table.WorkerInfo(worker, registry.fingerprints, slots, default_model())
        heartbeat = Heartbeat(database, queue, info, lock)
        _launch(database, queue, worker, JobRunner(worker, registry, slots), slots)
    # The collector would otherwise keep scanning the imported modules, for nothing.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    heartbeat.start()
    heartbeat.enrolled.wait()
    names = ", ".join(sorted(registry.fingerprints))
    logger.info("The worker %s is ready on the queue %r, %d rows at once: %s", worker, queue, slots, names)

    wait_for_stop()
    logger.info("Finishing the rows in flight. A second signal stops at once.")
    heartbeat.take_no_more()
    DBOS.destroy(workflow_completion_timeout_sec=_AS_LONG_AS_IT_TAKES)
    heartbeat.end()
    logger.info("Stopped.")


def _prepare(database: Database) -> None:
    engine = database.new_engine()
    try:
        # First, since DBOS would create a misspelt database, and wait for one that is down.
        engine.connect().close()
        DBOS.migrate(database.url.render_as_string(hide_password=False), schema=SCHEMA)
        with engine.begin() as connection:
            worker_table.create(connection)
    finally:
        engine.dispose()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A caller that stops waiting deletes its rows, the running ones too. That deserves no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], dbos_errors.DBOSNonExistentWorkflowError))


def _launch(database: Database, queue: str, worker: str, rows: JobRunner, slots: int) -> None:
    config = DBOSConfig(
        name=APPLICATION,
        system_database_url=database.url.render_as_string(hide_password=False),
        dbos_system_schema=SCHEMA,
        sys_db_pool_size=_CONNECTIONS,
        db_engine_kwargs={"pool_pre_ping": False},  # DBOS retries on a dead connection anyway
        run_migrations=False,
        # Rows of another version would wait in silence, so all have this one, and fingerprints tell.
        application_version=FORMAT,
        executor_id=worker,
        serializer=DBOSPortableJSONSerializer(),
        enable_otlp=False,
        log_level="WARNING",
    )
    DBOS(config=config)
    logging.getLogger("dbos").addFilter(_is_worth_logging)

    # No steps: a row's outcome is written once, when the workflow ends. Not async: DBOS would then
    # wait for the busy event loop at each row that it starts, and wake it twice more.
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=_MOST_RECOVERIES)
    def run_row(row: str) -> str:
        return run_sync(rows.run(row))

    DBOS.listen_queues([queue])
    DBOS.launch()
    DBOS.register_queue(
        queue,
        worker_concurrency=slots,
        polling_interval_sec=_SECONDS_BETWEEN_POLLS,
        on_conflict="always_update",
    )
