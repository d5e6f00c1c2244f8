"""The libraries that are compared, the suites that each takes part in, and where each runs."""

import json
import pickle
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import environments
from benchmarks.environments import (
    BAML,
    ENDTURN,
    INSTRUCTOR,
    LANGEXTRACT,
    PYDANTIC_AI,
    Environments,
    Library,
)
from benchmarks.quality import runner
from benchmarks.quality.clients import VECTORS, Target
from benchmarks.quality.runner import Job
from benchmarks.quality.suite import Suite

DSPY = replace(environments.DSPY, pins=(*environments.DSPY.pins, "numpy==2.4.6"))  # for retrieval
LEARN = Library("learn", "endturn's `learn`")
SCORED = Library("scored", "endturn's `Scored`")
COMPARED = (ENDTURN, INSTRUCTOR, PYDANTIC_AI, DSPY, BAML)
LIBRARIES = (*COMPARED, LANGEXTRACT, LEARN, SCORED)


def takes_part(library: Library, suite: Suite, target: Target) -> bool:
    if not target.url:
        return library is ENDTURN
    if suite.group == "no-label" or library is SCORED:
        return library is SCORED and suite.group in ("few-topics", "no-label")
    if library is ENDTURN:
        return True
    if suite.group == "examples":
        return library in (DSPY, LEARN)
    if suite.examples or suite.quotes:
        return library is LANGEXTRACT and bool(suite.examples) and suite.quotes
    return library in COMPARED


def run(library: Library, jobs: Sequence[Job], cache: Path) -> None:
    """Runs the jobs: a peer's in its own environment, which is installed in `cache` on first need."""
    jobs = [job for job in jobs if job.remaining()]
    if not (library.pins and jobs):
        runner.run(jobs)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if library is DSPY:
            _write_vectors(Path(scratch) / VECTORS, [job.suite for job in jobs if job.suite.examples])
        peers = Environments(cache.resolve(), Path(scratch), str(jobs[0].target.url))
        command = [peers.python(library), "-m", runner.__name__]
        subprocess.run(command, input=pickle.dumps(jobs), cwd=scratch, env=peers.variables, check=True)


def _write_vectors(file: Path, suites: Sequence[Suite]) -> None:
    if texts := [row.text for suite in suites for row in suite.examples + suite.rows]:
        from endturn.embeddings.encoder import sentence_encoder

        vectors = sentence_encoder().encode(texts).tolist()
        file.write_text(json.dumps(dict(zip(texts, vectors, strict=True))), encoding="utf-8")
