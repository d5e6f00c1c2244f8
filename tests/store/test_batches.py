import asyncio

import pytest

from endturn import SetupError
from endturn.store import batches


def test_a_job_is_found_by_each_of_its_keys_until_it_is_forgotten(store):
    async def main():
        first = await batches.add_job(store, '{"id": "one"}', ["a", "b", "b"])
        second = await batches.add_job(store, '{"id": "two"}', ["b", "c"])
        assert [await batches.job_of(store, key) for key in "abcd"] == [first, second, second, None]
        assert await batches.handle_of(store, first) == '{"id": "one"}'

        await batches.forget_rows(store, ["a"])
        assert [await batches.job_of(store, key) for key in "abc"] == [None, second, second]
        assert await batches.handle_of(store, first) is None

    asyncio.run(main())


def test_a_handle_is_not_kept_without_its_keys(store):
    async def main():
        with pytest.raises(SetupError):
            await batches.add_job(store, "{}", [None])
        assert await batches.handle_of(store, 1) is None

    asyncio.run(main())
