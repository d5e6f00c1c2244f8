from __future__ import annotations

import cycle_b
from pydantic import BaseModel

from endturn import Task, task

class Order(BaseModel):
    customer: cycle_b.Customer

@task(result_validator=cycle_b.keep)
def order(customer: cycle_b.Customer) -> Order:
    """{customer.orders}"""
@task(retries=cycle_b.RETRIES)
def broken() -> cycle_b.Broken: ...  # E: task-schema result.inner

def both() -> Task[Order]:
    return order.task(cycle_b.customer.task(order.task(cycle_b.customer.task(None))))
