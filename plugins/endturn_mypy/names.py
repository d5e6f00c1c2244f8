"""The full names that the plugin matches. mypy knows a class by the module that defines it."""

TASK = "endturn.tasks.task.Task"
LABELS = "endturn.results.labels.Labels"
SCORED = "endturn.results.scored.Scored"
QUOTE = "endturn.results.quote.Quote"

DECORATORS = tuple(
    f"endturn_typing.decorator.{name}" for name in ("TaskDecorator", "Decorate", "DecorateSkippable")
)
TASK_FUNCTION = "endturn_typing.functions.TaskFunction"
TASK_FUNCTIONS = (
    TASK_FUNCTION,
    "endturn_typing.functions.AnyTaskFunction",
    "endturn_typing.functions.AsyncTaskFunction",
    "endturn_typing.functions.IteratorTaskFunction",
    "endturn_typing.functions.AsyncIteratorTaskFunction",
)
MAPPERS = ("endturn_typing.functions.Mapper", "endturn_typing.functions.AsyncMapper")
LEARN = "endturn_typing.examples.Learn"
DISTILL = "endturn_typing.examples.Distill"
ONE_LINERS = "endturn_typing.one_liners"

ITERATORS = ("typing.Iterator", "typing.AsyncIterator")
COROUTINE = "typing.Coroutine"
MAPPING = "typing.Mapping"
BASE_MODEL = "pydantic.main.BaseModel"
V1_MODEL = "pydantic.v1.main.BaseModel"
PARTIAL = "functools.partial"
