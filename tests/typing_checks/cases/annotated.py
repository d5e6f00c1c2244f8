"""mypy drops `Annotated` metadata, which can give any class a schema."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypeAlias, TypedDict

from pydantic import BaseModel, Field, PlainValidator, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from endturn import Task, task

if TYPE_CHECKING:
    import decimal
    from fractions import Fraction
    from uuid import UUID
else:
    from uuid import UUID

class Key:
    def __init__(self, text: str) -> None: ...

TEXT = WithJsonSchema({"type": "string"})
ByAlias = Annotated[Key, PlainValidator(Key), TEXT]
Declared: TypeAlias = "Annotated[Key, PlainValidator(Key), TEXT]"
Again: TypeAlias = ByAlias

class Record(BaseModel):
    key: Annotated[Key, PlainValidator(Key), TEXT]
    keys: list[Annotated[Key, PlainValidator(Key), TEXT]]
    aliased: dict[str, Again | Declared]
    hidden: SkipJsonSchema[Key | None] = None
class Derived(Record):
    name: str
class Row(TypedDict):
    key: Annotated[Key, PlainValidator(Key), TEXT]
class LongerRow(Row):
    name: str
class Pair(NamedTuple):
    key: Annotated[Key, PlainValidator(Key), TEXT]
@dataclass
class Mixed:
    key: ByAlias
    other: Annotated[Key, Field(description="Only described."), "and noted"]

@task
def direct() -> Annotated[Key, PlainValidator(Key), TEXT]: ...
@task
def fields() -> tuple[Derived, LongerRow, Pair]: ...
@task
def mixed() -> Mixed: ...  # E: task-schema result.other is "Key"
@task
def bare() -> Key: ...  # E: task-schema

def local() -> None:
    @dataclass
    class Local:
        key: Annotated[Key, PlainValidator(Key), TEXT]
    Task("x", Local)
    Task("x", ByAlias)
    Task("x", Annotated[Key, PlainValidator(Key), TEXT])

@task
def only_for_checkers() -> "list[Fraction]": ...  # E: task-return "Fraction", which is not defined at run time
@task
def by_module() -> "decimal.Decimal | None": ...  # E: task-return "decimal"
@task
def also_at_run_time(parameter: "Fraction") -> UUID: ...
@task
def a_label_of_that_name() -> Literal["Fraction"]: ...
