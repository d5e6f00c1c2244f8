"""Lets annotations name these types at run time. What they mean is in the `.pyi` files."""

from typing import ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Items = TypeVar("Items")


# Protocols, so that `isinstance` raises where an ordinary class would answer a wrong False.
class AnyTaskFunction(Protocol[P, R]): ...


class TaskFunction(Protocol[P, R]): ...


class AsyncTaskFunction(Protocol[P, R]): ...


class IteratorTaskFunction(Protocol[P, R, Items]): ...


class AsyncIteratorTaskFunction(Protocol[P, R, Items]): ...


class AsyncItems(Protocol[R]): ...
