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


RETURN_HOOKS: dict[str, ReturnHook] = {
    **{f"{name}.__call__": decorator.without_type_variables for name in names.DECORATORS},
    **{name: partial(inference.narrow, shape) for name, shape in SHAPES.items() if shape.takes_labels},
}


def signature_hooks(dependencies: Dependencies) -> dict[str, SignatureHook]:
    return {
        **{f"{name}.__call__": partial(decorator.check, dependencies) for name in names.DECORATORS},
        **{name: partial(calls.check, dependencies, shape) for name, shape in SHAPES.items()},
        **{
            f"{name}.{method}": task_arguments.accept_tasks
            for name in names.TASK_FUNCTIONS
            for method in ("task", "preview", "stream")
        },
        **{f"{name}.map_frame": rows.check_map_frame for name in names.TASK_FUNCTIONS},
        **{f"{name}.__call__": rows.check_map for name in names.MAPPERS},
        f"{names.LEARN}.__call__": rows.check_learn,
        f"{names.DISTILL}.__call__": rows.check_distill,
        names.PARTIAL: partials.bind,
        f"{names.PARTIAL}.__call__": partials.call,
    }


class EndTurnPlugin(Plugin):
    """The plugin, which looks up a hook by the full name of what is called.

    Errors come from signature hooks: one from a return hook would fail the overload that matched.
    """

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        sources = sorted(Path(__file__).parent.glob("*.py"))
        self._checksum = zlib.crc32(b"".join(map(Path.read_bytes, sources)))
        self._dependencies = Dependencies(options.fine_grained_incremental)
        self._signature_hooks = signature_hooks(self._dependencies)

    def get_function_signature_hook(self, fullname: str) -> SignatureHook | None:
        return self._signature_hooks.get(fullname)

    def get_method_signature_hook(self, fullname: str) -> SignatureHook | None:
        return self._signature_hooks.get(fullname)

    def get_function_hook(self, fullname: str) -> ReturnHook | None:
        return RETURN_HOOKS.get(fullname) or wrappers.hook_for(self, self._dependencies, fullname)

    def get_method_hook(self, fullname: str) -> ReturnHook | None:
        return RETURN_HOOKS.get(fullname) or wrappers.hook_for(self, self._dependencies, fullname)

    def report_config_data(self, ctx: ReportConfigContext) -> int:
        """A new plugin voids the cache. By itself mypy would notice a change to `__init__.py` only."""
        return self._checksum

    def get_additional_indirect_deps(self, file: MypyFile) -> set[str]:
        return self._dependencies.finish(file)
