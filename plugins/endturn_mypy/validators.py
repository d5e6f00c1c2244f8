"""`task-validator`: a `result_validator` takes the result and returns it."""

from mypy.nodes import ARG_POS, Expression, LambdaExpr
from mypy.subtypes import is_subtype
from mypy.types import CallableType, NoneType, Type, UnionType, flatten_nested_unions, get_proper_type

from endturn_mypy import codes, returns
from endturn_mypy.site import Site, inferred


def check(site: Site, validator: Expression, result: Type, widened: Type | None = None) -> None:
    """Where only the plugin inferred a `Literal`, a validator of the `widened` type is right too."""
    problems = [_problem(site, validator, each) for each in (result, widened) if each is not None]
    if all(problems) and problems[0]:
        site.fail(problems[0], codes.VALIDATOR, validator)


def _problem(site: Site, validator: Expression, result: Type) -> str | None:
    checker = site.checker

    def function_to(returned: Type) -> CallableType:
        return CallableType([result], [ARG_POS], [None], returned, checker.named_type("builtins.function"))

    later = checker.named_generic_type("typing.Awaitable", [result])
    expected = function_to(UnionType([result, later]))
    found, error = inferred(checker, validator, expected)
    given = [
        each for each in flatten_nested_unions([found]) if not isinstance(get_proper_type(each), NoneType)
    ]
    if given and returns.iterator_item(get_proper_type(result)):
        return "An iterator takes no result_validator. Put the check on the item's type"
    rule = f"result_validator must take and return {site.shown(result)}"
    for each in given:
        # mypy cannot always solve a generic function against the union, so try each side too.
        if not any(is_subtype(each, f) for f in (function_to(result), function_to(later), expected)):
            mend = "Have it return the value, or raise ValueError to refuse it"
            return f"{rule}, but it is {site.shown(each)}. {mend}"
    # mypy's own pass gives a lambda's parameter the type `Any`, and so finds nothing in its body.
    return f"{rule}: {error}" if error and isinstance(validator, LambdaExpr) else None
