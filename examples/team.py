"""A front desk that can hand a question to a specialist."""

from endturn import Agent, ConsoleHandler, Team, task

desk = Agent("Desk", "Do not answer questions about refunds yourself: hand the task to Billing.")
billing = Agent(
    "Billing",
    "Refunds reach the customer's card within 5 working days.",
    description="Answers questions about refunds.",
)
support = Team([desk, billing], delegates={desk: [billing]})


@task(agent=support, handlers=[ConsoleHandler()])
def answer(question: str) -> str:
    """Answer the customer in one sentence."""
    ...


reply = answer("How long does a refund take?")
print(f"{support.active_member.name}: {reply}")
