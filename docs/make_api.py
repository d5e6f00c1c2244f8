"""Write docs/api.md from the docstrings."""

import ast
import inspect
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import endturn
from endturn import distributed, events, testing
from endturn.functions.function import TaskFunction

PAGE = Path(__file__).with_name("api.md")

# What endturn's layers call on each other's classes, and users do not.
INTERNAL = {
    "Task": {"from_spec", "finish", "prerequisites"},
    "TaskFunction": {"variant", "as_tool"},
    "Team": {"note_turn_of", "end_turn_tools_of"},
    "Budget": {"why_spent", "add_reply"},
    "Usage": {"add_reply", "add", "to_data", "from_data"},
    "Labels": {"indices_would_mislead"},
}
MADE_BY_ENDTURN = ("Event", "Error", "Needed", "Report", "Budget", "FakeTasks", "Context", "TaskFunction")


def parameters(function: object) -> str:
    """Names and defaults. The exact types are the checkers' to show."""
    signature = inspect.signature(function)
    listed = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return str(inspect.Signature(listed)).replace("<class 'str'>", "str").replace("Ellipsis", "...")


def members(cls: type) -> Iterator[str]:
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("endturn")]
    # What a public base class has is listed under that class.
    own = [base for base in ours if base is cls or base.__name__ not in endturn.__all__]
    for name, member in {name: m for base in own for name, m in vars(base).items()}.items():
        if name.startswith("_") or name in INTERNAL.get(cls.__name__, ()):
            continue
        if name.endswith("_async") and hasattr(cls, name.removesuffix("_async")):
            continue
        member = member.__func__ if isinstance(member, staticmethod) else member
        if isinstance(member, property | cached_property):
            shown = name
        elif inspect.isfunction(member):
            shown = f"{'async ' * inspect.iscoroutinefunction(member)}{name}{parameters(member)}"
        else:
            continue
        twin = f" Also `{name}_async`." if hasattr(cls, f"{name}_async") else ""
        about = (" ".join((member.__doc__ or "").split()) + twin).strip()
        yield f"- `{shown}`" + (f": {about}" if about else "")
    yield from fields(cls)


def fields(cls: type) -> Iterator[str]:
    """The attributes that have a docstring in the source."""
    if not cls.__module__.startswith("endturn"):
        return
    body = ast.parse(inspect.getsource(cls)).body[0].body
    for statements in pairwise(body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(about))):
                if not name.startswith("_"):
                    yield f"- `{name}`: {' '.join(about.split())}"


def entry(name: str, thing: object) -> str:
    takes_arguments = inspect.isfunction(thing) or inspect.isfunction(vars(thing).get("__init__"))
    is_called = takes_arguments and not thing.__name__.endswith(MADE_BY_ENDTURN)
    heading = f"### `{name}{parameters(thing) if is_called else ''}`"
    listed = "\n".join(members(thing)) if isinstance(thing, type) else ""
    return "\n\n".join(filter(None, (heading, inspect.cleandoc(thing.__doc__), listed)))


def render() -> str:
    sections = [
        "# API reference",
        "Made from the docstrings. Each one-liner, and `run_tasks`, has an `_async` twin.",
    ]
    for module in (endturn, events, testing, distributed):
        sections.append(f"## {module.__name__}")
        for name in module.__all__:
            thing = getattr(module, name)
            listed_above = module is not endturn and name in endturn.__all__
            if not (inspect.ismodule(thing) or name.endswith("_async") or listed_above):
                sections.append(entry(name, thing))
            if name == "task":
                sections.append(entry("a task function", TaskFunction))
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
