"""What every library is asked to do. It imports only pydantic, which each environment has."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, create_model

from benchmarks.intents import INTENTS


class LineItem(BaseModel):
    description: str
    quantity: int
    unit_price: float


class Invoice(BaseModel):
    vendor: str
    currency: Literal["USD", "EUR", "GBP"]
    items: list[LineItem]
    total: float
    due: datetime.date | None = None


class Priority(IntEnum):
    LOW = 1
    URGENT = 2


class Status(Enum):
    OPEN = "open"
    WAITING = "waiting"


class Ticket(BaseModel):
    text: str
    priority: Priority
    status: Status


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    instructions: str
    result_type: Any
    texts: Sequence[str]

    def row(self, number: int) -> str:
        """No two rows are equal, so nothing can be answered from memory."""
        return f"Ref {100_000 + number}: {self.texts[number % len(self.texts)]}"

    def rows(self, count: int) -> list[str]:
        return [self.row(number) for number in range(count)]


_TICKETS = (
    "I was charged twice for the March subscription and need one payment back.",
    "The export button has returned a blank page since this morning's update.",
    "My colleague left the company and I cannot sign in to our shared workspace.",
    "Could you send last quarter's receipts with our new VAT number on them?",
)
_INVOICES = (
    "Harbour Lane Stationers, invoice in GBP. 12 reams of A4 paper at 4.20, 3 toner cartridges at 58.00 "
    "and 40 lever arch files at 2.15. Total 310.40, payable by 14 March 2027.",
    "From Nordlicht Catering GmbH: 25 lunch boxes at EUR 11.50 each, 2 coffee urns at EUR 35 each, "
    "1 delivery at EUR 18. Amount due on receipt: EUR 375.50. Thank you for your order.",
)
_MESSAGES = (
    "The app says my parcel was delivered at noon, but nothing is at the door.",
    "Why do I owe import duty on a birthday present from my sister?",
    "Nobody came for the six boxes that we booked for collection yesterday.",
    "How do I send these shoes back if I have no way to print anything?",
)
_CLASSIFY = "Say what the customer wants."
_ROUTE = "Say which team should take this ticket."
_TEAMS = ("billing", "technical", "account")


def classification(name: str, labels: Sequence[str], instructions: str = _CLASSIFY) -> Workload:
    return Workload(name, instructions, Literal[tuple(labels)], _MESSAGES)


_STANDARD = {
    "W1": Workload("W1", _ROUTE, Literal[_TEAMS], _TICKETS),
    "W2": Workload("W2", "Extract the invoice.", Invoice, _INVOICES),
    "W3": classification("W3", INTENTS),
}
STANDARD = tuple(_STANDARD)


def _many_fields(size: int) -> Workload:
    types = (str, int, float, bool, str | None, list[str])
    fields: dict[str, Any] = {f"box_{n}": (types[n % len(types)], ...) for n in range(size)}
    return Workload("fields", "Fill in the form.", create_model("Form", **fields), _INVOICES)


def _many_labels(size: int) -> Workload:
    return classification("labels", [f"{INTENTS[n % len(INTENTS)]}_{n}" for n in range(size)])


def _long_argument(size: int) -> Workload:
    # Quotes, brackets and line ends are what serialisers have to escape.
    mail = "".join(f'From: <user{n}@example.com>\n> "{t}"\nR&D café\n\n' for n, t in enumerate(_TICKETS))
    return Workload("argument", _ROUTE, Literal[_TEAMS], [(mail * (size // len(mail) + 1))[:size]])


_SIZED = {"fields": _many_fields, "labels": _many_labels, "argument": _long_argument}


@cache
def workload_named(name: str) -> Workload:
    """`W1`, `W2`, `W3`, or a kind and its size, such as `fields:200`."""
    kind, _, size = name.partition(":")
    return _SIZED[kind](int(size)) if size else _STANDARD[name]
