"""LangExtract: extractions after examples, kept only if it finds them in the text."""

import langextract
from langextract.data import ExampleData, Extraction
from langextract.factory import ModelConfig

from benchmarks.quality.clients import MAX_TOKENS, Client, Target
from benchmarks.quality.results import Result
from benchmarks.quality.suite import Row, Suite


def client(suite: Suite, target: Target) -> Client:
    # Its format is about twice as long as a record.
    settings = {
        "api_key": "none",
        "base_url": target.url,
        "temperature": 0,
        "max_output_tokens": 2 * MAX_TOKENS,
    }
    config = ModelConfig(model_id=target.model, provider="openai", provider_kwargs=settings)
    classes = [f"{name}: {field.description}." for name, field in suite.result.items()]
    description = "\n".join([suite.instructions, *classes, "Use the exact text, in order of appearance."])
    # It refuses an example with nothing to extract.
    examples = [_example(row) for row in suite.examples if any(row.expected.values())]

    def ask(text: str) -> Result:
        document = langextract.extract(text, description, examples, config=config, show_progress=False)
        found = {}
        for extraction in document.extractions:
            if span := extraction.char_interval:
                found.setdefault(extraction.extraction_class, text[span.start_pos : span.end_pos])
        return Result(text, {name: found.get(name) for name in suite.result})

    return ask


def _example(row: Row) -> ExampleData:
    extractions = [Extraction(name, value) for name, value in row.expected.items() if value]
    return ExampleData(row.text, sorted(extractions, key=lambda each: row.text.index(each.extraction_text)))
