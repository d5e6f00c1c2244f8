import json
from enum import Enum
from typing import Annotated, Literal

from pydantic import BaseModel, Field, create_model

from endturn.results.compiler import compile_result
from endturn.results.references import inline_references


class Level(Enum):
    LOW = 1
    HIGH = 2


class Meeting(BaseModel):
    level: Level = Field(description="How much it matters")


class Tree(BaseModel):
    meeting: Meeting
    children: list["Tree"]


def inlined(result_type):
    return inline_references(compile_result(result_type).schema())


def test_fields_and_labels_are_visible_with_both_descriptions():
    schema = inlined(list[Meeting])
    level = schema["items"]["properties"]["level"]
    assert level["enum"] == [1, 2]
    assert level["description"] == "How much it matters\n1=LOW\n2=HIGH"
    assert "$" not in json.dumps(schema)
    assert "$defs" in compile_result(list[Meeting]).schema()


def test_only_recursive_references_stay():
    schema = inlined(Tree)
    assert list(schema["$defs"]) == ["Tree"]
    assert "level" in schema["$defs"]["Tree"]["properties"]["meeting"]["properties"]


def test_a_discriminator_names_no_reference_that_is_gone():
    cat, dog = (create_model(name, kind=Literal[name]) for name in ("cat", "dog"))
    assert "$" not in json.dumps(inlined(Annotated[cat | dog, Field(discriminator="kind")]))


def test_a_schema_that_would_be_huge_is_left_as_it_is():
    definitions = {f"M{n}": {"prefixItems": [{"$ref": f"#/$defs/M{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/M0", "$defs": {**definitions, "M40": {"type": "string"}}}
    assert inline_references(schema) is schema
