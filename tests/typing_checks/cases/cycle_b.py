from __future__ import annotations

from dataclasses import dataclass

import cycle_a
from pydantic import BaseModel

from endturn import task

RETRIES = len("abc")

class Customer(BaseModel):
    orders: list[cycle_a.Order]
@dataclass
class Broken:
    inner: memoryview

def keep(order: cycle_a.Order) -> cycle_a.Order:
    return order
@task
def customer(order: cycle_a.Order | None) -> Customer: ...
@task
def wrong(order: cycle_a.Order) -> str:  # E: task-prompt "name"
    """{order.customer.name}"""
