"""Running a checker on a folder, and comparing what it says with the `# E:` marks in the code."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parent.parent

_MESSAGE = re.compile(r"(?P<file>[^:]+):(?P<line>\d+): (?P<severity>error|note): (?P<text>.*)")
_MARK = re.compile(r"# E: ([a-z-]+)((?:(?!# E:).)*)")


class Message(NamedTuple):
    file: str
    line: int
    code: str
    text: str


def configure(
    folder: Path,
    plugins: str = "endturn_mypy",
    *,
    light: bool = True,
    also: Sequence[str] = (),
    cache: Path | None = None,
) -> Path:
    """A `light` run follows imports only into endturn, pydantic and the packages in `also`."""
    lines = ["[mypy]", "strict = True", f"plugins = {plugins}" if plugins else ""]
    if cache:
        lines.append(f"cache_dir = {cache}")
    if light:
        # pydantic-ai and its clients take most of a cold run, and no verdict of the plugin depends on them.
        lines.append("follow_imports = skip")
    # An editable install is no site-package, so mypy would report on the library as well.
    followed = ["endturn", "endturn_typing", "endturn_pytest", "pydantic", "pydantic_core", "annotated_types"]
    followed += also
    lines.append(f"[mypy-{','.join(f'{name}.*' for name in followed)}]\nfollow_imports = silent")
    (folder / "mypy.ini").write_text("\n".join(lines))
    return folder


def run(folder: Path, module: str, *arguments: str, python: str | Path = sys.executable) -> str:
    """A checker's output. A crash fails the test."""
    environment = {
        name: value for name, value in os.environ.items() if name not in ("MYPYPATH", "PYTHONPATH")
    }
    command = [python, "-m", module, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stdout[-500:] + done.stderr
    return done.stdout


def mypy(folder: Path, *arguments: str, python: str | Path = sys.executable) -> list[Message]:
    return messages_in(run(folder, "mypy", *arguments, python=python))


@contextmanager
def daemon(folder: Path) -> Iterator[Callable[[], list[Message]]]:
    """A dmypy server for a folder, and the function that asks it to check."""
    run(folder, "mypy.dmypy", "start", "--timeout", "300")
    try:
        yield lambda: messages_in(run(folder, "mypy.dmypy", "check", "."))
    finally:
        run(folder, "mypy.dmypy", "kill")


def messages_in(output: str) -> list[Message]:
    """Errors have their code, and notes the code `note`."""
    assert re.search(r"^(Success|Found \d+ error)", output, re.MULTILINE), output
    found = []
    for match in filter(None, map(_MESSAGE.fullmatch, output.splitlines())):
        code = re.search(r"\[([a-z-]+)\]$", match["text"]) if match["severity"] == "error" else None
        found.append(Message(match["file"], int(match["line"]), code[1] if code else "note", match["text"]))
    return found


def differences(file: Path, messages: list[Message]) -> list[str]:
    """`# E: code some words` expects one message on its line, with that code and those words."""
    left = [message for message in messages if message.file == file.name]
    missing = []
    for number, line in enumerate(file.read_text().splitlines(), 1):
        for code, words in _MARK.findall(line):
            fits = [m for m in left if (m.line, m.code) == (number, code) and words.strip() in m.text]
            if fits:
                left.remove(fits[0])
            else:
                missing.append(f"{file.name}:{number}: missing {code}{words}")
    return missing + [f"{file.name}:{m.line}: unexpected {m.text}" for m in left]
