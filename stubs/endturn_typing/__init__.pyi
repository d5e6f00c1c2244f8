"""The static types of endturn's functions. Nothing here exists at run time."""

from collections.abc import Callable, Coroutine
from typing import Any, Protocol

class TaskDecorator(Protocol):
    def __call__(self, function: Any = None, /, **options: Any) -> Any: ...
Run = Callable[..., Any]
RunAsync = Callable[..., Coroutine[Any, Any, Any]]
Cast = Callable[..., Any]
CastAsync = Callable[..., Coroutine[Any, Any, Any]]
Classify = Callable[..., Any]
ClassifyAsync = Callable[..., Coroutine[Any, Any, Any]]
Extract = Callable[..., Any]
ExtractAsync = Callable[..., Coroutine[Any, Any, Any]]
Generate = Callable[..., Any]
GenerateAsync = Callable[..., Coroutine[Any, Any, Any]]
Summarize = Callable[..., Any]
SummarizeAsync = Callable[..., Coroutine[Any, Any, Any]]
Say = Callable[..., Any]
SayAsync = Callable[..., Coroutine[Any, Any, Any]]
Plan = Callable[..., Any]
PlanAsync = Callable[..., Coroutine[Any, Any, Any]]
