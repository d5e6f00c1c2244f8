"""The embedded model: a small language model that runs in this process, on the CPU."""

from endturn.local.files.source import DEFAULT_MODEL, download_size
from endturn.local.model import LocalModel

__all__ = ["DEFAULT_MODEL", "LocalModel", "download_size"]
