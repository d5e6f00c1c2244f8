"""The sentence encoder's files."""

from __future__ import annotations

import shutil
from pathlib import Path

from endturn import hub

ENCODER = "Xenova/all-MiniLM-L6-v2"
GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"

# Pinned, because saved classifiers and memories hold its vectors.
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_HUB_PATHS = {TOKENIZER_FILE: TOKENIZER_FILE, GRAPH_FILE: f"onnx/{GRAPH_FILE}"}


def encoder_folder() -> Path:
    """The folder of the encoder's files, downloaded if need be."""
    target = hub.models_folder() / f"{Path(ENCODER).name}-{_REVISION[:12]}"

    def download(staging: Path) -> None:
        from huggingface_hub import hf_hub_download

        for name, path in _HUB_PATHS.items():
            with hub.download_errors(ENCODER, if_offline=f"copy {target} from a machine that has it"):
                downloaded = hf_hub_download(ENCODER, path, revision=_REVISION)
            shutil.copyfile(downloaded, staging / name)

    return hub.install(ENCODER, target, download)
