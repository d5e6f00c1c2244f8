"""The calls that are given their result type as an argument: `Task`, `Labels` and the one-liners."""

from typing import NamedTuple

from endturn_mypy import names


class Shape(NamedTuple):
    """Where a call takes its type or labels, and what it makes of them."""

    parameter: str = ""
    position: int | None = None
    takes_labels: bool = False
    gives_list: bool = False
    many_flag: tuple[str, int] | None = None
    wrapper: str | None = None
    """The class around the result, which is its last type argument."""

    @property
    def may_nest(self) -> bool:
        """Whether `[["a", "b"]]` asks for several. `Labels` has `many` for that."""
        return self.wrapper != names.LABELS


_ONE_LINERS = {
    "Run": Shape("result_type", 1, takes_labels=True),
    "Cast": Shape("target", 1, takes_labels=True),
    "Classify": Shape("labels", 1, takes_labels=True, many_flag=("multi_label", 2)),
    "Extract": Shape("target", 1, gives_list=True),
    "Generate": Shape("target", 0, gives_list=True),
    "Summarize": Shape(),
    "Say": Shape(),
}
SHAPES = {
    names.TASK: Shape("result_type", 1, takes_labels=True, wrapper=names.TASK),
    names.LABELS: Shape("values", 0, takes_labels=True, many_flag=("many", 1), wrapper=names.LABELS),
    **{f"{names.ONE_LINERS}.{name}.__call__": shape for name, shape in _ONE_LINERS.items()},
    **{
        f"{names.ONE_LINERS}.{name}Async.__call__": shape._replace(wrapper=names.COROUTINE)
        for name, shape in _ONE_LINERS.items()
    },
}
