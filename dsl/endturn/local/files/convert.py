"""Converts a model once: atomically, and in one process at a time."""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from endturn.errors import SetupError
from endturn.local import fork_lock
from endturn.local.files.config import Architecture
from endturn.local.files.safetensors import Weights
from endturn.local.files.source import GRAPH_FILE, Source
from endturn.local.tokenizer import Chat


def ensure_converted(source: Source) -> Path:
    """The folder of the converted model, which holds all that is needed to run it."""
    target = source.converted
    try:
        if target.is_dir():
            return target
        target.parent.mkdir(parents=True, exist_ok=True)
        # The system drops the lock of a process that dies, so a crash blocks no one.
        with FileLock(f"{target}.lock"):
            if not target.is_dir():
                files = source.fetch()
                with fork_lock.working(), _staged(target) as staging:
                    _convert(source.name, files, staging)
    except OSError as error:
        problem = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error
        raise SetupError(
            f"Cannot convert {source.name!r} into {target.parent} ({problem}): "
            "make room there, or set ENDTURN_MODELS_DIR to another folder."
        ) from error
    return target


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


def _convert(name: str, files: list[Path], folder: Path) -> None:
    from endturn.local.files.onnx_export import write_graph  # onnx is slow to import, and needed only here

    weight_files = [file for file in files if file.suffix == ".safetensors"]
    for file in files:
        if file not in weight_files:
            shutil.copyfile(file, folder / file.name)
    shape = Architecture.read(folder / "config.json", name)
    Chat(folder, name, shape.context_window)  # a model that cannot chat is not worth converting

    with _progress(f"Converting {Path(name).name}", shape.layers) as advance:

        def on_layer() -> None:
            advance()
            fork_lock.pause()

        try:
            write_graph(shape, Weights(weight_files), folder / GRAPH_FILE, on_layer)
        except (ValueError, KeyError) as error:
            raise SetupError(
                f"The weights of {name!r} are damaged or incomplete ({error!r}): "
                f"delete {weight_files[0].parent} and download them again."
            ) from error


@contextmanager
def _progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
        row = bar.add_task(description, total=total)
        yield lambda: bar.advance(row)
