"""Gets models onto this machine: downloads from the Hugging Face hub, and installs what is made of them."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from endturn.errors import SetupError

# The hub's client reports usage unless told not to before it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def models_folder() -> Path:
    """Where installed models are kept."""
    if chosen := os.environ.get("ENDTURN_MODELS_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "endturn" / "models"


def install(name: str, target: Path, fill: Callable[[Path], None]) -> Path:
    """The folder `target`, made by `fill` if it is missing: atomically, and in one process at a time."""
    from filelock import FileLock

    try:
        if target.is_dir():
            return target
        target.parent.mkdir(parents=True, exist_ok=True)
        # The system drops the lock of a process that dies, so a crash blocks no one.
        with FileLock(f"{target}.lock"):
            if not target.is_dir():
                with _staged(target) as staging:
                    fill(staging)
    except OSError as error:
        problem = "the disk is full" if error.errno in _DISK_FULL else error
        raise SetupError(
            f"Cannot install {name!r} in {target.parent} ({problem}): "
            "make room there, or set ENDTURN_MODELS_DIR to another folder."
        ) from error
    return target


@contextmanager
def download_errors(name: str, *, if_offline: str) -> Iterator[None]:
    """Turns the client's many errors into one line that says what to do."""
    from httpx2 import HTTPError
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        yield
    except (HTTPError, HFValidationError, OSError, RuntimeError) as error:
        denied = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404)
        code = getattr(error, "errno", None)
        if denied or isinstance(error, HFValidationError):
            hint = "there is no such folder or public hub model. Check the name, or set HF_TOKEN if gated"
        elif code in _DISK_FULL or "No space left" in str(error):
            hint = "the disk is full. Free some space, or set HF_HOME to a folder on another disk"
        elif code in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
            hint = "the hub's cache cannot be written. Set HF_HOME to a folder that can"
        else:
            hint = f"the hub cannot be reached ({type(error).__name__}). Go online once, or {if_offline}"
        raise SetupError(f"Cannot download {name!r}: {hint}.") from error


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    """A folder that becomes `target` if the block succeeds."""
    staging = Path(f"{target}.partial")
    shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
    staging.mkdir()
    try:
        yield staging
        for file in staging.iterdir():  # or a power cut could leave the name without the contents
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
