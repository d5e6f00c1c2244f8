"""The embedded model: a small language model that runs in this process, on the CPU."""

import os

# onnxruntime and the hub's client both report usage unless told not to before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from endturn.local.files.source import DEFAULT_MODEL, download_size
from endturn.local.model import LocalModel

__all__ = ["DEFAULT_MODEL", "LocalModel", "download_size"]
