"""Downloads a chat model into the hub's usual cache. The hub's client is imported only when needed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from endturn import hub
from endturn.errors import SetupError
from endturn.local.files.config import USE_A_SERVER, Architecture

_REQUIRED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = ("chat_template.jinja",)
_WEIGHTS = re.compile(r"model(?:-\d+-of-(?P<shards>\d+))?\.safetensors")
_TIMEOUT = 15
_IF_OFFLINE = "name a folder that holds the model as 'local:<folder>'"


def is_model_file(name: str) -> bool:
    return name in _REQUIRED or name in _OPTIONAL or _WEIGHTS.fullmatch(name) is not None


def missing_file(names: Iterable[str]) -> str | None:
    """What a model with only these files lacks, if anything."""
    present = set(names)
    for required in _REQUIRED:
        if required not in present:
            return required
    weights = [match for name in present if (match := _WEIGHTS.fullmatch(name))]
    if not weights:
        return "model.safetensors"
    if len(weights) < int(weights[0]["shards"] or 1):
        return "full set of safetensors shards"
    return None


def download_model(name: str) -> list[Path]:
    from huggingface_hub import hf_hub_download

    if cached := _cached_files(name):
        return cached
    with hub.download_errors(name, if_offline=_IF_OFFLINE):
        revision, files = _listing(name)

        # Not `snapshot_download`: its thread pool would hold up the exit of an interrupted process.
        def fetch(file: str) -> Path:
            return Path(hf_hub_download(name, file, revision=revision))

        if "config.json" in files:
            Architecture.read(fetch("config.json"), name)  # refuse before gigabytes are downloaded
        if missing := missing_file(files):
            raise SetupError(f"The embedded model cannot run {name!r} (it has no {missing}): {USE_A_SERVER}.")
        return [fetch(file) for file in files]


def bytes_to_download(name: str) -> int | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    if _cached_files(name):
        return 0
    total = 0
    with hub.download_errors(name, if_offline=_IF_OFFLINE):
        revision, files = _listing(name)
        for file in files:
            if not isinstance(try_to_load_from_cache(name, file, revision=revision), str):
                size = get_hf_file_metadata(hf_hub_url(name, file, revision=revision), timeout=_TIMEOUT).size
                if size is None:
                    return None
                total += size
    return total


def _listing(name: str) -> tuple[str | None, list[str]]:
    """The newest revision and its files, weights last, so that having those means having the rest."""
    from huggingface_hub import model_info

    info = model_info(name, timeout=_TIMEOUT)
    files = [file.rfilename for file in info.siblings or () if is_model_file(file.rfilename)]
    return info.sha, sorted(files, key=lambda file: (file.endswith(".safetensors"), file))


def _cached_files(name: str) -> list[Path]:
    """The files of the newest complete download, found with no request."""
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    for snapshot in sorted(snapshots.glob("*/"), key=lambda folder: folder.stat().st_mtime, reverse=True):
        files = sorted(file for file in snapshot.iterdir() if is_model_file(file.name) and file.is_file())
        if missing_file(file.name for file in files) is None:
            return files
    return []
