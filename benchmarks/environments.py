"""The libraries that are measured, and the virtual environment of each peer."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from benchmarks.libraries.baml_source import baml_source

ROOT = Path(__file__).resolve().parent.parent
_PYDANTIC, _OPENAI = "pydantic==2.14.4", "openai==3.77.0"
_BAML_VERSION = "0.226.3"


@dataclass(frozen=True)
class Library:
    name: str
    """Its module is `benchmarks.libraries.with_<name>`."""
    title: str
    import_line: str = ""
    pins: tuple[str, ...] = ()
    """With none, it runs in the environment that started the benchmarks."""


ENDTURN = Library("endturn", "endturn")
PYDANTIC_AI = Library(
    "pydantic_ai",
    "pydantic-ai",
    "from pydantic_ai import Agent",
    ("pydantic-ai-slim[openai]==2.85.0", _OPENAI, _PYDANTIC),
)
INSTRUCTOR = Library(
    "instructor",
    "instructor",
    "from instructor import from_provider",
    ("instructor==1.18.0", _OPENAI, _PYDANTIC),
)
MAGENTIC = Library(
    "magentic", "magentic", "from magentic import prompt", ("magentic==0.41.1", _OPENAI, _PYDANTIC)
)
DSPY = Library("dspy", "DSPy", "from dspy import Predict", ("dspy==3.5.1", _PYDANTIC))
BAML = Library("baml", "BAML", "from baml_client import b", (f"baml-py=={_BAML_VERSION}", _PYDANTIC))
MARVIN = Library(
    "marvin",
    "Marvin",
    "from marvin import fn",
    ("marvin==3.2.7", "pydantic-ai==1.81.0", _OPENAI, _PYDANTIC),  # it does not run on pydantic-ai 2
)
LANGEXTRACT = Library("langextract", "LangExtract", pins=("langextract[openai]==1.7.1", _OPENAI, _PYDANTIC))
MODEL_ALONE = Library("model_alone", "pydantic-ai's Model alone")
SOCKET = Library("socket", "a bare socket")

PEERS = (PYDANTIC_AI, INSTRUCTOR, MAGENTIC, DSPY, BAML, MARVIN)
LIBRARIES = (ENDTURN, *PEERS)
FLOORS = (MODEL_ALONE, SOCKET)

_QUIET = {
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",  # or DSPy downloads a list of models
    "BAML_LOG": "off",
    "MARVIN_ENABLE_DEFAULT_PRINT_HANDLER": "false",
    "MARVIN_LOG_LEVEL": "ERROR",
}
# Only these are inherited, so that no key, tracer or setting of the user's reaches a library.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "SSL_CERT_FILE")


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "endturn-benchmarks"


class Environments:
    """Makes each environment on first need. `scratch` is where a run's own files go."""

    def __init__(self, cache: Path, scratch: Path, base_url: str) -> None:
        self._cache, self.scratch = cache, scratch
        self.variables = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            **_QUIET,
            "OPENAI_BASE_URL": base_url,
            "OPENAI_API_KEY": "mock",
            "NO_PROXY": "127.0.0.1,localhost",
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(scratch)]),
            "MARVIN_HOME_PATH": str(scratch / "marvin-home"),
            "DSPY_CACHEDIR": str(scratch / "dspy-cache"),
        }

    def python(self, library: Library) -> Path:
        if not library.pins:
            return Path(sys.executable)
        digest = sha256(repr((sys.version, library.pins)).encode()).hexdigest()[:8]
        folder = self._cache / f"{library.name}-{digest}"
        if not (folder / "complete").exists():
            _install(folder, library.pins)
        if library is BAML and not (self.scratch / "baml_client").exists():
            self._generate_baml_client(folder)
        return folder / "bin" / "python"

    def _generate_baml_client(self, folder: Path) -> None:
        source = self.scratch / "baml_src"
        source.mkdir(exist_ok=True)
        (source / "main.baml").write_text(baml_source(_BAML_VERSION))
        command = [folder / "bin" / "baml-cli", "generate", "--from", source]
        subprocess.run(command, check=True, env=self.variables, stdout=subprocess.DEVNULL)


def _install(folder: Path, pins: tuple[str, ...]) -> None:
    print(f"installing {' '.join(pins)}", file=sys.stderr)
    python, uv = folder / "bin" / "python", shutil.which("uv")
    subprocess.run(
        [sys.executable, "-m", "venv", "--clear", *["--without-pip"] * bool(uv), folder], check=True
    )
    installer = [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]
    subprocess.run([*installer, "--quiet", *pins], check=True)
    (folder / "complete").touch()
