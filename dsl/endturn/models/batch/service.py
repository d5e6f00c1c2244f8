"""`Batches`: what the tasks of one run share under `batch_api`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from endturn.models.request import Transport
from endturn.models.transports.base import nested
from endturn.models.transports.history import HistoryTransport
from endturn.models.transports.malformed import MalformedReplyTransport
from endturn.models.transports.masking import MaskingTransport
from endturn.models.transports.strict_mode import StrictModeTransport

if TYPE_CHECKING:
    from endturn.models.batch.queue import BatchQueue
    from endturn.models.batch.spending import SpendingGate

# The usual wrappers, without those that pace, retry or time a request.
_WRAPPERS = (
    MalformedReplyTransport,
    MaskingTransport,
    HistoryTransport,
    StrictModeTransport,
)


class Lease(NamedTuple):
    """One task's use of the batch service."""

    transport: Transport
    queue: BatchQueue
    answered_keys: list[str]

    async def end(self) -> None:
        """Call it once the task has a final outcome, and not if it was cancelled."""
        await self.queue.forget(self.answered_keys)


class Batches:
    """A queue for each store, made when a task first needs it."""

    def __init__(self) -> None:
        self._queues: dict[str, tuple[BatchQueue, SpendingGate]] = {}

    def lease(self, location: str) -> Lease:
        # Most runs never get here, and need not load SQLAlchemy.
        from endturn.models.batch.queue import BatchQueue
        from endturn.models.batch.spending import SpendingGate
        from endturn.models.batch.transport import BatchTransport

        if location not in self._queues:
            self._queues[location] = BatchQueue(location), SpendingGate()
        queue, gate = self._queues[location]
        innermost = BatchTransport(queue, gate)
        return Lease(nested(_WRAPPERS, innermost), queue, innermost.answered_keys)

    async def close(self) -> None:
        for queue, _ in self._queues.values():
            await queue.close()
