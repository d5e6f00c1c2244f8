"""The static types of endturn's functions, for checkers and for your own annotations."""

from endturn_typing.decorator import TaskDecorator as TaskDecorator
from endturn_typing.functions import AnyTaskFunction as AnyTaskFunction
from endturn_typing.functions import AsyncItems as AsyncItems
from endturn_typing.functions import AsyncIteratorTaskFunction as AsyncIteratorTaskFunction
from endturn_typing.functions import AsyncTaskFunction as AsyncTaskFunction
from endturn_typing.functions import IteratorTaskFunction as IteratorTaskFunction
from endturn_typing.functions import TaskFunction as TaskFunction
from endturn_typing.one_liners import Cast as Cast
from endturn_typing.one_liners import CastAsync as CastAsync
from endturn_typing.one_liners import Classify as Classify
from endturn_typing.one_liners import ClassifyAsync as ClassifyAsync
from endturn_typing.one_liners import Extract as Extract
from endturn_typing.one_liners import ExtractAsync as ExtractAsync
from endturn_typing.one_liners import Generate as Generate
from endturn_typing.one_liners import GenerateAsync as GenerateAsync
from endturn_typing.one_liners import Plan as Plan
from endturn_typing.one_liners import PlanAsync as PlanAsync
from endturn_typing.one_liners import Run as Run
from endturn_typing.one_liners import RunAsync as RunAsync
from endturn_typing.one_liners import Say as Say
from endturn_typing.one_liners import SayAsync as SayAsync
from endturn_typing.one_liners import Summarize as Summarize
from endturn_typing.one_liners import SummarizeAsync as SummarizeAsync
