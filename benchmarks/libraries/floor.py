"""What the two floors share: the least that asks for a typed answer and checks it."""

from pydantic import BaseModel, create_model

from benchmarks.workloads import Workload

TOOL = "final_result"


def arguments_of(workload: Workload) -> type[BaseModel]:
    return create_model(TOOL, result=(workload.result_type, ...))
