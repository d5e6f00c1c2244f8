"""Whether `Annotated` metadata may give a schema to a type that has none. Only the source shows it."""

import ast
from collections.abc import Iterator

from mypy.nodes import MypyFile, SymbolNode, TypeAlias, TypeInfo

from endturn_mypy.site import Site
from endturn_mypy.source import Place, last_name, source_of

# Metadata that only describes or constrains a type. Any other may give it a schema.
_CONSTRAINTS = frozenset({"Field", "Doc", "AfterValidator", "BeforeValidator", "Len", "MinLen", "MaxLen"})


def may_give_schema(site: Site, written_at: Place) -> bool:
    """Whether there is such metadata where a type is written, or in an alias that it names."""
    waiting, seen = [written_at], set[Place]()
    while waiting:
        place = waiting.pop()
        if place in seen:
            continue
        seen.add(place)
        parts = source_of(site.checker, place.module).parts_at(place.within)
        if any(map(_gives_schema, parts)):
            return True
        waiting += _aliases_among(site, place.module, parts)
        if not parts:
            waiting += _in_bases(site, place)
    return False


def _aliases_among(site: Site, module: str, parts: list[ast.AST]) -> Iterator[Place]:
    for part in parts:
        symbol = _symbol(site.checker.modules[module], part)
        if isinstance(symbol, TypeAlias):
            site.dependencies.add(site.checker, symbol)
            yield Place(symbol.module, symbol.name)
        elif symbol is None and isinstance(part, ast.Name):
            yield Place(module, part.id)  # it may be an alias in a function or a class


def _in_bases(site: Site, field: Place) -> Iterator[Place]:
    """Where else a field that its class does not declare may be written."""
    owner, _, name = str(field.within).partition(".")
    for base in source_of(site.checker, field.module).bases_of(owner):
        symbol = _symbol(site.checker.modules[field.module], base)
        if isinstance(symbol, TypeInfo):
            yield Place(symbol.module_name, f"{symbol.name}.{name}")


def _symbol(module: MypyFile, part: ast.AST) -> SymbolNode | None:
    owner: SymbolNode | None = module
    if isinstance(part, ast.Attribute):
        owner = _symbol(module, part.value)
    if isinstance(owner, MypyFile) and (found := owner.names.get(last_name(part) or "")):
        return found.node
    return None


def _gives_schema(node: ast.AST) -> bool:
    match node:
        case ast.Subscript(value=head, slice=ast.Tuple(elts=[_, *metadata])):
            return last_name(head) == "Annotated" and not all(map(_only_constrains, metadata))
    return False


def _only_constrains(metadata: ast.expr) -> bool:
    if isinstance(metadata, ast.Call):
        return last_name(metadata.func) in _CONSTRAINTS
    return isinstance(metadata, ast.Constant) and isinstance(metadata.value, str)
