"""endturn's mypy plugin. Turn it on with `plugins = ["endturn_mypy"]`."""

import re
import sys

_OLDEST, _FIRST_UNSUPPORTED = (2, 4), (3, 0)


def plugin(version: str) -> type:
    """mypy's entry point. It checks the version before anything imports mypy's internals."""
    if not _OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:2])) < _FIRST_UNSUPPORTED:
        hint = 'Run `pip install "mypy>=2.4,<3"`, or take endturn_mypy out of `plugins`.'
        print(f"endturn_mypy does not support mypy {version}. {hint}", file=sys.stderr)
        raise SystemExit(2)  # mypy prints a traceback for any ordinary exception
    from endturn_mypy.hooks import EndTurnPlugin

    return EndTurnPlugin
