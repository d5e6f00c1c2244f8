"""Write docs/api.md from the docstrings."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import endturn
from endturn import distributed, events, testing
from endturn.functions.function import TaskFunction

PAGE = Path(__file__).with_name("api.md")


def parameters(function: Any) -> str:
    """Names and defaults. The exact types are the checkers' to show."""
    signature = inspect.signature(function)
    listed = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return str(inspect.Signature(listed)).replace("<class 'str'>", "str").replace("Ellipsis", "...")


def members(cls: type) -> Iterator[str]:
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("endturn")]
    # What a public base class has is listed under that class.
    own = [base for base in ours if base is cls or base.__name__ not in endturn.__all__]
    for name, member in {name: m for base in own for name, m in vars(base).items()}.items():
        if name.startswith("_") or not (inspect.isfunction(member) or isinstance(member, property)):
            continue
        call = "" if isinstance(member, property) else parameters(member)
        prefix = "async " if inspect.iscoroutinefunction(member) else ""
        about = " ".join((member.__doc__ or "").split())
        yield f"- `{prefix}{name}{call}`" + (f": {about}" if about else "")


def entry(name: str, thing: Any) -> str:
    takes_arguments = inspect.isfunction(thing) or inspect.isfunction(vars(thing).get("__init__"))
    is_plain = thing is TaskFunction or getattr(thing, "_is_protocol", False) or name.endswith("Event")
    heading = f"### `{name}{parameters(thing) if takes_arguments and not is_plain else ''}`"
    listed = "\n".join(members(thing)) if isinstance(thing, type) else ""
    return "\n\n".join(filter(None, (heading, inspect.cleandoc(thing.__doc__), listed)))


def render() -> str:
    sections = [
        "# API reference",
        "Made from the docstrings. Each `_async` function is the twin of the one listed.",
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
