"""Typed Python functions that a language model answers.

PYTEST_DONT_REWRITE: pytest takes this package for part of its plugin, and warns if it is already imported.
"""

from typing import TYPE_CHECKING

from endturn import events
from endturn.actors.actor import Actor, Agent
from endturn.actors.team import Swarm, Team
from endturn.budgets import Budget, budget
from endturn.documents.splitting import split
from endturn.errors import (
    ApprovalNeeded,
    Attempt,
    DependencyFailed,
    EndTurnError,
    InvalidResult,
    LimitExceeded,
    MapError,
    OutputTruncated,
    SetupError,
    TaskDefinitionError,
    TaskFailed,
    TaskNotComplete,
)
from endturn.events import ConsoleHandler
from endturn.functions import function, one_liners
from endturn.functions.one_liners import run_tasks, run_tasks_async
from endturn.learning.report import Report
from endturn.pacing import RateLimit
from endturn.results.classifier import as_classifier, is_classifier
from endturn.results.labels import Labels
from endturn.results.quote import Quote
from endturn.results.scored import Scored
from endturn.scope import using
from endturn.tasks.ask import ask
from endturn.tasks.end_turn import (
    DelegateToActor,
    EndTurn,
    EndTurnContext,
    MarkTaskFailed,
    MarkTaskSkipped,
    MarkTaskSuccessful,
    PlanSubtasks,
    PostMessage,
    create_delegate_to_actor,
    create_mark_task_failed,
    create_mark_task_skipped,
    create_mark_task_successful,
    create_plan_subtasks,
)
from endturn.tasks.graph import to_mermaid
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task
from endturn.threads.memory import Memory
from endturn.threads.thread import Thread
from endturn.usage import Usage

if TYPE_CHECKING:
    import endturn_typing as typed

task: "typed.TaskDecorator" = function.task
run: "typed.Run" = one_liners.run
run_async: "typed.RunAsync" = one_liners.run_async
cast: "typed.Cast" = one_liners.cast
cast_async: "typed.CastAsync" = one_liners.cast_async
classify: "typed.Classify" = one_liners.classify
classify_async: "typed.ClassifyAsync" = one_liners.classify_async
extract: "typed.Extract" = one_liners.extract
extract_async: "typed.ExtractAsync" = one_liners.extract_async
generate: "typed.Generate" = one_liners.generate
generate_async: "typed.GenerateAsync" = one_liners.generate_async
summarize: "typed.Summarize" = one_liners.summarize
summarize_async: "typed.SummarizeAsync" = one_liners.summarize_async
say: "typed.Say" = one_liners.say
say_async: "typed.SayAsync" = one_liners.say_async
plan: "typed.Plan" = one_liners.plan
plan_async: "typed.PlanAsync" = one_liners.plan_async
del function, one_liners

__all__ = [
    "Actor",
    "Agent",
    "ApprovalNeeded",
    "Attempt",
    "Budget",
    "ConsoleHandler",
    "DelegateToActor",
    "DependencyFailed",
    "EndTurn",
    "EndTurnContext",
    "EndTurnError",
    "InvalidResult",
    "Labels",
    "LimitExceeded",
    "MapError",
    "MarkTaskFailed",
    "MarkTaskSkipped",
    "MarkTaskSuccessful",
    "Memory",
    "OutputTruncated",
    "PlanSubtasks",
    "PostMessage",
    "Quote",
    "RateLimit",
    "Report",
    "Scored",
    "SetupError",
    "Swarm",
    "Task",
    "TaskDefinitionError",
    "TaskFailed",
    "TaskNotComplete",
    "TaskState",
    "Team",
    "Thread",
    "Usage",
    "as_classifier",
    "ask",
    "budget",
    "cast",
    "cast_async",
    "classify",
    "classify_async",
    "create_delegate_to_actor",
    "create_mark_task_failed",
    "create_mark_task_skipped",
    "create_mark_task_successful",
    "create_plan_subtasks",
    "events",
    "extract",
    "extract_async",
    "generate",
    "generate_async",
    "is_classifier",
    "plan",
    "plan_async",
    "run",
    "run_async",
    "run_tasks",
    "run_tasks_async",
    "say",
    "say_async",
    "split",
    "summarize",
    "summarize_async",
    "task",
    "to_mermaid",
    "using",
]
