"""The application with its prompts, on the replies that a real model gave."""

import pytest
from support import open_case, queues

pytestmark = pytest.mark.endturn_replay


def test_a_question_about_a_parcel_finds_its_order() -> None:
    case = open_case("My parcel has not arrived. Where is order 1042?")

    assert (case.team, case.order_status) == ("shipping", "shipped on Monday")
    assert any(word in case.subject.lower() for word in ("parcel", "order"))


def test_tickets_reach_the_right_teams() -> None:
    charge, crash = "My credit card was charged twice for one invoice.", "The app crashes when I log in."

    assert queues([charge, crash]) == {"billing": [charge], "technical": [crash]}
