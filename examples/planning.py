"""A model splits a goal into tasks, and the orchestrator runs them in order."""

from endturn import ConsoleHandler, plan, run_tasks, using

with using(handlers=[ConsoleHandler()], instructions="Be brief: one sentence at most."):
    tasks = plan("In two steps: choose a name for a bakery, then write a slogan with that name.")

for each in run_tasks(tasks):
    print(f"{each.instructions}\n  -> {each.result}")
