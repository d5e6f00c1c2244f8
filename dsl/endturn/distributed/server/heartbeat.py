"""A worker's sign of life, and its lookout for the rows of workers that have died."""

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
    def __init__(self, database: Database, queue: str, member: worker_table.WorkerInfo, lock: int) -> None:
        super().__init__(name="endturn-watch", daemon=True)
        self._database, self._queue, self._member, self._key = database, queue, member, lock
        self._engine = database.new_engine(poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._missing_since: dict[str, float] = {}
        self._wake = threading.Event()
        self._ended = False
        self.enrolled = threading.Event()

    def take_no_more(self) -> None:
        """Tell callers that this worker is leaving. It keeps its lock, and so its rows."""
        self._member = self._member._replace(slots=0)
        self._wake.set()

    def end(self) -> None:
        self._ended = True
        self._wake.set()
        self.join(_SECONDS_BETWEEN_LOOKS)

    def run(self) -> None:
        while not self._ended:
            try:
                with self._engine.connect() as connection:
                    self._keep_watch(connection)
            except Exception as error:
                logger.warning("Waiting for the database: %s", self._database.reason(error))
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _keep_watch(self, connection: Connection) -> None:
        worker_table.take_lock(connection, self._key)
        self._missing_since, listed = {}, None
        while not self._ended:
            member = self._member
            if member != listed or member.id not in worker_table.alive_ids(connection):
                worker_table.enrol(connection, member, self._queue, self._key)
                listed = member
                self.enrolled.set()
            if member.slots:
                self._recover_rows_of_the_dead(connection)
            self._wake.wait(_SECONDS_BETWEEN_LOOKS)
            self._wake.clear()

    def _recover_rows_of_the_dead(self, connection: Connection) -> None:
        now = time.monotonic()
        missing = worker_table.owners_of_rows(connection, self._queue) - worker_table.alive_ids(connection)
        self._missing_since = {worker: self._missing_since.get(worker, now) for worker in missing}
        for worker, since in self._missing_since.items():
            if now - since >= _SECONDS_MISSING_TO_BE_DEAD and (rows := DBOS.recover_workflows([worker])):
                logger.warning("The worker %s is gone. Its %d rows are queued again.", worker, len(rows))
