"""Probes on a real model: the embedded one, or the same weights on a llama.cpp server."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic_ai.exceptions import UnexpectedModelBehavior, UsageLimitExceeded

from benchmarks.libraries import load
from benchmarks.probes.job import Job, check_answers
from benchmarks.workloads import Workload, classification

_NAMES = ("Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ivan", "Julia")


class Person(BaseModel):
    name: str
    age: int


@cache
def _classifier(library: str, workload: Workload, model: str) -> Callable[[str], Any]:
    if library == "endturn":
        return load(library).function(workload, model)
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=model, api_key="none")
    settings = {"temperature": 0, "max_tokens": 100}  # a small model may never stop
    served = load(library).function(
        workload, model=OpenAIChatModel("local", provider=provider, settings=settings)
    )

    def classify(text: str) -> Any:
        try:
            return served(text)
        except (UnexpectedModelBehavior, UsageLimitExceeded):
            return None  # a row with no answer counts as wrong

    return classify


_intents = cache(classification)


def classify_rows(library: str, count: int, model: str, intents: list[str], rows: list[list[str]]) -> Job:
    """`model` is endturn's name for it, or the server's URL."""
    workload = _intents("intents", tuple(intents), "Classify the customer message by intent.")
    classify = _classifier(library, workload, model)
    classify(workload.row(0))  # loads the weights, and fills each side's cache of the static prompt

    def check(answers: list[Any]) -> dict[str, float]:
        check_answers(answers, workload.result_type | None, count)
        return {"right": sum(answer == intent for answer, (_, intent) in zip(answers, rows, strict=True))}

    return Job(lambda: [classify(text) for text, _ in rows], check)


def extract_people(library: str, count: int, model: str, people: int) -> Job:
    expected = [Person(name=name, age=23 + 4 * n) for n, name in enumerate(_NAMES[:people])]
    text = " ".join(f"{person.name}, who is {person.age}, signed up for the walk." for person in expected)
    extract = load(library).function(Workload("people", "List the people.", list[Person], ()), model)
    extract("Oskar is 61.")

    def check(answers: list[list[Person]]) -> dict[str, float]:
        check_answers(answers, list[Person], count)
        return {"right": sum(person in answers[0] for person in expected) / people}

    return Job(lambda: [extract(text) for _ in range(count)], check)
