from collections.abc import Callable
from functools import partial
from typing import Any

import instructor

from benchmarks.workloads import Workload


def function(workload: Workload, async_client: bool = False) -> Callable[[str], Any]:
    client = instructor.from_provider("openai/mock", async_client=async_client)
    system = {"role": "system", "content": workload.instructions}
    return lambda text: client.create(
        response_model=workload.result_type, messages=[system, {"role": "user", "content": text}]
    )


async_function = partial(function, async_client=True)
