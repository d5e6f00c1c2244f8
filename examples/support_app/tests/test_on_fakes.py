"""The application's own logic, with each task function's answer given by the test."""

from support import Answer, answer, draft_reply, order_number, queues, route

from endturn import InvalidResult
from endturn.testing import FakeTasks


def test_the_reply_is_drafted_from_the_status_of_the_order(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(route, "shipping")
    fake_tasks.returns(order_number, 1042)
    fake_tasks.returns(draft_reply, "It is on its way.")

    assert answer("Where is it?") == Answer("shipping", "It is on its way.")
    assert fake_tasks.calls(draft_reply) == [{"ticket": "Where is it?", "order_status": "shipped on Monday"}]


def test_no_order_is_looked_up_for_a_technical_ticket(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(route, "technical")
    fake_tasks.returns(draft_reply, "Please update the app.")

    assert answer("The app crashes.").team == "technical"
    assert fake_tasks.calls(order_number) == []


def test_a_person_takes_over_when_the_model_fails(fake_tasks: FakeTasks) -> None:
    fake_tasks.raises(route, InvalidResult("no valid result"))

    assert answer("???").team is None


def test_tickets_are_queued_by_team(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(route, lambda ticket: "billing" if "$" in ticket else "technical")

    assert queues(["$5?", "Crash", "$9?"]) == {"billing": ["$5?", "$9?"], "technical": ["Crash"]}
