"""What `@task` learns from a function, once."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Optional, Unpack, get_args, get_origin

from endturn.errors import TaskDefinitionError
from endturn.functions import body
from endturn.functions.binding import Binder
from endturn.functions.namespaces import defining_frames, locals_of, names_used
from endturn.functions.pickling import repair_dataclasses
from endturn.placeholders import Placeholder, parse_placeholders
from endturn.results.annotations import refuse_vague, type_name
from endturn.text import kind_of
from endturn.values.hints import evaluate, resolve, type_parameters
from endturn.values.signatures import signature_of
from endturn.values.validators import require_one_argument

if TYPE_CHECKING:
    from endturn.results.result_type import ResultType
    from endturn.values.declared import Declared


class Definition:
    """A task function's signature, instructions and own options. Cheap checks run at decoration."""

    _was_pickled = False

    def __init__(
        self, function: Callable[..., Any], own: Mapping[str, Any], instructions: str | None
    ) -> None:
        self.function = function
        self.inner = inner = inspect.unwrap(function)
        if not inspect.isfunction(inner):
            raise TaskDefinitionError(f"@task goes on a function, not on {kind_of(inner)}.")
        self.name = inner.__name__
        self.own = own
        self.signature = signature_of(inner)
        self.binder = Binder(self.signature)
        self._compiled: ResultType | None = None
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
        self._frames = defining_frames(inner) if owner else []
        self._locals = locals_of(self._frames)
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

    @property
    def result_type(self) -> ResultType:
        """Compiled on first use, and again if a model in it has been rebuilt."""
        if self._compiled is None or self._compiled.is_stale():
            self._compiled = self._compile()
        return self._compiled

    def _compile(self) -> ResultType:
        from endturn.results.adapters import undefined_name
        from endturn.results.compiler import compile_result

        names = self._local_names()
        try:
            annotation = evaluate(self.signature.return_annotation, self.inner.__globals__, names)
            namespace = {**self.inner.__globals__, **names}
            if self._was_pickled:
                repair_dataclasses(annotation, namespace)
            compiled = compile_result(annotation, namespace)
        except NameError as error:
            raise self.refusal(undefined_name(error.name)) from None
        except (TaskDefinitionError, ValueError, TypeError, SyntaxError, AttributeError) as error:
            raise self.refusal(str(error)) from None
        if compiled.item and self.own.get("result_validator"):
            raise self.refusal("an iterator takes no result_validator. Put the check on the item's type.")
        if self._frames:  # they keep all their locals alive
            self._locals = self._names_used(names)
            self._frames = []
        return compiled

    @cached_property
    def annotations(self) -> dict[str, Any]:
        """Of each parameter. `Any` where there is none, or where it names a `TYPE_CHECKING` import."""
        names = self._local_names()
        resolved: dict[str, object] = dict.fromkeys(self.signature.parameters, Any)
        for name, parameter in self.signature.parameters.items():
            if parameter.annotation is not parameter.empty:
                with suppress(NameError, AttributeError, TypeError, SyntaxError):
                    resolved[name] = evaluate(parameter.annotation, self.inner.__globals__, names)
        return resolved

    @cached_property
    def declared(self) -> dict[str, Declared]:
        """How the argument of each parameter is sent."""
        from endturn.values.declared import declare

        names = self._local_names()
        declared = {}
        for name, parameter in self.signature.parameters.items():
            annotation: Any = object
            if parameter.annotation is not parameter.empty:
                annotation = resolve(parameter.annotation, self.inner.__globals__, names)
            if parameter.kind is parameter.VAR_POSITIONAL:
                annotation = tuple[annotation, ...]
            elif parameter.kind is parameter.VAR_KEYWORD and get_origin(annotation) is Unpack:
                annotation = get_args(annotation)[0]
            elif parameter.kind is parameter.VAR_KEYWORD:
                annotation = dict[str, annotation]
            elif parameter.default is None:
                annotation = Optional[annotation]  # noqa: UP045
            declared[name] = declare(annotation)
        return declared

    def _local_names(self) -> dict[str, object]:
        return {**locals_of(self._frames), **self._locals, **type_parameters(self.inner)}

    def _names_used(self, names: Mapping[str, object]) -> dict[str, object]:
        written = [each.annotation for each in self.signature.parameters.values()]
        return names_used([*written, self.signature.return_annotation], names)

    def __getstate__(self) -> dict[str, object]:
        """For cloudpickle, which sends neither the source nor the globals that only annotations name."""
        state = {name: value for name, value in vars(self).items() if name not in ("annotations", "declared")}
        names = self._names_used({**self.inner.__globals__, **self._local_names()})
        state |= {"is_empty": self.is_empty, "_was_pickled": True}
        return state | {"_locals": names, "_frames": [], "_compiled": None}
