"""`Heartbeat`: showing that a worker is alive, and recovering the rows of those that are not."""

from __future__ import annotations

import logging
import threading
import time

from dbos import DBOS
from sqlalchemy import Connection, NullPool

from endturn.distributed import worker_table
from endturn.distributed.postgres import Database

logger = logging.getLogger("endturn.worker")

_SECONDS_BETWEEN_LOOKS = 1
# A restart of the database frees every lock. Those who are alive take theirs again well within this.
_SECONDS_MISSING_TO_BE_DEAD = 4


class Heartbeat(threading.Thread):
    """The thread that holds the worker's lock, and queues again the rows of workers that have lost theirs."""

    def __init__(self, database: Database, queue: str, worker: worker_table.WorkerInfo, lock: int) -> None:
        super().__init__(name="endturn-heartbeat", daemon=True)
        self._database, self._queue, self._worker, self._lock_id = database, queue, worker, lock
        self._engine = database.new_engine(poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._missing_since: dict[str, float] = {}
        self._wake = threading.Event()
        self._ended = False
        self.enrolled = threading.Event()

    def take_no_more(self) -> None:
        """Tell callers that this worker is leaving. It keeps its lock, and so its rows."""
        self._worker = self._worker._replace(slots=0)
        self._wake.set()

    def end(self) -> None:
        self._ended = True
        self._wake.set()
        self.join(_SECONDS_BETWEEN_LOOKS)

    def run(self) -> None:
        while not self._ended:
            try:
                with self._engine.connect() as connection:
                    self._beat(connection)
            except Exception as error:
                logger.warning("Waiting for the database: %s", self._database.reason(error))
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _beat(self, connection: Connection) -> None:
        worker_table.take_lock(connection, self._lock_id)
        self._missing_since, listed = {}, None
        while not self._ended:
            worker = self._worker
            if worker != listed or worker.id not in worker_table.alive_ids(connection):
                worker_table.enrol(connection, worker, self._queue, self._lock_id)
                listed = worker
                self.enrolled.set()
            if worker.slots:
                self._recover_orphaned_rows(connection)
            self._wake.wait(_SECONDS_BETWEEN_LOOKS)
            self._wake.clear()

    def _recover_orphaned_rows(self, connection: Connection) -> None:
        now = time.monotonic()
        missing = worker_table.owners_of_rows(connection, self._queue) - worker_table.alive_ids(connection)
        self._missing_since = {worker: self._missing_since.get(worker, now) for worker in missing}
        for worker, since in self._missing_since.items():
            if now - since >= _SECONDS_MISSING_TO_BE_DEAD and (rows := DBOS.recover_workflows([worker])):
                logger.warning("The worker %s is gone. Its %d rows are queued again.", worker, len(rows))
