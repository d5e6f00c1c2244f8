"""Filling in `page.md`, and its chart, from the raw answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from benchmarks.environments import ENDTURN, Library
from benchmarks.quality import chart, scoring
from benchmarks.quality.clients import MAX_TOKENS, SHOTS
from benchmarks.quality.libraries import COMPARED, LIBRARIES, SCORED
from benchmarks.quality.results import ResultFolder
from benchmarks.quality.scoring import Answered, Share
from benchmarks.quality.suite import Suite
from benchmarks.svg import Panel

_EMBEDDED = "local"
_LABEL_GROUPS = {"few-topics": "Few topics", "many-topics": "Many topics", "not-topics": "Not topics"}
_THRESHOLDS = (0, 0.5, 0.7, 0.9, 0.99)
_NOT_RUN = "not run"


@dataclass(frozen=True)
class Answers:
    """All that one model has answered."""

    folder: ResultFolder
    suites: Sequence[Suite]
    model: str

    def of(self, suites: Iterable[Suite], library: Library = ENDTURN) -> list[Answered]:
        files = ((suite, self.folder.file(self.model, suite, library.name)) for suite in suites)
        return [row for suite, file in files for row in scoring.answered(suite, file)]

    def group(self, *groups: str) -> list[Suite]:
        return [suite for suite in self.suites if suite.group in groups]

    def compared(self, suites: Sequence[Suite]) -> dict[Library, Share]:
        """The right answers of each library that ran, on the rows that all of those have answered."""
        libraries = [library for library in COMPARED if self.of(suites, library)]
        shared: dict[Library, list[Answered]] = {library: [] for library in libraries}
        for suite in suites:
            rows = {library: self.of([suite], library) for library in libraries}
            size = min(map(len, rows.values()), default=0)  # each is asked in the suite's order
            for library in libraries:
                shared[library] += rows[library][:size]
        return {library: scoring.accuracy(rows) for library, rows in shared.items() if rows}


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    if not lines:
        return f"{_NOT_RUN.capitalize()}."
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines])


def _served(answers: Answers) -> str:
    def rows() -> Iterator[list[object]]:
        for group, title in {**_LABEL_GROUPS, "records": "Records"}.items():
            suites = answers.group(group)
            for suite in suites:
                shares = [scoring.accuracy(answers.of([suite], library)) for library in COMPARED]
                if any(share.total for share in shares):
                    yield [
                        f"`{suite.name}`",
                        *(f"{each.hits} of {each.total}" if each.total else "" for each in shares),
                    ]
            if len(pooled := answers.compared(suites)) > 1:
                yield [
                    f"**{title}**",
                    *(f"**{pooled[each]}**" if each in pooled else "" for each in COMPARED),
                ]

    return f"**{answers.model}**\n\n" + _table(["Right", *(library.title for library in COMPARED)], rows())


def _labels(answers: Answers) -> str:
    def rows() -> Iterator[list[object]]:
        for groups, title in ((("few-topics", "many-topics"), "All topics"), (("not-topics",), "All others")):
            suites = [suite for suite in answers.group(*groups) if answers.of([suite])]
            for suite in suites:
                yield [f"`{suite.name}`", len(suite.result.labels), scoring.accuracy(answers.of([suite]))]
            if suites:
                yield [f"**{title}**", "", f"**{scoring.accuracy(answers.of(suites))}**"]
        for suite in answers.group("records"):
            if records := answers.of([suite]):
                yield [f"`{suite.name}`, each field", "", scoring.field_accuracy(records)]
                yield [f"`{suite.name}`, whole records", "", scoring.accuracy(records)]

    return _table(["Suite", "Labels", "Right"], rows())


def _runs(models: Sequence[Answers], group: str) -> Iterator[tuple[list[str], list[Answered]]]:
    """The cells that name each run of a group's suites, and its rows."""
    for answers in models:
        for suite in answers.group(group):
            for library in LIBRARIES:
                if rows := answers.of([suite], library):
                    yield [_model_title(answers), f"`{suite.name}`", library.title], rows


def _model_title(answers: Answers) -> str:
    return "embedded" if answers.model == _EMBEDDED else answers.model


def _extraction(models: Sequence[Answers]) -> str:
    def figures(rows: Sequence[Answered]) -> list[object]:
        exact, loose = scoring.slots(rows, scoring.same_text), scoring.slots(rows, scoring.overlapping_text)
        empty = scoring.left_empty(rows)
        return [len(rows), f"{exact.f1:.0%}", f"{loose.f1:.0%}", f"{empty.hits} of {empty.total}"]

    head = ["Model", "Suite", "Library", "Rows", "F1, exact", "F1, overlap", "Left empty"]
    return _table(head, ([*names, *figures(rows)] for names, rows in _runs(models, "extraction")))


def _examples(models: Sequence[Answers]) -> str:
    def rows() -> Iterator[list[object]]:
        for answers in models:
            runs = {
                f"{library.title}, with examples": answers.of(answers.group("examples"), library)
                for library in LIBRARIES
            }
            if sizes := [len(each) for each in runs.values() if each]:
                plain = answers.of(suite for suite in answers.suites if suite.name == "banking-77")
                for title, each in {"endturn, no examples": plain, **runs}.items():
                    if each:
                        shared = scoring.accuracy(each[: min(sizes)])
                        yield [_model_title(answers), title, shared, scoring.accuracy(each)]

    return _table(["Model", "How", "Right, on the same rows", "Right, on all that it was asked"], rows())


def _scored(answers: Answers, *groups: str) -> list[Answered]:
    """The rows that have a confidence: the embedded model gives one unasked, and a server for a `Scored`."""
    return answers.of(answers.group(*groups), ENDTURN if answers.model == _EMBEDDED else SCORED)


def _confidence(models: Sequence[Answers]) -> str:
    def rows() -> Iterator[list[object]]:
        for answers in models:
            for group, title in {**_LABEL_GROUPS, "no-label": "Fits no label"}.items():
                if scored := _scored(answers, group):
                    kept = (scoring.accuracy(scoring.confident(scored, each)) for each in _THRESHOLDS)
                    yield [_model_title(answers), title, *(f"{each.hits} of {each.total}" for each in kept)]

    return _table(["Model", "Rows", "All", *(f"≥ {each}" for each in _THRESHOLDS[1:])], rows())


def _panels(models: Sequence[Answers]) -> Iterator[Panel]:
    for answers in models:
        if len(shares := answers.compared(answers.group("few-topics"))) > 1:
            yield chart.bars(f"Few topics: {answers.model}, served", shares)
    for answers in models:
        scored: Mapping[str, list[Answered]] = {
            title: rows for group, title in _LABEL_GROUPS.items() if (rows := _scored(answers, group))
        }
        if scored:
            series = {title: scoring.accuracy_by_coverage(rows) for title, rows in scored.items()}
            yield chart.curves(f"Confidence: {_model_title(answers)}", series)


def write_page(folder: ResultFolder, suites: Sequence[Suite], destination: Path) -> None:
    embedded = Answers(folder, suites, _EMBEDDED)
    served = [Answers(folder, suites, name) for name in folder.models() if not name.startswith(_EMBEDDED)]
    models = [embedded, *served]
    text = Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8")).substitute(
        served="\n\n".join(map(_served, served)),
        labels=_labels(embedded),
        extraction=_extraction(models),
        examples=_examples(models),
        confidence=_confidence(models),
        max_tokens=MAX_TOKENS,
        shots=SHOTS,
        versions=", ".join(f"`{library.pins[0]}`" for library in LIBRARIES if library.pins),
    )
    destination.mkdir(parents=True, exist_ok=True)
    (destination / "accuracy.md").write_text(text, encoding="utf-8")
    (destination / "accuracy.svg").write_text(chart.chart(list(_panels(models))), encoding="utf-8")
