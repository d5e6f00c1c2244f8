"""`task-schema`: every part of a result type must be one that pydantic can give a JSON schema."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from mypy import types
from mypy.errorcodes import ErrorCode
from mypy.nodes import TypeInfo
from mypy.types import Instance, ProperType, Type, TypeAliasType, get_proper_type

from endturn_mypy import codes, labels, metadata, names
from endturn_mypy.fields import fields_of, has_fields
from endturn_mypy.site import Site, instance_of, without_none
from endturn_mypy.source import Place

_KNOWN_BY_MODULE = {
    "builtins": "object str bytes int float complex bool list tuple set frozenset dict",
    "typing": "Sequence MutableSequence Mapping MutableMapping AbstractSet MutableSet Hashable",
    "collections": "deque defaultdict OrderedDict Counter",
    "datetime": "date time datetime timedelta",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "ipaddress": "IPv4Address IPv4Interface IPv4Network IPv6Address IPv6Interface IPv6Network",
    "os": "PathLike",
    "pathlib": "Path PurePath PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "re": "Pattern",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
}
_KNOWN = frozenset(f"{module}.{name}" for module, known in _KNOWN_BY_MODULE.items() for name in known.split())
_LAZY = (
    *names.ITERATORS,
    "typing.Iterable",
    "typing.AsyncIterable",
    "typing.Generator",
    "typing.AsyncGenerator",
)
# `class Chain(Generic[T]): next: Chain[list[T]]` has no end of distinct types.
_MOST_SELF_NESTING = 4
_MOST_SEARCHED = 1000


class Part(NamedTuple):
    """A type inside a result type."""

    path: str
    type: Type
    written_at: Place | None = None
    generics: tuple[TypeInfo, ...] = ()
    """The generic classes on the way to it."""
    is_one_of_several: bool = False
    """Whether it is in a collection, or in a union of more than itself and `None`."""


def check(site: Site, result: Part) -> bool:
    """Report the nearest part with no schema. True if there is none."""
    # Only the source shows `Annotated` metadata. Reading it is slow, so that waits for a problem.
    if _nearest_problem(site, result, reads_source=False) is None:
        return True
    problem = _nearest_problem(site, result, reads_source=True)
    if problem:
        site.fail(*problem)
    return problem is None


def _nearest_problem(site: Site, result: Part, reads_source: bool) -> tuple[str, ErrorCode] | None:
    """The message and code for the first bad part, by breadth, so that deep models need no recursion."""
    cleared = site.dependencies.cleared(site.checker)
    seen: set[tuple[Type, bool]] = set()
    queue = deque([result])
    while queue:
        part = queue.popleft()
        key = part.type, part.is_one_of_several
        if key in seen or key in cleared:
            continue
        if reads_source and part.written_at and metadata.may_give_schema(site, part.written_at):
            continue
        seen.add(key)
        if isinstance(part.type, TypeAliasType) and part.type.alias is not None:
            site.dependencies.add(site.checker, part.type.alias)
        proper, generics = get_proper_type(part.type), part.generics
        info = _class_of(proper)
        if info and info.fullname not in _KNOWN:
            site.dependencies.add(site.checker, info)
            if generics.count(info) >= _MOST_SELF_NESTING:
                continue
            if info.is_generic():
                generics += (info,)
        if problem := _problem(site, part, info):
            return problem
        several = part.is_one_of_several or _holds_several(proper)
        for step, child, place in _children(proper):
            queue.append(Part(part.path + step, child, place, generics, several))
    cleared |= seen
    return None


def _holds_several(part: ProperType) -> bool:
    """Whether a type is a collection, a tuple, or a union of more than one type and `None`."""
    if isinstance(part, types.UnionType):
        return len(without_none(part)) > 1
    if isinstance(part, Instance):
        return part.type.fullname in _KNOWN
    return isinstance(part, types.TupleType)


def holds_quote(result: Type) -> bool:
    """Whether there is a `Quote` anywhere in a type."""
    waiting, seen = deque([result]), {result}
    while waiting and len(seen) < _MOST_SEARCHED:
        part = get_proper_type(waiting.popleft())
        if instance_of(part, names.QUOTE):
            return True
        children = {child for _, child, _ in _children(part)} - seen
        seen |= children
        waiting += children
    return False


def _problem(site: Site, part: Part, info: TypeInfo | None) -> tuple[str, ErrorCode] | None:
    """What is wrong with a part itself, whatever is inside it."""
    if info and _is_empty_enum(site, info):
        return f'{part.path} is the enum "{info.name}", which has no members. Add some', codes.LABELS
    scored = instance_of(part.type, names.SCORED)
    if info and info.fullname in _LAZY:
        code, reason = codes.RETURN, "which could be checked only after the call had returned"
        hint = "Use list[...], or Iterator[...] as the whole result"
    elif info and info.has_base(names.V1_MODEL):
        code, reason = codes.SCHEMA, "a pydantic v1 model"
        hint = "Derive it from pydantic.BaseModel"
    elif scored and not labels.is_label_type(scored.args[0], may_be_list=True):
        code, reason = codes.LABELS, "which scores no label"
        hint = "Write Scored[L], where L is a Literal, an Enum or bool"
    elif scored and part.is_one_of_several:
        code, reason = codes.RETURN, "which can have no figures inside a collection or a union"
        hint = "Use it as the whole result or as a field of a record, and map over the items"
    elif not _has_schema(get_proper_type(part.type)):
        code, reason = codes.SCHEMA, "which has no JSON schema"
        hint = "Use a pydantic model, a dataclass, a TypedDict or a JSON type there"
    else:
        return None
    return f"{part.path} is {site.shown(part.type)}, {reason}. {hint}", code


def _field(owner: TypeInfo, name: str) -> Place:
    written_name = owner.name.partition("@")[0]  # mypy adds the line to a local name
    return Place(owner.module_name, f"{written_name}.{name}")


def _class_of(part: ProperType) -> TypeInfo | None:
    if isinstance(part, types.TypedDictType):
        if part.is_anonymous():
            return None
        return part.fallback.type
    if isinstance(part, types.TupleType):
        return part.partial_fallback.type
    return part.type if isinstance(part, Instance) else None


def _is_empty_enum(site: Site, info: TypeInfo) -> bool:
    """Only a class statement shows it. `Enum("Team", names)` has members that mypy cannot see."""
    is_in_sight = info.module_name == site.checker.tree.fullname and bool(info.defn.defs.body)
    return info.is_enum and is_in_sight and not (info.enum_members or "_ignore_" in info.names)


def _has_schema(part: ProperType) -> bool:
    if isinstance(part, types.FunctionLike | types.UninhabitedType):
        return False
    if not isinstance(part, Instance):
        return True
    info = part.type
    return info.fullname in _KNOWN or info.is_newtype or has_fields(info) or _has_own_schema(info)


def _has_own_schema(info: TypeInfo) -> bool:
    """Whether a class has a schema that is not made from its fields."""
    if info.is_enum or info.fallback_to_any:
        return True
    if info.module_name.partition(".")[0] in ("pydantic", "pydantic_core"):
        return not has_fields(info)
    owner = info.get_containing_type_info("__get_pydantic_core_schema__")
    return owner is not None and owner.fullname != names.BASE_MODEL


def _children(part: ProperType) -> Iterator[tuple[str, Type, Place | None]]:
    """The types directly inside a type, each with its step in the field path and its place."""
    if isinstance(part, types.UnionType):
        yield from (("", item, None) for item in part.items)
    elif isinstance(part, types.TypedDictType):
        yield from ((f".{key}", item, _field(part.fallback.type, key)) for key, item in part.items.items())
    elif isinstance(part, types.TupleType):
        owner = part.partial_fallback.type
        keys = owner.metadata.get("namedtuple", {}).get("fields", ())
        if len(keys) == len(part.items):
            for key, item in zip(keys, part.items, strict=True):
                yield f".{key}", item, _field(owner, key)
        else:
            yield from (("[]", item, None) for item in part.items)
    elif isinstance(part, types.UnpackType):
        yield "", part.type, None
    elif isinstance(part, Instance):
        if part.type.fullname in _KNOWN:
            yield from (("[]", item, None) for item in part.args)
        elif part.type.is_newtype:
            yield "", part.type.bases[0], None
        elif not _has_own_schema(part.type):
            for name, (field, owner) in fields_of(part).items():
                yield f".{name}", field, _field(owner, name)
