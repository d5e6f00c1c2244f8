"""Where a test's recording is, and how to make it."""

from __future__ import annotations

import re
import shlex
from hashlib import sha256
from pathlib import Path

import pytest

_LONGEST_NAME = 120


def recording_path(item: pytest.Item) -> Path:
    """One file a test, so that parallel workers never write the same one."""
    name = ".".join(_names(item))
    safe = re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", name)[:_LONGEST_NAME]
    parameters = name.partition("[")[2]
    # Parameters that differ only in case would share a file on macOS and Windows.
    if safe != name or parameters != parameters.lower():
        safe += f"-{sha256(name.encode(errors='replace')).hexdigest()[:8]}"
    return item.path.parent / "recordings" / item.path.stem / f"{safe}.json"


def record_command(item: pytest.Item) -> str:
    """To be run from where pytest was started, which the test's id, being relative to the root, is not."""
    started_in = item.config.invocation_params.dir
    path = item.path.relative_to(started_in) if item.path.is_relative_to(started_in) else item.path
    return shlex.join(["pytest", "::".join([path.as_posix(), *_names(item)]), "--endturn-record"])


def _names(item: pytest.Item) -> list[str]:
    return [*(node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.name]
