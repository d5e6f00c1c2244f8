"""Pickling a task function as a plain function is pickled.

`pickle` sends a function by name. cloudpickle, which Ray, Dask, Spark and joblib use, sends it by value if
the other process cannot import it, as from `__main__`. They make that choice only for real functions. So
a task function is pickled as two closures that have its module, and are found under its name.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple, get_origin

from endturn.results.annotations import walk


class _ThisProcessOnly:
    """Holds an object, or `None` once it has been pickled."""

    def __init__(self, held: object = None) -> None:
        self.held = held

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _ThisProcessOnly, ()


class Handles(NamedTuple):
    """Two, since a body may name its own function: that must exist before its attributes are loaded."""

    find: Callable[[], object]
    attributes: Callable[[], dict[str, object]]

    def reduced(self, cls: type) -> tuple[object, ...]:
        """For `__reduce__`. `__setstate__` is then given `attributes`."""
        return _found_or_blank, (self.find, cls), self.attributes


def handles_for(target: object, module: str, path: str) -> Handles:
    """The handles of an object. `path` is the dotted name under which `module` has them."""
    here, copied = _ThisProcessOnly(target), dict(vars(target))

    def find() -> object:
        return here.held

    def attributes() -> dict[str, object]:
        return copied

    for handle in (find, attributes):
        handle.__module__ = module
        handle.__qualname__ = f"{path}.{handle.__name__}"
    return Handles(find, attributes)


def _found_or_blank(find: Callable[[], object], cls: type) -> object:
    return find() or object.__new__(cls)


def repair_dataclasses(annotation: object, namespace: Mapping[str, object]) -> None:
    """cloudpickle copies `dataclasses.MISSING` with a class, and pydantic then takes it for a default."""
    for _, node in walk(annotation, namespace):
        fields = getattr(get_origin(node) or node, "__dataclass_fields__", {})
        for field in fields.values():
            for name in ("default", "default_factory"):
                if type(getattr(field, name)) is type(dataclasses.MISSING):
                    setattr(field, name, dataclasses.MISSING)
