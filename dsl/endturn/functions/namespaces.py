"""The names that a function's annotations can refer to, where they are strings."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import FrameType, FunctionType
from typing import Annotated, ForwardRef, Literal, get_args, get_origin

from endturn.values.hints import annotations_of


def defining_frames(function: FunctionType) -> list[FrameType]:
    """The running class bodies and functions that the definition stands in, outermost first."""
    enclosing = set(function.__qualname__.split(".")[:-1])
    frames = []
    frame = inspect.currentframe()
    while frame and enclosing:
        if frame.f_globals is function.__globals__ and frame.f_code.co_name in enclosing:
            enclosing.remove(frame.f_code.co_name)
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def locals_of(frames: list[FrameType]) -> dict[str, object]:
    # A method named `date` must not hide the type `date`.
    found = {name: value for frame in frames for name, value in frame.f_locals.items()}
    return {name: v for name, v in found.items() if not (inspect.isroutine(v) or hasattr(type(v), "as_tool"))}


def names_used(annotations: Iterable[object], names: Mapping[str, object]) -> dict[str, object]:
    """Those of `names` that the annotations refer to, directly or through the fields of a class."""
    from endturn.values.records import is_record

    used: dict[str, object] = {}
    seen: dict[int, object] = {}
    pending = list(annotations)
    while pending:
        annotation = pending.pop()
        if id(annotation) in seen:
            continue
        seen[id(annotation)] = annotation
        origin = get_origin(annotation)
        if isinstance(annotation, str | ForwardRef):
            found = {name: names[name] for name in _names_in(annotation) if name in names}
            used |= found
            pending += found.values()
        elif origin is Annotated:
            pending.append(get_args(annotation)[0])
        elif origin is not Literal:
            pending += get_args(annotation)
            if isinstance(cls := origin or annotation, type) and is_record(cls):
                pending += [hint for base in cls.__mro__ for hint in annotations_of(base).values()]
    return used


def _names_in(annotation: str | ForwardRef) -> tuple[str, ...]:
    source = annotation if isinstance(annotation, str) else annotation.__forward_arg__
    with suppress(SyntaxError, ValueError):
        return compile(source.strip("'\""), "<annotation>", "eval").co_names
    return ()
