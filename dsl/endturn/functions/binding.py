"""Binding a call's arguments to a function's parameters."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import Parameter, Signature


class Binder:
    """`Signature.bind` with defaults applied, but several times as fast for an ordinary call."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        parameters = signature.parameters.values()
        self._names = list(signature.parameters)
        self._most_positional = sum(each.kind is Parameter.POSITIONAL_OR_KEYWORD for each in parameters)
        self._defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        ordinary = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        self._is_ordinary = all(each.kind in ordinary for each in parameters)

    def bind(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> dict[str, object]:
        """The value of each parameter, in their order. `TypeError` if the call does not fit."""
        if self._is_ordinary and len(args) <= self._most_positional:
            arguments = dict(zip(self._names, args, strict=False))
            keywords_used = 0
            for name in self._names[len(args) :]:
                if name in kwargs:
                    arguments[name] = kwargs[name]
                    keywords_used += 1
                elif name in self._defaults:
                    arguments[name] = self._defaults[name]
            if keywords_used == len(kwargs) and len(arguments) == len(self._names):
                return arguments
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments
