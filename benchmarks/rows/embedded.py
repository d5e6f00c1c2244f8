"""The embedded model. These rows need real weights, so they run only when asked for."""

import math
from collections.abc import Iterator

from benchmarks.bench import Bench, Case
from benchmarks.environments import ENDTURN, PYDANTIC_AI, Library
from benchmarks.findings import PERCENT, ROWS_A_SECOND, SECONDS, Comparison, Finding, Growth, at_least
from benchmarks.quality.datasets import read_intents
from benchmarks.quality.suites import BANKING, few_labels

ROWS, _SLICES = 18, 3
_SECONDS_ALLOWED = 1800  # the first use downloads and converts the weights
_SERVED = "pydantic-ai on llama.cpp"


def _classify(bench: Bench) -> dict[Library, tuple[float, float]]:
    """Each side's rows a second and share of right answers. They take turns on slices of the rows."""
    real = bench.real_models
    models = {ENDTURN: real.embedded, PYDANTIC_AI: real.llama_url}
    if not (real.llama_url and real.labelled_csv):
        return dict.fromkeys(models, (math.nan, math.nan))
    suite = next(few_labels("banking", BANKING, read_intents(real.labelled_csv), "held-out", ROWS))
    intents, rows = suite.result.labels, suite.rows
    size, cases = bench.size(ROWS // _SLICES), {}
    for n in range(_SLICES):
        for library, model in models.items():
            arguments = {"model": model, "intents": intents, "rows": rows[n * size : (n + 1) * size]}
            cases[library, n] = Case(
                library, "embedded.classify_rows", size, arguments, seconds_allowed=_SECONDS_ALLOWED
            )
    found = bench.measure(cases, rounds=1)

    def mean(library: Library, figure: str) -> float:
        return sum(found[library, n][figure] for n in range(_SLICES)) / _SLICES

    return {library: (1 / mean(library, "wall"), mean(library, "right") / size) for library in models}


def classification(bench: Bench) -> Iterator[Finding]:
    (rate, right), (their_rate, their_right) = _classify(bench).values()
    measure = f"Embedded classification, {bench.size(ROWS // _SLICES) * _SLICES} rows"
    yield Comparison(measure, ROWS_A_SECOND, rate, _SERVED, their_rate, at_least(5), at_least(20))
    yield Comparison(f"{measure}, right answers", PERCENT, right, _SERVED, their_right, at_least(1))


def extraction(bench: Bench) -> Iterator[Finding]:
    sizes, model = (1, 10), bench.real_models.embedded
    cases = {
        n: Case(
            ENDTURN,
            "embedded.extract_people",
            1,
            {"model": model, "people": n},
            seconds_allowed=_SECONDS_ALLOWED,
        )
        for n in sizes
    }
    found = bench.measure(cases, rounds=1 if model else 0)
    for what, figure, unit in (("time", "wall", SECONDS), ("people found", "right", PERCENT)):
        ours = tuple(found[n][figure] for n in sizes)
        yield Growth(f"Embedded extraction, {what}, by people in the text", sizes, unit, ours)
