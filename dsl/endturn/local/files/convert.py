"""Converts a model for onnxruntime, once."""

from __future__ import annotations

import shutil
from pathlib import Path

from endturn import hub
from endturn.errors import SetupError
from endturn.local.files.config import Architecture
from endturn.local.files.safetensors import Weights
from endturn.local.files.source import GRAPH_FILE, Source
from endturn.local.tokenizer import Chat
from endturn.native import fork_lock
from endturn.progress import Progress


def ensure_converted(source: Source) -> Path:
    """The folder of the converted model, which holds all that is needed to run it."""

    def fill(folder: Path) -> None:
        files = source.fetch()
        with fork_lock.working():
            _convert(source.name, files, folder)

    return hub.install(source.name, source.converted, fill)


def _convert(name: str, files: list[Path], folder: Path) -> None:
    from endturn.local.files.onnx_export import write_graph  # onnx is slow to import, and needed only here

    weight_files = [file for file in files if file.suffix == ".safetensors"]
    for file in files:
        if file not in weight_files:
            shutil.copyfile(file, folder / file.name)
    shape = Architecture.read(folder / "config.json", name)
    Chat(folder, name, shape.context_window)  # a model that cannot chat is not worth converting

    with Progress(f"Converting {Path(name).name}", shape.layers) as progress:

        def on_layer() -> None:
            progress.advance()
            fork_lock.pause()

        try:
            write_graph(shape, Weights(weight_files), folder / GRAPH_FILE, on_layer)
        except (ValueError, KeyError) as error:
            raise SetupError(
                f"The weights of {name!r} are damaged or incomplete ({error!r}): "
                f"delete {weight_files[0].parent} and download them again."
            ) from error
