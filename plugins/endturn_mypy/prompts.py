"""`task-prompt`: each placeholder must lead to something."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING

from mypy import nodes
from mypy.nodes import Context, Expression, FuncDef, StrExpr
from mypy.types import CallableType, Type

from endturn_mypy import attributes, codes, names
from endturn_mypy.site import Site, as_literal, type_of

if TYPE_CHECKING:
    from endturn.placeholders import Placeholder


def check(site: Site, function: FuncDef, signature: CallableType, instructions: Expression | None) -> None:
    """A docstring's errors go on the `def`, since a line inside a string can carry no `type: ignore`."""
    texts: list[tuple[str, Context]] = []
    match function.body.body[:1]:
        case [nodes.ExpressionStmt(expr=StrExpr(value=docstring))]:
            texts.append((docstring, function))
        # mypy parses an f-string as one of these calls.
        case [nodes.ExpressionStmt(expr=nodes.CallExpr(callee=nodes.MemberExpr(expr=StrExpr()) as method))]:
            if method.name in ("format", "join"):
                hint = "Drop the f: a docstring's {param} is filled in"
                site.fail(f"An f-string is no docstring. {hint}", codes.PROMPT)
    literal = instructions and as_literal(type_of(site.checker, instructions))
    if instructions and literal and isinstance(literal.value, str):
        texts.append((literal.value, instructions))
    for text, where in texts:
        if "{" not in text:
            continue
        for piece in _runtime_parser()(text):
            if not isinstance(piece, str) and (problem := _problem(site, piece, function, signature)):
                site.fail(f'Placeholder "{{{piece.path}}}": {problem}', codes.PROMPT, where)


def _problem(
    site: Site, placeholder: "Placeholder", function: FuncDef, signature: CallableType
) -> str | None:
    parameters = [each.variable.name for each in function.arguments]
    if placeholder.parameter not in parameters:
        hint = f"Use one of {', '.join(parameters)}" if parameters else "Add that parameter"
        return (
            f'"{function.name}" has no parameter "{placeholder.parameter}". '
            f'{hint}, or write "{{{{{placeholder.path}}}}}" for text'
        )
    owners = [_as_received(site, signature, parameters.index(placeholder.parameter))]
    for name in placeholder.attributes:
        found = []
        for owner in attributes.alternatives(site, owners):
            if (member := attributes.lookup(site, owner, name)) is None:
                close = get_close_matches(name, attributes.public_names(owner), 1)
                hint = f'Did you mean "{close[0]}"?' if close else "Name one that it always has"
                return f'{site.shown(owner)} has no attribute "{name}". {hint}'
            found.append(member)
        owners = found
    return None


def _as_received(site: Site, signature: CallableType, index: int) -> Type:
    declared, kind = signature.arg_types[index], signature.arg_kinds[index]
    if kind == nodes.ARG_STAR:
        return site.checker.named_type("builtins.tuple")
    if kind == nodes.ARG_STAR2 and not signature.unpack_kwargs:
        return site.checker.named_generic_type(names.MAPPING, [site.checker.str_type(), declared])
    return declared


@cache
def _runtime_parser() -> "Callable[[str], list[str | Placeholder]]":
    """Loaded from its file, because importing all of endturn would slow every run."""
    package = find_spec("endturn")
    assert package and package.origin, "endturn is installed with its plugin"
    spec = spec_from_file_location("endturn.placeholders", Path(package.origin).with_name("placeholders.py"))
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    parser: Callable[[str], list[str | Placeholder]] = module.parse_placeholders
    return parser
