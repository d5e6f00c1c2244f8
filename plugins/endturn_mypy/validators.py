"""`task-validator`: a `result_validator` takes the result and returns it."""

from mypy.nodes import ARG_POS, Expression, LambdaExpr
from mypy.subtypes import is_subtype
from mypy.types import (
    CallableType,
    Type,
    UnionType,
    flatten_nested_unions,
)

from endturn_mypy import codes, names, returns
from endturn_mypy.site import Site, as_literal, inferred, instance_of, signature_of, without_none

_HINT = "Have it return the value, or raise ValueError to refuse it"


def check(site: Site, validator: Expression, *results: Type) -> None:
    """Report a validator that is right for none of these types."""
    problems = [problem for result in results if (problem := _problem(site, validator, result))]
    if problems and len(problems) == len(results):
        site.fail(problems[0], codes.VALIDATOR, validator)


def _problem(site: Site, validator: Expression, result: Type) -> str | None:
    checker = site.checker

    def function_to(returned: Type) -> CallableType:
        return CallableType([result], [ARG_POS], [None], returned, checker.named_type("builtins.function"))

    later = checker.named_generic_type("typing.Awaitable", [result])
    expected = function_to(UnionType([result, later]))
    found, error = inferred(checker, validator, expected)
    given = without_none(found)
    if given and returns.iterator_item(result):
        return "An iterator takes no result_validator. Put the check on the item's type"
    rule = f"result_validator must take and return {site.shown(result)}"
    for each in given:
        # mypy cannot always solve a generic function against the union, so try each side too.
        if not any(is_subtype(each, f) for f in (function_to(result), function_to(later), expected)):
            return f"{rule}, but it is {site.shown(each)}. {_HINT}"
        if _is_predicate(each) and not any(map(_is_bool, flatten_nested_unions([result]))):
            return f'{rule}, but it returns "bool". {_HINT}'
    # mypy's own pass gives a lambda's parameter the type `Any`, and so finds nothing in its body.
    if error and isinstance(validator, LambdaExpr):
        return f"{rule}: {error}"
    return None


def _is_predicate(validator: Type) -> bool:
    """To mypy a `bool` is an `int` or a `float`, so a predicate of a number seems to return one."""
    signature = signature_of(validator)
    if not isinstance(signature, CallableType):
        return False
    returned = signature.ret_type
    if later := instance_of(returned, names.COROUTINE, "typing.Awaitable"):
        returned = later.args[-1]
    return _is_bool(returned)


def _is_bool(type_: Type) -> bool:
    literal = as_literal(type_)
    return instance_of(literal.fallback if literal else type_, "builtins.bool") is not None
