"""Where a model's files come from, the hub or a folder, and where their converted form is kept."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from endturn.errors import SetupError
from endturn.hub import models_folder
from endturn.local.files.download import bytes_to_download, download_model, is_model_file, missing_file

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

GRAPH_FILE = "model.onnx"
# Raise this when the graph changes, so that older conversions are not loaded.
_FORMAT = 1
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Source:
    """A model on the hub or in a folder."""

    name: str
    """A hub name, or the absolute path of a folder."""
    is_folder: bool
    fingerprint: str
    """Differs between sources, and when a folder's files change."""

    @classmethod
    def parse(cls, source: str) -> Source:
        path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises for an unknown user)
        try:
            if source and path.is_dir():
                folder = path.resolve()
                files = [(file.name, file.stat()) for file in _model_files(folder)]
                stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
                return cls(str(folder), True, _digest([str(folder), stamps]))
        except OSError as error:
            raise SetupError(f"Cannot read the model folder {source!r} ({error}): check it.") from error
        if not _HUB_NAME.fullmatch(source):
            raise SetupError(
                f"{source!r} is neither a folder nor a hub name: "
                f"give the path of a model's folder, or a name like {DEFAULT_MODEL!r}."
            )
        return cls(source, False, _digest(source))

    @property
    def converted(self) -> Path:
        """The folder of the converted model. It exists only once it is complete."""
        return models_folder() / f"{Path(self.name).name[:64]}-{self.fingerprint}-v{_FORMAT}"

    def fetch(self) -> list[Path]:
        """The model's original files, downloaded if need be."""
        if not self.is_folder:
            return download_model(self.name)
        files = _model_files(Path(self.name))
        if missing := missing_file(file.name for file in files):
            raise SetupError(
                f"The folder {self.name!r} has no {missing}: give the folder of a Hugging Face chat model."
            )
        return files


def download_size(source: str = DEFAULT_MODEL) -> int | None:
    """Bytes still to download before `source` can run: 0 if it is all here, None if that is unknown."""
    try:
        parsed = Source.parse(source)
        if parsed.is_folder or parsed.converted.is_dir():
            return 0
        return bytes_to_download(parsed.name)
    except (SetupError, OSError):
        return None


def _model_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if is_model_file(file.name) and file.is_file())


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
