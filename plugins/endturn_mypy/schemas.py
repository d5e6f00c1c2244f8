"""`task-schema`: every part of a result type must be one that pydantic can give a JSON schema."""

from collections import deque
from collections.abc import Iterator

from mypy import types
from mypy.nodes import TypeInfo
from mypy.types import Instance, ProperType, Type, TypeAliasType, get_proper_type

from endturn_mypy import codes, names
from endturn_mypy.fields import fields_of, has_fields
from endturn_mypy.site import Site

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


def check(site: Site, result: Type, path: str) -> bool:
    """Report the nearest part with no schema. True if there is none. Deep models need no recursion."""
    cleared, seen = site.dependencies.cleared(site.checker), set[Type]()
    queue = deque[tuple[str, Type, tuple[TypeInfo, ...]]]([(path, result, ())])
    while queue:
        path, part, generics = queue.popleft()
        if part in seen or part in cleared:
            continue
        seen.add(part)
        if isinstance(part, TypeAliasType) and part.alias is not None:
            site.dependencies.add(site.checker, part.alias)
        proper = get_proper_type(part)
        if (info := _class_of(proper)) and info.fullname not in _KNOWN:
            site.dependencies.add(site.checker, info)
            if generics.count(info) >= _MOST_SELF_NESTING:
                continue
            generics += (info,) if info.is_generic() else ()
            if _is_empty_enum(site, info):
                site.fail(f'{path} is the enum "{info.name}", which has no members. Add some', codes.LABELS)
                return False
        if info and info.fullname in _LAZY:
            site.fail(
                f"{path} is {site.shown(part)}, which could be checked only after the call had returned. "
                "Use list[...], or Iterator[...] as the whole result",
                codes.RETURN,
            )
            return False
        if not _has_schema(proper):
            site.fail(
                f"{path} is {site.shown(part)}, which has no JSON schema. "
                "Use a pydantic model, a dataclass, a TypedDict or a JSON type there",
                codes.SCHEMA,
            )
            return False
        queue += ((path + step, child, generics) for step, child in _parts(proper))
    cleared |= seen
    return True


def _class_of(part: ProperType) -> TypeInfo | None:
    if isinstance(part, types.TypedDictType):
        return None if part.is_anonymous() else part.fallback.type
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
    return info.fullname in _KNOWN or info.is_newtype or has_fields(info) or _brings_its_own(info)


def _brings_its_own(info: TypeInfo) -> bool:
    if info.is_enum or info.fallback_to_any:
        return True
    if info.module_name.partition(".")[0] in ("pydantic", "pydantic_core"):
        return not has_fields(info)
    owner = info.get_containing_type_info("__get_pydantic_core_schema__")
    return owner is not None and owner.fullname != names.BASE_MODEL


def _parts(part: ProperType) -> Iterator[tuple[str, Type]]:
    """The types directly inside a type, each with its step in the field path."""
    if isinstance(part, types.UnionType):
        yield from (("", item) for item in part.items)
    elif isinstance(part, types.TypedDictType):
        yield from ((f".{key}", item) for key, item in part.items.items())
    elif isinstance(part, types.TupleType):
        keys = part.partial_fallback.type.metadata.get("namedtuple", {}).get("fields", ())
        steps = [f".{key}" for key in keys] if len(keys) == len(part.items) else ["[]"] * len(part.items)
        yield from zip(steps, part.items, strict=True)
    elif isinstance(part, types.UnpackType):
        yield "", part.type
    elif isinstance(part, Instance):
        if part.type.fullname in _KNOWN:
            yield from (("[]", item) for item in part.args)
        elif part.type.is_newtype:
            yield "", part.type.bases[0]
        elif not _brings_its_own(part.type):
            yield from ((f".{name}", field) for name, field in fields_of(part).items())
