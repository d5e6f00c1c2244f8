"""Making mypy check a task again when a class that only the plugin looked at changes."""

from mypy.checker import TypeChecker
from mypy.nodes import MypyFile, TypeAlias, TypeInfo
from mypy.server.trigger import make_trigger, make_wildcard_trigger
from mypy.types import Type


class Dependencies:
    """The classes and aliases that each module's checks have looked at."""

    def __init__(self, in_daemon: bool) -> None:
        self._in_daemon = in_daemon
        self._modules: dict[str, set[str]] = {}
        self._cleared: dict[str, set[tuple[Type, bool]]] = {}
        self._triggers: dict[str, set[str]] = {}

    def add(self, checker: TypeChecker, node: TypeInfo | TypeAlias) -> None:
        """The code being checked depends on an alias, or on a class and its bases."""
        if isinstance(node, TypeAlias):
            self._watch(checker, node.module, node.fullname)
        else:
            for base in node.mro[:-1]:  # all but `object`
                self._watch(checker, base.module_name, base.fullname)

    def _watch(self, checker: TypeChecker, module: str, name: str) -> None:
        self._modules.setdefault(checker.tree.fullname, set()).add(module)
        if not (self._in_daemon or checker.options.cache_fine_grained):
            return
        triggers = [make_trigger(name)]
        # Checking a dataclass again always fires its wildcard, so its own module would loop for ever.
        # That module has no need of it: an edit there checks it whole.
        if module != checker.tree.fullname:
            triggers.append(make_wildcard_trigger(name))
        for trigger in triggers:
            self._triggers.setdefault(trigger, set()).add(checker.tscope.current_target())

    def cleared(self, checker: TypeChecker) -> set[tuple[Type, bool]]:
        """The types that this module already depends on, and that were found to have a schema."""
        if self._in_daemon or checker.options.cache_fine_grained:
            return set()  # there each function needs its own triggers, and classes change in place
        return self._cleared.setdefault(checker.tree.fullname, set())

    def finish(self, file: MypyFile) -> set[str]:
        """The other modules that a file depends on, once it has been checked.

        The daemon reads `plugin_deps` only from a file that it checked whole. Triggers found while
        it rechecked part of one wait for the next edited file, which is before they can fire.
        """
        for trigger, targets in self._triggers.items():
            file.plugin_deps.setdefault(trigger, set()).update(targets)
        self._triggers.clear()
        self._cleared.pop(file.fullname, None)
        return self._modules.pop(file.fullname, set())
