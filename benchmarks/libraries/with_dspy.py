import os
from collections.abc import Callable
from typing import Any

import dspy

from benchmarks.workloads import Workload

dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
dspy.configure(
    lm=dspy.LM("openai/mock", model_type="chat", api_base=os.environ["OPENAI_BASE_URL"], cache=False)
)


def _predictor(workload: Workload) -> dspy.Predict:
    fields = {"text": (str, dspy.InputField()), "answer": (workload.result_type, dspy.OutputField())}
    return dspy.Predict(dspy.Signature(fields, workload.instructions))


def function(workload: Workload) -> Callable[[str], Any]:
    predict = _predictor(workload)
    return lambda text: predict(text=text).answer


def async_function(workload: Workload) -> Callable[[str], Any]:
    predict = _predictor(workload)

    async def call(text: str) -> Any:
        return (await predict.acall(text=text)).answer

    return call
