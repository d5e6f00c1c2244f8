"""The application with its prompts, on the replies that a real model gave."""

import pytest
from support import answer, queues

pytestmark = pytest.mark.endturn_replay


def test_a_question_about_a_parcel_is_answered_from_its_order() -> None:
    answered = answer("My parcel has not arrived. Where is order 1042?")

    assert answered.team == "shipping"
    assert "Monday" in answered.reply


def test_tickets_reach_the_right_teams() -> None:
    charge, crash = "My credit card was charged twice for one invoice.", "The app crashes when I log in."

    assert queues([charge, crash]) == {"billing": [charge], "technical": [crash]}
