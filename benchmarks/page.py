"""Filling in `page.md`."""

import datetime
import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from string import Template

from benchmarks import tables
from benchmarks.bench import ROUNDS, Bench
from benchmarks.environments import PEERS
from benchmarks.findings import Finding
from benchmarks.rows import batches

_OUR_PACKAGES = ("endturn", "pydantic-ai-slim", "openai", "aiohttp", "pydantic")


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, {memory:.0f} GiB of memory. "
        f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}."
    )


def _versions(bench: Bench) -> str:
    packages = {"endturn": [f"{name}=={version(name)}" for name in _OUR_PACKAGES]}
    packages |= {peer.title: peer.pins for peer in PEERS}
    lines = [f"- {title}: {', '.join(f'`{pin}`' for pin in pins)}" for title, pins in packages.items()]
    if model := bench.real_models.embedded:
        from endturn.local import DEFAULT_MODEL

        lines.append(f"- The embedded model: `{model.partition(':')[2] or DEFAULT_MODEL}`")
    return "\n".join(lines)


def page(findings: Sequence[Finding], bench: Bench) -> str:
    failures = "".join(f"- {failure}.\n" for failure in bench.failures)
    return Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8")).substitute(
        date=datetime.date.today(),
        comparisons=tables.comparisons(findings),
        peers=tables.peers(findings),
        growth=tables.growth(findings),
        failures=f"\nThese gave no result:\n\n{failures}" if failures else "",
        machine=_machine(),
        versions=_versions(bench),
        rounds=ROUNDS,
        batch_size=batches.BATCH_SIZE,
        latency_ms=batches.LATENCY_MS,
        concurrency=batches.CONCURRENCY,
        marvin_rows=batches.MARVIN_ROWS,
    )
