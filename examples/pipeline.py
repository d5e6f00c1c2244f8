"""Fan out over reviews, then join. Tasks given as arguments run first, at the same time."""

from typing import Literal

from endturn import task, to_mermaid


@task
def mood(review: str) -> Literal["positive", "negative"]:
    """Say whether this review is positive or negative."""
    ...


@task
def topic(review: str) -> Literal["food", "service", "price"]:
    """Say what this restaurant review is mostly about."""
    ...


@task
def finding(mood: str, topic: str) -> str:
    return f"{mood} review of the {topic}"


@task
def report(findings: list[str]) -> str:
    """Tell the restaurant's owner, in one sentence, what guests like and dislike."""
    ...


reviews = [
    "The risotto was the best I have had in years.",
    "We waited forty minutes and the waiter was rude.",
    "Thirty euros for a small salad is far too expensive.",
]
findings = [finding.task(mood.task(review), topic.task(review)) for review in reviews]
final = report.task([each.ref for each in findings])

print(final.run())
print([each.result for each in findings])
print(to_mermaid(final))
