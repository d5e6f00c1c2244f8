"""Classify support tickets and extract an order, as typed Python values."""

from typing import Literal

from pydantic import BaseModel

from endturn import task


class Order(BaseModel):
    customer: str
    product: str
    quantity: int
    city: str


@task
def route(ticket: str) -> Literal["billing", "delivery", "technical problem"]:
    """Say what this support ticket is about."""
    ...


@task
def read_order(email: str) -> Order:
    """Extract the order from this email."""
    ...


for ticket in [
    "I was charged twice for my subscription this month.",
    "The courier says my parcel arrived, but it is not here.",
    "The app crashes whenever I open the settings page.",
]:
    print(f"{route(ticket)!r:20} <- {ticket}")

print(
    repr(
        read_order("Hello, this is Maria Lopez. Please send 12 desk lamps to our office in Valencia. Thanks!")
    )
)
