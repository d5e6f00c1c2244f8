"""A help desk: it routes each ticket, gives it a subject, and looks up the order that it names."""

import sys
from dataclasses import dataclass
from typing import Literal

from endturn import TaskFailed, task

Team = Literal["billing", "shipping", "technical"]

ORDERS = {1042: "shipped on Monday", 1043: "waiting for payment"}


@dataclass
class Case:
    team: Team | None
    """`None` if a person has to read the ticket."""
    subject: str
    order_status: str | None = None


@task
def route(ticket: str) -> Team:
    """Say which team should take this support ticket."""
    ...


@task
def order_number(ticket: str) -> int | None:
    """Give the order number that this support ticket mentions."""
    ...


@task
def subject_line(ticket: str, most_words: int = 8) -> str:
    """Write a short subject line for this support ticket."""
    ...


def open_case(ticket: str) -> Case:
    try:
        team = route(ticket)
        number = None if team == "technical" else order_number(ticket)
        return Case(team, subject_line(ticket), ORDERS.get(number) if number else None)
    except TaskFailed:
        return Case(None, ticket[:40])


def queues(tickets: list[str]) -> dict[Team, list[str]]:
    by_team: dict[Team, list[str]] = {}
    for ticket, team in zip(tickets, route.map(tickets), strict=True):
        by_team.setdefault(team, []).append(ticket)
    return by_team


if __name__ == "__main__":
    print(open_case(" ".join(sys.argv[1:]) or "My parcel has not arrived. Where is order 1042?"))
