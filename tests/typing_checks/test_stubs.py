"""The stubs say what the runtime does."""

import ast
import inspect
from collections.abc import AsyncIterator

import pytest

import endturn
import endturn_typing
from endturn import Task, TaskDefinitionError, task
from endturn.options import CommonOptions
from endturn_mypy import names
from endturn_mypy.shapes import SHAPES
from tests.typing_checks.checkers import ROOT

STUBS = ROOT / "stubs" / "endturn_typing"
CLASSES = {
    node.name: (file.stem, node)
    for file in STUBS.glob("*.pyi")
    for node in ast.parse(file.read_text()).body
    if isinstance(node, ast.ClassDef)
}
FOR_THE_LIBRARY = {"bound", "learned", "variant"}
ONE_LINERS = ["run", "cast", "classify", "extract", "generate", "summarize", "say", "plan"]


def members(name):
    """The names in a class of the stubs, inherited ones included."""
    if name not in CLASSES:
        return set(CommonOptions.__annotations__) if name == "CommonOptions" else set()
    node = CLASSES[name][1]
    own = {each.target.id for each in node.body if isinstance(each, ast.AnnAssign)}
    own |= {each.name for each in node.body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)}
    return own.union(*(members(ast.unparse(base).partition("[")[0]) for base in node.bases))


def rows(name):
    return [row for row in CLASSES[name][1].body if isinstance(row, ast.FunctionDef | ast.AsyncFunctionDef)]


def count(text: str) -> int:
    """Count."""


@pytest.mark.parametrize(
    "name", [name.rpartition(".")[2] for name in names.TASK_FUNCTIONS if "Any" not in name]
)
def test_a_task_function_has_the_members_of_its_stub(name):
    function = task(count)
    public = {member for member in dir(type(function)) if not member.startswith("_")} - FOR_THE_LIBRARY
    if "Iterator" in name:
        public -= {"learn", "distill"}  # they raise: an iterator is no label
    assert {member for member in members(name) if not member.startswith("_")} == public
    assert members(name) - set(dir(function)) == set()


def parameters_of(row):
    """The names in a row of the stubs, after `self`, each with whether it is required."""
    positional = [*row.args.posonlyargs, *row.args.args][1:]
    required = len(positional) - len(row.args.defaults)
    keywords = zip(row.args.kwonlyargs, row.args.kw_defaults, strict=True)
    found = [(each.arg, index < required) for index, each in enumerate(positional)]
    return found + [(each.arg, default is None) for each, default in keywords]


@pytest.mark.parametrize(
    ("method", "owner", "name"),
    [
        ("with_examples", "WithExamples", "__call__"),
        ("evaluate", "Evaluate", "__call__"),
        ("learn", "Learn", "__call__"),
        ("distill", "Distill", "__call__"),
        *[(method, "AnyTaskFunction", method) for method in ("save", "load")],
        *[(method, owner, method) for method in ("map_frame", "resume") for owner in ("_Sync", "_Async")],
    ],
)
def test_a_method_has_the_parameters_of_its_stub(method, owner, name):
    parameters = inspect.signature(getattr(task(count), method)).parameters.values()
    real = [(each.name, each.default is each.empty) for each in parameters if each.kind != each.VAR_KEYWORD]
    declared = [parameters_of(row) for row in rows(owner) if row.name == name]
    assert declared
    assert declared == [real] * len(declared)


def test_the_items_of_an_async_iterator_have_the_members_of_their_stub():
    @task
    async def numbers() -> AsyncIterator[int]: ...

    assert [member for member in members("AsyncItems") if not hasattr(numbers(), member)] == []


@pytest.mark.parametrize("name", ONE_LINERS)
def test_a_one_liner_has_the_parameters_of_its_stub(name):
    for function in (getattr(endturn, name), getattr(endturn, f"{name}_async")):
        parameters = inspect.signature(function).parameters.values()
        positional = [each for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        for row in rows(name.title()):
            declared = [each.arg for each in row.args.args[1:]]
            assert declared == [each.name for each in positional[: len(declared)]]
            required = len(declared) - len(row.args.defaults)
            assert all(each.default is not each.empty for each in positional[required:])
        assert len(declared) == len(positional)


@pytest.mark.parametrize("name", ONE_LINERS)
def test_an_async_twin_has_the_same_table(name):
    awaited = [ast.unparse(row).replace("def ", "async def ") for row in rows(name.title())]
    assert [ast.unparse(row) for row in rows(f"{name.title()}Async")] == awaited


def closed(coroutine):
    coroutine.close()


TAKERS = {
    "ScopeOptions": lambda **options: task(count).with_options(**options),
    "DecoratorOptions": lambda **options: task(count, **options),
    "TaskOptions": lambda **options: Task("x", **options),
    "OneLinerOptions": lambda **options: closed(endturn.summarize_async("x", **options)),
    "PlanOptions": lambda **options: closed(endturn.plan_async("x", **options)),
}


@pytest.mark.parametrize("name", TAKERS)
def test_the_runtime_takes_the_options_of_the_stub_and_no_others(name):
    def is_taken(option):
        try:
            TAKERS[name](**{option: None})
        except (TaskDefinitionError, TypeError) as error:
            return "is not an option" not in str(error) and "multiple values" not in str(error)
        return True

    in_task = {
        each.name for each in inspect.signature(Task).parameters.values() if each.kind is each.KEYWORD_ONLY
    }
    candidates = in_task.union(endturn.options.OPTION_NAMES, *map(members, TAKERS)) - {"allow_skip"}
    assert set(filter(is_taken, candidates)) == members(name)


def test_each_class_that_the_plugin_hooks_is_defined_where_it_looks():
    defined = {f"endturn_typing.{module}.{name}" for name, (module, _) in CLASSES.items()}
    defined |= {
        f"{each.__module__}.{each.__name__}" for each in (Task, endturn.Labels, endturn.Scored, endturn.Quote)
    }
    hooked = {*names.DECORATORS, *names.TASK_FUNCTIONS, *names.MAPPERS, names.LEARN, names.DISTILL}
    hooked |= {names.SCORED, names.QUOTE, *(name.removesuffix(".__call__") for name in SHAPES)}
    assert hooked - defined == set()


def test_the_function_types_work_in_annotations_at_run_time():
    assert endturn_typing.TaskFunction[[str], int].__args__ == ((str,), int)
    exported = [name for name, (module, _) in CLASSES.items() if module == "functions" and "Task" in name]
    assert [name for name in exported if not hasattr(endturn_typing, name)] == []
