"""`BatchQueue`: gathering the requests of one run into jobs, and finding the jobs of earlier runs."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count

from pydantic_ai.models import Model
from pydantic_ai.models.batch import EncodedBatchRequest

from endturn.errors import SetupError
from endturn.models.batch.job import Job
from endturn.store import batches

# A job is sent once no request has come for this long. The wait grows, so that a slow source makes few jobs.
_FIRST_QUIET_SECONDS = 0.2
_LONGEST_QUIET_SECONDS = 20
_KEYS_FORGOTTEN_AT_ONCE = 2000
_ROWS_A_LOOP_ITERATION = 100


@dataclass
class _Draft:
    """The requests of a job that has not been sent yet."""

    model: Model
    job: asyncio.Future[Job]
    requests: list[EncodedBatchRequest] = field(default_factory=list)
    size: int = 0

    def has_room_for(self, size: int) -> bool:
        most_bytes = self.model.batch_max_bytes
        if most_bytes and self.size + size > most_bytes:
            return False
        return len(self.requests) < (self.model.batch_max_requests or 1)


class BatchQueue:
    """The jobs of one map or graph. A job's handle stays in the store until its rows are done."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._keys_in_use: set[str] = set()
        self._drafts: dict[str, _Draft] = {}
        self._joined: dict[int, Job] = {}
        self._jobs: list[Job] = []
        self._submitting: set[asyncio.Task[None]] = set()
        self._done_keys: list[str] = []
        self._turns = asyncio.Semaphore(_ROWS_A_LOOP_ITERATION)
        self._arrivals = 0
        self._preparing = 0
        self._quiet_seconds = _FIRST_QUIET_SECONDS
        self._timer: asyncio.TimerHandle | None = None

    async def let_loop_run(self) -> None:
        """Wait in line. Thousands of rows that go on at once would block the event loop for seconds."""
        async with self._turns:
            await asyncio.sleep(0)

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """A block after which a request may be added. No job is sent short meanwhile."""
        self._preparing += 1
        try:
            yield
        finally:
            self._preparing -= 1
            self._arrivals += 1

    def claim_key(self, digest: str) -> str:
        """A key that no other request of this run has, or it would be given the other's reply.

        Equal requests, as votes are, differ in a number.
        """
        keys = (f"{digest}-{number}" for number in count())
        key = next(key for key in keys if key not in self._keys_in_use)
        self._keys_in_use.add(key)
        return key

    def release_key(self, key: str) -> None:
        """For a request that got no reply. The others keep their keys until they are forgotten."""
        self._keys_in_use.discard(key)

    async def stored_job(self, model: Model, key: str) -> Job | None:
        """The job in which an earlier run sent this request."""
        job_id = await batches.job_of(self._location, key)
        if job_id is None:
            return None
        if job_id not in self._joined and (handle := await batches.handle_of(self._location, job_id)):
            with suppress(ValueError):  # a damaged handle leads nowhere
                self._joined.setdefault(job_id, Job.from_handle(model, handle))
        return self._joined.get(job_id)

    def add(self, model: Model, request: EncodedBatchRequest) -> asyncio.Future[Job]:
        """Put a request in the next job. All of that job's requests get the same future."""
        size = model.batch_request_size(request)
        if request.group in self._drafts and not self._drafts[request.group].has_room_for(size):
            self._submit(request.group)
        if request.group not in self._drafts:
            self._drafts[request.group] = _Draft(model, asyncio.get_running_loop().create_future())
        draft = self._drafts[request.group]
        draft.requests.append(request)
        draft.size += size
        self._arrivals += 1
        if self._timer is None:
            self._look_again_later()
        return draft.job

    def _look_again_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(
            self._quiet_seconds, self._submit_if_quiet, self._arrivals
        )

    def _submit_if_quiet(self, earlier_arrivals: int) -> None:
        if self._preparing or self._arrivals != earlier_arrivals:
            self._look_again_later()
            return
        self._timer = None
        self._quiet_seconds = min(self._quiet_seconds * 1.5, _LONGEST_QUIET_SECONDS)
        for group in list(self._drafts):
            self._submit(group)

    def _submit(self, group: str) -> None:
        submitting = asyncio.create_task(self._create(self._drafts.pop(group)))
        self._submitting.add(submitting)
        submitting.add_done_callback(self._submitting.discard)

    async def _create(self, draft: _Draft) -> None:
        try:
            job = await Job.create(draft.model, draft.requests)
        except Exception as error:
            draft.job.set_exception(error)
            return
        try:
            await batches.add_job(self._location, job.handle, (each.custom_id for each in draft.requests))
        except SetupError as error:  # it is paid for, so this run still waits for it
            warnings.warn(
                f"endturn could not keep a batch's handle: {job.handle}. {error}", RuntimeWarning, 1
            )
        self._jobs = [*(each for each in self._jobs if not each.is_drained), job]
        draft.job.set_result(job)

    async def forget(self, keys: Iterable[str]) -> None:
        """Let go of requests whose task has ended, so that a later run asks them anew if it must."""
        self._done_keys += keys
        if len(self._done_keys) >= _KEYS_FORGOTTEN_AT_ONCE:
            await self._forget_done_keys()

    async def _forget_done_keys(self) -> None:
        keys, self._done_keys = self._done_keys, []
        if keys:
            with suppress(SetupError):  # the cache has said so, and a handle too many loses nothing
                await batches.forget_rows(self._location, keys)
                self._keys_in_use.difference_update(keys)

    async def close(self) -> None:
        """Send nothing more. A job that is being created still gets its handle stored."""
        if self._timer is not None:
            self._timer.cancel()
        self._drafts.clear()
        if self._submitting:
            await asyncio.wait(self._submitting)
        for job in (*self._jobs, *self._joined.values()):
            job.stop_polling()
        await self._forget_done_keys()
