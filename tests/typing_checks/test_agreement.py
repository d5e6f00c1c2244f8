"""One table, judged by the plugin and by the runtime."""

import importlib.util
import sys

import pytest

from endturn import TaskDefinitionError
from tests.typing_checks.checkers import configure, mypy

PRELUDE = """
import collections, datetime, decimal, enum, fractions, ipaddress, pathlib, re, socket, uuid, zoneinfo
from collections.abc import *
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType
from typing import NoReturn, Protocol, TypedDict, TypeVar
import pydantic, pydantic.v1
from pydantic.json_schema import SkipJsonSchema
from endturn import Labels, Quote, Scored, Task, classify, task

T = TypeVar("T")
Id = NewType("Id", int)
Handle = NewType("Handle", socket.socket)
Alias = int | list[str]
class Plain: ...
class Text(str): ...
class Shape(Protocol):
    size: int
class Colour(enum.Enum):
    RED = 1
    BLUE = 2
class Empty(enum.Enum): ...
class User(pydantic.BaseModel):
    name: str
    friend: "User | None" = None
    @property
    def initial(self) -> str:
        return self.name[0]
class Box(pydantic.BaseModel, Generic[T]):
    item: T
class Loose(pydantic.BaseModel, arbitrary_types_allowed=True):
    inner: list[Plain]
@dataclass
class Job:
    run: Callable[[], int]
@dataclass
class Pair(Generic[T]):
    first: T
class Row(TypedDict):
    user: User
class BadRow(TypedDict):
    job: Job
class Point(NamedTuple):
    x: int
class Custom:
    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return handler(int)
class Old(pydantic.v1.BaseModel):
    name: str
Key = Annotated[Plain, pydantic.PlainValidator(str), pydantic.WithJsonSchema({"type": "string"})]
class Keyed(pydantic.BaseModel, arbitrary_types_allowed=True):
    key: Key
    hidden: SkipJsonSchema[Plain | None] = None
class Triage(pydantic.BaseModel):
    colour: Scored[Colour]
    urgent: Scored[bool] | None
    reasons: list[Quote]
class Ranked(NamedTuple):
    colour: Scored[Colour]
USER = User(name="Ann")
"""

# Each row is code, then the plugin's error code or None, then words that both must say.
RESULT_TYPES = [
    *[
        (legal, None)
        for legal in """
            str; int; float; bool; bytes; complex; None; int | None; Alias; Id; Literal["a", 1]; Colour
            list[str]; set[int]; frozenset[str]; tuple[int, str]; tuple[int, ...]; dict[str, Any]
            Sequence[int]; MutableSequence[int]; Mapping[str, int]; MutableMapping[str, int]; Set[int]
            MutableSet[int]; Hashable; collections.deque[int]; collections.Counter[str]
            collections.OrderedDict[str, int]; collections.defaultdict[str, int]
            datetime.date; datetime.time; datetime.datetime; datetime.timedelta; decimal.Decimal; uuid.UUID
            fractions.Fraction; pathlib.Path; pathlib.PurePath; re.Pattern[str]; zoneinfo.ZoneInfo
            ipaddress.IPv4Address; ipaddress.IPv6Network; pydantic.HttpUrl; pydantic.SecretStr
            pydantic.PositiveInt; pydantic.JsonValue; pydantic.RootModel[list[int]]; pydantic.AwareDatetime
            Annotated[int, pydantic.Field(gt=0)]; User; Box[User]; Pair[int]; Row; Point; Custom
            Iterator[User]; AsyncIterator[int]; list[Literal["a", "b"]]; type[int]; list[object]; Key; Keyed
            Scored[bool]; Scored[Literal["a", "b"]] | None; Scored[list[Colour]]; Scored[Colour | None]
            Triage; Triage | None; Box[Triage]; Quote; list[Quote]; Quote | None; Iterator[Quote]
        """.strip()
        .replace("\n", ";")
        .split(";")
    ],
    ("Any", "task-return", "says nothing"),
    ("object", "task-return", "says nothing"),
    ("Any | None", "task-return", "says nothing"),
    ("Iterator[Any]", "task-return", "says nothing"),
    ("list[T]", "task-return", "type variable"),
    ("Pair[T]", "task-return", "type variable"),
    ("Iterable[int]", "task-return", "only after the call"),
    ("AsyncIterable[int]", "task-return", "only after the call"),
    ("Generator[int, None, None]", "task-return", "only after the call"),
    ("AsyncGenerator[int, None]", "task-return", "only after the call"),
    ("Iterator[int] | None", "task-return", "only after the call"),
    ("list[Iterable[int]]", "task-return", "result[] is "),
    ("list[Iterator[int]]", "task-return", "only after the call"),
    ("Iterator[Iterator[int]]", "task-return", "only after the call"),
    *[
        (f"Scored[{other}]", "task-labels", "scores no label")
        for other in ("str", "int", "User", "list[str]")
    ],
    ("Box[Scored[str]]", "task-labels", "scores no label"),
    *[
        (several, "task-return", "inside a collection")
        for several in ("list[Scored[bool]]", "Scored[bool] | str", "Iterator[Triage]", "Triage | User")
    ],
    ("Ranked", "task-return", "inside a collection"),
    ("tuple[Triage, dict[str, Triage]]", "task-return", "inside a collection"),
    ("Old", "task-schema", "result is "),
    ("list[Old]", "task-schema", "result[] is "),
    ("Empty", "task-labels", "has no members"),
    ("list[Empty]", "task-labels", "has no members"),
    *[
        (illegal, "task-schema", f"{path} is ")
        for illegal, path in {
            "Plain": "result",
            "Text": "result",
            "Shape": "result",
            "Handle": "result",
            "NoReturn": "result",
            "range": "result",
            "bytearray": "result",
            "Exception": "result",
            "Callable[[], int]": "result",
            "Collection[int]": "result",
            "Awaitable[int]": "result",
            "Task[int]": "result",
            "Annotated[Plain, pydantic.Field(description='x')]": "result",
            "int | Plain": "result",
            "dict[str, Plain]": "result[]",
            "tuple[int, Plain]": "result[]",
            "Iterator[Job]": "result[].run",
            "Loose": "result.inner[]",
            "Box[Job]": "result.item.run",
            "BadRow": "result.job.run",
        }.items()
    ],
]
PLACEHOLDERS = [
    ("{user} {user.name} {user.initial} {user.name.upper.__name__}", None),
    ("{row.user.name} {by_name.ann.name} {point.x}", None),
    ('{"a": {"b": 1}} {} {0} {user!r} {{missing}} { user } {user.} {', None),
    ("{missing}", "task-prompt", "{missing}"),
    ("{{user}} {users.name}", "task-prompt", "{users.name}"),
    ("{user.age}", "task-prompt", "{user.age}"),
    ("{user.friend.name}", "task-prompt", "{user.friend.name}"),
    ("{row.usr}", "task-prompt", "{row.usr}"),
    ("{by_name.ann.age}", "task-prompt", "{by_name.ann.age}"),
    ("{point.y}", "task-prompt", "{point.y}"),
]
LABELS = [
    *[(legal, None) for legal in ('["a"]', '["a", "b"]', '[["a", "b"]]', '[("a", "b")]', '(("a", "b"),)')],
    *[(legal, None) for legal in ('{"a", "a"}', '{"a": "x"}', "[1, True]", '[1, "1", None]', "range(3)")],
    *[(legal, None) for legal in ("[(1, 2), (3, 4)]", '[{"a", "b"}]', "[Plain(), Plain()]", "[0.5, 1.5]")],
    *[(empty, "task-labels", "no labels") for empty in ("[]", "[[]]", "()", "{}", "[()]", "Labels([])")],
    *[
        (repeated, "task-labels", "given twice")
        for repeated in ('["a", "a"]', '[["a", "a"]]', "(1, 1.0)", "[None, None]", "[Colour.RED, Colour.RED]")
    ],
    ('[["a"], ["b"]]', "task-labels", "to choose several"),
    ('["a", ["b"]]', "task-labels", "to choose several"),
    ('[[["a"]]]', "task-labels", "nested too deeply"),
]

PARAMETERS = "user: User, row: Row, by_name: dict[str, User], point: Point"
CALL = 'f.task(USER, {"user": USER}, {"ann": USER}, Point(1))'
# The lines of a function's body, for each way in which a row can be used.
USES = [
    *[
        (f"@task\ndef f(x: T, y: T) -> {row[0].strip()}: ...\nf.task('a', 'b')", *row[1:])
        for row in RESULT_TYPES
    ],
    *[(f"@task\ndef f({PARAMETERS}) -> str:\n    {row[0]!r}\n{CALL}", *row[1:]) for row in PLACEHOLDERS],
    *[
        (f"@task(instructions={r[0]!r})\ndef f({PARAMETERS}) -> str: ...\n{CALL}", *r[1:])
        for r in PLACEHOLDERS
    ],
    *[(f'Task("x", {row[0]})', *row[1:]) for row in LABELS],
]


@pytest.fixture(scope="module")
def judged(tmp_path_factory, shared_cache):
    """For each use, its function and what mypy said on its lines."""
    folder = configure(tmp_path_factory.mktemp("agreement"), cache=shared_cache)
    lines, spans = PRELUDE.splitlines(), []
    for index, (code, *_) in enumerate(USES):
        start = len(lines) + 1
        lines += [f"def use_{index}() -> None:", *(f"    {line}" for line in code.splitlines())]
        spans.append(range(start, len(lines) + 1))
    (folder / "agreement.py").write_text("\n".join(lines))
    messages = [message for message in mypy(folder, "agreement.py") if message.code.startswith("task-")]

    spec = importlib.util.spec_from_file_location("agreement", folder / "agreement.py")
    sys.modules["agreement"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield [(getattr(module, f"use_{i}"), [m for m in messages if m.line in s]) for i, s in enumerate(spans)]
    del sys.modules["agreement"]


@pytest.mark.filterwarnings("ignore:Mixing V1 models")
@pytest.mark.parametrize("index", range(len(USES)), ids=[" ".join(use[0].split()) for use in USES])
def test_the_plugin_and_the_runtime_agree(index, judged):
    (_, code, *words), (use, messages) = USES[index], judged[index]
    if code is None:
        use()
        assert messages == []
    else:
        with pytest.raises((TaskDefinitionError, ValueError)) as refusal:
            use()
        assert words[0] in str(refusal.value)
        assert [message.code for message in messages] == [code]
        assert words[0] in messages[0].text
