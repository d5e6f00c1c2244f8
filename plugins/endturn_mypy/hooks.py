"""Which function handles which call."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import Plugin, ReportConfigContext
from mypy.types import CallableType, Type

from endturn_mypy import calls, decorator, inference, names, partials, rows, task_arguments, wrappers
from endturn_mypy.dependencies import Dependencies
from endturn_mypy.shapes import SHAPES
from endturn_mypy.site import ReturnContext, SignatureContext

SignatureHook = Callable[[SignatureContext], CallableType]
ReturnHook = Callable[[ReturnContext], Type]


class EndTurnPlugin(Plugin):
    """Errors come from signature hooks: one from a return hook would fail the overload that matched."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        sources = sorted(Path(__file__).parent.glob("*.py"))
        self._checksum = zlib.crc32(b"".join(map(Path.read_bytes, sources)))
        self._dependencies = dependencies = Dependencies(options.fine_grained_incremental)
        self._signature_hooks: dict[str, SignatureHook] = {
            names.PARTIAL: partials.bind,
            f"{names.PARTIAL}.__call__": partials.call,
        }
        self._return_hooks: dict[str, ReturnHook] = {}
        for name in names.DECORATORS:
            self._signature_hooks[f"{name}.__call__"] = partial(decorator.check, dependencies)
            self._return_hooks[f"{name}.__call__"] = decorator.without_type_variables
        for name in names.MAPPERS:
            self._signature_hooks[f"{name}.__call__"] = rows.check
        for name in names.TASK_FUNCTIONS:
            for method in ("task", "preview", "stream"):
                self._signature_hooks[f"{name}.{method}"] = task_arguments.accept_tasks
        for name, shape in SHAPES.items():
            self._signature_hooks[name] = partial(calls.check, dependencies, shape)
            if shape.takes_labels:
                self._return_hooks[name] = partial(inference.narrow, shape)

    def get_function_signature_hook(self, fullname: str) -> SignatureHook | None:
        return self._signature_hooks.get(fullname)

    def get_method_signature_hook(self, fullname: str) -> SignatureHook | None:
        return self._signature_hooks.get(fullname)

    def get_function_hook(self, fullname: str) -> ReturnHook | None:
        return self._return_hooks.get(fullname) or wrappers.hook_for(self, self._dependencies, fullname)

    def get_method_hook(self, fullname: str) -> ReturnHook | None:
        return self._return_hooks.get(fullname) or wrappers.hook_for(self, self._dependencies, fullname)

    def report_config_data(self, ctx: ReportConfigContext) -> int:
        """A new plugin voids the cache. By itself mypy would notice a change to `__init__.py` only."""
        return self._checksum

    def get_additional_indirect_deps(self, file: MypyFile) -> set[str]:
        return self._dependencies.finish(file)
