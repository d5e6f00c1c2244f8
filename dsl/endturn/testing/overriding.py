"""One model in place of all others."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from endturn.errors import TaskDefinitionError
from endturn.models import overrides
from endturn.options import validate_options
from endturn.sync import ProcessLock

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_lock = ProcessLock()


@contextmanager
def override(*, model: str | Model) -> Iterator[None]:
    """Send the requests of every task that runs during the `with` to `model`, in every thread."""
    if not validate_options({"model": model}).get("model"):
        raise TaskDefinitionError('override() needs a model: a name such as "test", or a pydantic-ai Model.')
    token = overrides.override.set(model)
    with _lock:
        overrides.overrides.append(model)
    try:
        yield
    finally:
        with _lock:
            # By identity, since models compare by value; and concurrent overrides end in any order.
            del overrides.overrides[max(at for at, each in enumerate(overrides.overrides) if each is model)]
        overrides.override.reset(token)
