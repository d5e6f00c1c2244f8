"""What `@task` learns from a function, once."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import FrameType, SimpleNamespace
from typing import TYPE_CHECKING, Any, get_type_hints

from endturn.errors import TaskDefinitionError
from endturn.functions import body
from endturn.placeholders import Placeholder, parse_placeholders
from endturn.results.annotations import refuse_vague, type_name
from endturn.values.old_declared import adapter_for_parameter
from endturn.values.validators import require_one_argument

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from endturn.results.result_type import ResultType


class Definition:
    """Cheap checks run at decoration. The result type is compiled on first use."""

    def __init__(
        self, function: Callable[..., Any], own: Mapping[str, Any], instructions: str | None
    ) -> None:
        self.function = function
        self.inner = inner = inspect.unwrap(function)
        if not inspect.isfunction(inner):
            raise TaskDefinitionError(f"@task goes on a function, not on a {type(inner).__name__}.")
        self.name, self.own = inner.__name__, own
        self.signature = inspect.signature(inner)
        self.is_async = inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(function)
        owner = inner.__qualname__.rpartition(".")[0]
        in_class = owner and not owner.endswith("<locals>")
        first = next(iter(self.signature.parameters), None) if in_class else None
        self.takes_self = first == "self"
        if first == "cls":
            raise self.refusal("a task cannot be a classmethod. Make it a staticmethod or a method.")
        if self.signature.return_annotation is inspect.Signature.empty:
            raise self.refusal("it has no return annotation. Add one, such as `-> str`.")

        self.pieces = self._read_instructions(instructions)
        self.placeholders = {piece.path: piece for piece in self.pieces if isinstance(piece, Placeholder)}
        self.instructions = "".join(p if isinstance(p, str) else f"{{{p.path}}}" for p in self.pieces)
        for each in self.placeholders.values():
            if each.parameter not in self.signature.parameters:
                raise self.refusal(
                    f"{{{each.path}}} in its instructions is no parameter of {self._outline()}. "
                    f"Name one, or write {{{{{each.path}}}}} to keep the braces as text."
                )

        # Local names as they are now, and the frames in which more may be defined before the first use.
        self._frames = _defining_frames(inner) if owner else []
        self._locals = _locals_of(self._frames)
        try:
            require_one_argument(own.get("result_validator"))
            with suppress(NameError):  # an alias of something further down
                refuse_vague(self.signature.return_annotation)
        except TaskDefinitionError as error:
            raise self.refusal(str(error)) from None

    def refusal(self, reason: str) -> TaskDefinitionError:
        return TaskDefinitionError(f"{self.inner.__qualname__}: {reason}")

    def _read_instructions(self, given: str | None) -> list[str | Placeholder]:
        docstring = inspect.cleandoc(self.function.__doc__ or self.inner.__doc__ or "")
        if not docstring and body.starts_with_f_string(self.inner.__code__):
            raise self.refusal("an f-string is no docstring. Drop the f: a docstring's {param} is filled in.")
        if not (docstring or given):
            if sys.flags.optimize >= 2:
                raise self.refusal("`python -OO` strips docstrings. Drop that flag, or pass instructions=.")
            return [f"Give what this Python function should return: {self._outline()}"]
        return parse_placeholders("\n\n".join(filter(None, (docstring, given))))

    def _outline(self) -> str:
        """The signature without defaults, which are sent as arguments and may be secrets."""

        def shown(annotation: Any) -> str:
            return annotation if isinstance(annotation, str) else type_name(annotation)

        parameters = list(self.signature.parameters.values())[self.takes_self :]
        listed = (
            p.name if p.annotation is p.empty else f"{p.name}: {shown(p.annotation)}" for p in parameters
        )
        return f"{self.name}({', '.join(listed)})"

    @cached_property
    def is_empty(self) -> bool:
        return body.is_empty(self.inner.__code__)

    @cached_property
    def has_body(self) -> bool:
        """A decorator below `@task` counts: it may check or log, and must not be skipped."""
        return self.function is not self.inner or not self.is_empty

    @cached_property
    def result_type(self) -> ResultType:
        from endturn.results.adapters import undefined_name
        from endturn.results.compiler import compile_result

        names = {**_locals_of(self._frames), **self._locals}
        try:
            annotation = self._resolve(self.signature.return_annotation, names)
            compiled = compile_result(annotation, {**self.inner.__globals__, **names})
        except NameError as error:
            raise self.refusal(undefined_name(error.name)) from None
        except (TaskDefinitionError, ValueError, TypeError, SyntaxError, AttributeError) as error:
            raise self.refusal(str(error)) from None
        if compiled.item and self.own.get("result_validator"):
            raise self.refusal("an iterator takes no result_validator. Put the check on the item's type.")
        if self._frames:
            _ = self.annotations  # while the local names are still at hand
            self._frames, self._locals = [], {}
        return compiled

    @cached_property
    def annotations(self) -> dict[str, Any]:
        """Of each parameter. `Any` where there is none, or where it names a `TYPE_CHECKING` import."""
        names, resolved = {**_locals_of(self._frames), **self._locals}, {}
        for name, parameter in self.signature.parameters.items():
            try:
                given = parameter.annotation
                resolved[name] = Any if given is parameter.empty else self._resolve(given, names)
            except (NameError, AttributeError, TypeError, SyntaxError):
                resolved[name] = Any
        return resolved

    @cached_property
    def declared(self) -> dict[str, TypeAdapter[tuple[Any]]]:
        """The adapter of each parameter whose annotation says how to serialise it."""
        adapters = {}
        for name, parameter in self.signature.parameters.items():
            one: Any = self.annotations[name]
            gathered: dict[object, Any] = {
                parameter.VAR_POSITIONAL: tuple[one, ...],
                parameter.VAR_KEYWORD: dict[str, one],
            }
            if adapter := adapter_for_parameter(gathered.get(parameter.kind, one)):
                adapters[name] = adapter
        return adapters

    def _resolve(self, annotation: Any, names: dict[str, Any]) -> Any:
        variables = {each.__name__: each for each in getattr(self.inner, "__type_params__", ())}
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return get_type_hints(holder, self.inner.__globals__, names | variables, include_extras=True)["it"]


def _defining_frames(function: Any) -> list[FrameType]:
    """The running class bodies and functions that the definition stands in, outermost first."""
    enclosing, frames = set(function.__qualname__.split(".")[:-1]), []
    frame: FrameType | None = sys._getframe()
    while frame and enclosing:
        if frame.f_globals is function.__globals__ and frame.f_code.co_name in enclosing:
            enclosing.remove(frame.f_code.co_name)
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _locals_of(frames: list[FrameType]) -> dict[str, Any]:
    # A method named `date` must not hide the type `date`.
    found = {name: value for frame in frames for name, value in frame.f_locals.items()}
    return {name: v for name, v in found.items() if not (inspect.isroutine(v) or hasattr(type(v), "as_tool"))}
