"""A help desk: it routes each ticket, looks up the order it names, and drafts a reply."""

import sys
from dataclasses import dataclass
from typing import Literal

from endturn import TaskFailed, task

Team = Literal["billing", "shipping", "technical"]

ORDERS = {1042: "shipped on Monday", 1043: "waiting for payment"}


@dataclass
class Answer:
    team: Team | None
    """`None` if a person has to read the ticket."""
    reply: str


@task
def route(ticket: str) -> Team:
    """Say which team should take this support ticket."""


@task
def order_number(ticket: str) -> int | None:
    """Give the order number that this support ticket mentions."""


@task
def draft_reply(ticket: str, order_status: str | None) -> str:
    """You work in customer support. Answer the customer in one polite sentence, using the order status."""


def answer(ticket: str) -> Answer:
    try:
        team = route(ticket)
        number = None if team == "technical" else order_number(ticket)
        return Answer(team, draft_reply(ticket, ORDERS.get(number) if number else None))
    except TaskFailed:
        return Answer(None, "Thank you for writing. One of us will answer soon.")


def queues(tickets: list[str]) -> dict[Team, list[str]]:
    by_team: dict[Team, list[str]] = {}
    for ticket, team in zip(tickets, route.map(tickets), strict=True):
        by_team.setdefault(team, []).append(ticket)
    return by_team


if __name__ == "__main__":
    print(answer(" ".join(sys.argv[1:]) or "My parcel has not arrived. Where is order 1042?"))
