"""The command line."""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import tables
from benchmarks.bench import Bench, RealModels
from benchmarks.chart import chart
from benchmarks.environments import ROOT, Environments, default_cache
from benchmarks.findings import Finding
from benchmarks.page import page
from benchmarks.process import Failure
from benchmarks.rows import ROWS
from benchmarks.server import running_server


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure endturn beside its peers. A full run writes docs/benchmarks.md and its chart.",
        epilog=f"Rows: {', '.join(ROWS)}.",
    )
    add, choose = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    choose("--only", nargs="+", action="extend", choices=ROWS, metavar="NAME", help="print just these rows")
    choose("--profile", choices=ROWS, metavar="NAME", help="print a profile of endturn on this row")
    add("--quick", action="store_true", help="a smoke run: one small round, whose figures mean little")
    add("--no-peers", action="store_true", help="run endturn alone, and install nothing")
    add("--llama-url", metavar="URL", help="a llama.cpp server with the embedded model's weights, up to /v1")
    add("--labelled-csv", type=Path, metavar="FILE", help="rows to classify: columns `text` and `category`")
    add(
        "--embedded", nargs="?", const="local", metavar="MODEL", help="implied by --llama-url; default: local"
    )
    add("--cache", type=Path, default=default_cache(), metavar="FOLDER", help="for the peers' environments")
    add("--write", type=Path, metavar="FOLDER", help="write the page and chart here, after any kind of run")
    options = parser.parse_args()
    if bool(options.llama_url) != bool(options.labelled_csv):
        parser.error("--llama-url and --labelled-csv go together")
    if options.labelled_csv and not options.labelled_csv.is_file():
        parser.error(f"{options.labelled_csv} is not a file")
    return options


def _run(bench: Bench, names: list[str]) -> list[Finding]:
    findings: list[Finding] = []
    for name in names:
        started = time.perf_counter()
        found = list(ROWS[name](bench))
        findings += found
        if not bench.profile:  # a profiler distorts the figures
            parts = (table(found) for table in (tables.targets, tables.peers, tables.growth))
            heading = f"## {name} ({time.perf_counter() - started:.0f} s)"
            print(heading, *filter(None, parts), "", sep="\n\n", end="", flush=True)
    return findings


def main() -> None:
    options = _options()
    names = [options.profile] if options.profile else options.only or list(ROWS)
    alone = options.no_peers or bool(options.profile)
    embedded = options.embedded or ("local" if options.llama_url else None)
    with tempfile.TemporaryDirectory() as scratch, running_server() as server:
        environments = Environments(options.cache.resolve(), Path(scratch), server.base_url)
        real_models = RealModels(embedded, options.llama_url, options.labelled_csv)
        bench = Bench(environments, server, real_models, options.quick, alone, bool(options.profile))
        with closing(bench):
            findings = _run(bench, names)
    if options.profile:
        return
    print(tables.tally(findings))
    is_full = not (options.only or options.quick or alone)
    if folder := options.write or (ROOT / "docs" if is_full else None):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "benchmarks.md").write_text(page(findings, bench), encoding="utf-8")
        (folder / "benchmarks.svg").write_text(chart(findings), encoding="utf-8")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # unwinding ends the child processes
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
