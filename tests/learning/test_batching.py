import asyncio

import pytest

from endturn.learning.batching import Batcher


def test_calls_share_a_batch_and_neither_a_failure_nor_a_cancellation_outlives_it():
    batches = []

    async def double(items):
        batches.append(items)
        await asyncio.sleep(0)
        return [item + item for item in items]

    async def main():
        batcher = Batcher(double)
        first, *others = (asyncio.create_task(batcher(item)) for item in (1, 2, 3))
        while not batches:
            await asyncio.sleep(0)
        first.cancel()
        assert await asyncio.gather(*others) == [4, 6]
        with pytest.raises(TypeError):
            await batcher(None)
        assert await batcher(5) == 10

    asyncio.run(main())
    assert batches == [[1, 2, 3], [None], [5]]
