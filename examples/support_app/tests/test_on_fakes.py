"""The application's own logic, with each task function's answer given by the test."""

from support import Case, open_case, order_number, queues, route, subject_line

from endturn import InvalidResult
from endturn.testing import FakeTasks


def test_a_case_has_the_status_of_its_order(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(route, "shipping")
    fake_tasks.returns(order_number, 1042)
    fake_tasks.returns(subject_line, "Late parcel")

    assert open_case("Where is it?") == Case("shipping", "Late parcel", "shipped on Monday")
    assert fake_tasks.calls(subject_line) == [{"ticket": "Where is it?", "most_words": 8}]


def test_no_order_is_looked_up_for_a_technical_ticket(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(route, "technical")
    fake_tasks.returns(subject_line, "Crash")

    assert open_case("The app crashes.").team == "technical"
    assert fake_tasks.calls(order_number) == []


def test_a_person_takes_over_when_the_model_fails(fake_tasks: FakeTasks) -> None:
    fake_tasks.raises(route, InvalidResult("no valid result"))

    assert open_case("???").team is None


def test_tickets_are_queued_by_team(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(route, lambda ticket: "billing" if "$" in ticket else "technical")

    assert queues(["$5?", "Crash", "$9?"]) == {"billing": ["$5?", "$9?"], "technical": ["Crash"]}
