"""The folder of raw answers: a file for each model, suite and library, and a line for each row."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from benchmarks.quality.suite import Answer, Suite


@dataclass(frozen=True)
class Result:
    """What a library gave for one row."""

    text: str
    answer: Answer = None
    confidence: float | None = None
    error: str | None = None
    seconds: float = 0
    cpu_seconds: float = 0


@dataclass(frozen=True)
class ResultFile:
    """The answers of one library and model to one suite."""

    path: Path

    def read(self) -> dict[str, Result]:
        """The results so far, by the row's text."""
        if not self.path.exists():
            return {}
        results = (Result(**json.loads(line)) for line in self.path.read_text(encoding="utf-8").splitlines())
        return {result.text: result for result in results}

    def add(self, result: Result) -> None:
        # Replaced whole, so that a run which is killed leaves no half line.
        lines = [json.dumps(asdict(each)) + "\n" for each in (*self.read().values(), result)]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        draft.write_text("".join(lines), encoding="utf-8")
        draft.replace(self.path)


@dataclass(frozen=True)
class ResultFolder:
    """All the answers for one part of the data."""

    path: Path

    def file(self, model: str, suite: Suite, library: str) -> ResultFile:
        return ResultFile(
            self.path / quote(model, safe="") / f"{suite.name}-{suite.digest}" / f"{library}.jsonl"
        )

    def models(self) -> list[str]:
        return sorted(unquote(folder.name) for folder in self.path.glob("*/"))
