"""The command line."""

import argparse
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.environments import default_cache
from benchmarks.quality.clients import Target
from benchmarks.quality.datasets import PARTS
from benchmarks.quality.libraries import LIBRARIES, run, takes_part
from benchmarks.quality.page import write_page
from benchmarks.quality.results import ResultFolder
from benchmarks.quality.runner import Job
from benchmarks.quality.scoring import answered, summary
from benchmarks.quality.suite import Suite
from benchmarks.quality.suites import GROUPS, Data, suites


def _file(path: str) -> Path:
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"{path} is not a file")
    return Path(path)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.quality",
        description="Measure how often the answer is right. Run it again to resume.",
        epilog=f"Groups: {', '.join(GROUPS)}.",
    )
    add, names = parser.add_argument, [library.name for library in LIBRARIES]
    add("--banking77", type=_file, metavar="CSV", help="columns `text` and `category`")
    add("--clinc150", type=_file, metavar="CSV", help="columns `text`, `category` and `domain`")
    add("--restaurants8k", type=_file, metavar="JSON", help="as PolyAI publishes it")
    add("--results", type=Path, default=default_cache() / "answers", metavar="FOLDER", help="raw answers")
    add("--part", choices=PARTS, default="held-out", help="try changes on `tune` only")
    add("--model", default="local", help="an embedded model, or the name of the served one")
    add("--url", help="an OpenAI-compatible server, up to /v1; with it the peers run too")
    add("--only", nargs="+", default=["*"], metavar="NAME", help="groups or suites; * matches anything")
    add("--libraries", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--rows", type=int, metavar="N", help="at most this many of each suite; 0 asks nothing")
    add("--again", action="store_true", help="discard the chosen answers first, as after a change of code")
    add("--cache", type=Path, default=default_cache(), metavar="FOLDER", help="for the peers' environments")
    add("--write", type=Path, metavar="FOLDER", help="write the page and chart here, from all the answers")
    return parser


def _chosen(all_suites: Sequence[Suite], patterns: Sequence[str]) -> list[Suite]:
    chosen: dict[str, Suite] = {}
    for pattern in patterns:
        matching = [suite for suite in all_suites if fnmatch(suite.name, pattern) or suite.group == pattern]
        if not matching:
            raise ValueError(f"{pattern} is none of {', '.join(suite.name for suite in all_suites)}")
        chosen |= {suite.name: suite for suite in matching}
    return list(chosen.values())


def _report(job: Job, suite: Suite) -> None:
    if rows := answered(suite, job.file):
        failed = sum(bool(row.result.error) for row in rows)
        seconds = sum(row.result.seconds for row in rows) / len(rows)
        print(
            f"{job.library:16} {suite.name:25} {summary(suite, rows)}; {failed} failed; {seconds:.2f} s a row"
        )


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    try:
        all_suites = suites(Data(options.banking77, options.clinc150, options.restaurants8k), options.part)
        chosen = _chosen(all_suites, options.only)
    except ValueError as error:
        parser.error(str(error))
    target = Target(options.model, options.url)
    folder = ResultFolder(options.results.resolve() / options.part)
    for library in LIBRARIES:
        own = [suite for suite in chosen if takes_part(library, suite, target)]
        if library.name not in options.libraries or not own:
            continue
        jobs = []
        for suite in own:
            file = folder.file(target.model, suite, library.name)
            if options.again:
                file.path.unlink(missing_ok=True)
            jobs.append(Job(library.name, target, replace(suite, rows=suite.rows[: options.rows]), file))
        run(library, jobs, options.cache)
        for job, suite in zip(jobs, own, strict=True):
            _report(job, suite)
    if options.write:
        write_page(folder, all_suites, options.write)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # unwinding ends the child process
    main()
