# Code as it is halfway through an edit. Whatever mypy says of it, the run must reach the last line.
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NoReturn, ParamSpec, Protocol, Self, TypeVarTuple, Unpack, TypedDict, overload

from endturn import Labels, Task, classify, extract, run, task
from endturn_typing import TaskFunction

P = ParamSpec("P")
Ts = TypeVarTuple("Ts")
Loop = Loop
Nest = list["Nest"]
class Keys(TypedDict):
    a: str
@dataclass
class Half(Missing):
    a: Undefined
    b: "list[" = 1
@dataclass
class Variadic(tuple[*Ts]):
    a: tuple[*Ts]
@task
def a(x: Undefined, y: Loop, z: Nest, *args: *Ts, **keys: Unpack[Keys]) -> Undefined:
    """{x.a} {y.a} {z.a} {args.a} {keys.a.b} {"""
@task
def b(*args: P.args, **kwargs: P.kwargs) -> tuple[int, *Ts]:
    """{args.a} {kwargs.a.b}"""
@task
def c(x: type[int], y: Literal[1], z: tuple[()]) -> Half:
    """{x.a} {y.a} {z.a}"""
@task(result_validator=undefined, instructions=undefined, allow_skip=undefined)
def d() -> Variadic[int, str]: ...
@task(result_validator=3, instructions=3)
def d() -> NoReturn: ...
@task(result_validator=lambda: 1, instructions=b"{x}")
def e(x: Nest) -> Nest: ...
@task(**undefined)
def f(): ...
@task(1, 2)
def g() -> Annotated: ...
@task
@task
@undefined
def h() -> Literal[()]: ...
@task
class NotAFunction: ...
@overload
@task
def i(x: int) -> int: ...
@overload
def i(x: str) -> str: ...
@task
def i(x): ...
class Shape(Protocol):
    @task
    def j() -> Self:
        """{self.a}"""
    @property
    @task
    def k(self) -> int: ...
    @k.setter
    @task
    def k(self, value) -> int: ...
    @classmethod
    @task
    def l(cls) -> int: ...
    @task
    @classmethod
    async def m(cls) -> int:
        yield 1
def untyped(x):
    @task
    def inner(y): "{z}"
    return Task("x", [x, x]), inner.task(inner.task())
def forward(function: TaskFunction[P, int], *args: P.args, **kwargs: P.kwargs) -> None:
    function.task(*args, **kwargs)
    function.task(Task("x"), *args, **kwargs)
    function.task(*[Task("x")], **{"a": Task("x")})
task()()
task(3)
task(*undefined)
task(lambda x: x)
task(int)
task(i)
Task()
Task(result_type=["a"])
Task("x", result_type=[undefined, *undefined, {**undefined}])
Task(*undefined, result_validator=len)
Task("x", **undefined)
Task("x", [lambda: 1, (y := 2), ...], result_validator=lambda *a: a)
Task("x", list[undefined])
Task("x", Literal)
Task("x", [{}])
Task("x", {**{}})
Task("x", Half | "Undefined")
Task("x", [1], [2], [3])
Labels()
Labels([[]], many=undefined)
classify()
classify("x", None, None)
extract("x", [], result_validator=len)
run("x", Task("x"), result_validator=Task)
a.task(Task("x"), Task("x"), [Task("x")], Task("x"), a=Task("x"), b=Task("x"))
b.task(Task("x"), *(Task("x"),), **Keys(a=Task("x")))
c.task({**Task("x")}, [*Task("x")], (*[Task("x")],), Task("x"))
e.task([[Task("x")], {Task("x"): Task("x")}])
e.task(reveal_type(Task("x")))
e.map.task()
Task("x", ["the", "last", "line", "line"])
