"""A `Quote` must appear in a text argument, so a function that returns one needs such an argument."""

from mypy.nodes import FuncDef
from mypy.semanal import is_trivial_body
from mypy.types import Type, flatten_nested_unions

from endturn_mypy import codes, returns, schemas
from endturn_mypy.site import Site, instance_of

_NEVER_TEXT = ("builtins.int", "builtins.float", "builtins.bool")


def check(site: Site, function: FuncDef, result: Type) -> None:
    parameters = site.checker.function_type(function).items[0].arg_types
    if not all(instance_of(each, *_NEVER_TEXT) for each in flatten_nested_unions(parameters)):
        return
    # A body may give text to `ask`.
    if is_trivial_body(function.body) and schemas.holds_quote(returns.iterator_item(result) or result):
        message = f'The result holds a Quote, but "{function.name}" takes no text to quote. Add a parameter'
        site.fail(message, codes.RETURN)
