"""`@task`: running each check on the function that it stands on."""

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.erasetype import erase_typevars
from mypy.nodes import Context, Decorator, FuncDef, TempNode
from mypy.types import (
    CallableType,
    Parameters,
    Type,
    TypeVarType,
    UnionType,
    get_proper_type,
)
from mypy.util import module_prefix

from endturn_mypy import bodies, codes, names, prompts, quotes, returns, unpacking, validators
from endturn_mypy.dependencies import Dependencies
from endturn_mypy.site import (
    ReturnContext,
    SignatureContext,
    Site,
    argument,
    checker_of,
    instance_of,
    is_reporting,
    type_of,
)
from endturn_mypy.source import Place, source_of
from endturn_mypy.statements import decorated_at


def check(dependencies: Dependencies, ctx: SignatureContext) -> CallableType:
    """mypy calls this for every row of the overload table. The row for plain functions does the work."""
    row, checker = ctx.default_signature, checker_of(ctx.api)
    given = ctx.args[0][0] if ctx.args and ctx.args[0] else None
    is_for_plain_functions = (
        instance_of(row.ret_type, names.TASK_FUNCTION) and nodes.ARG_NAMED not in row.arg_kinds
    )
    # mypy passes a `TempNode` for the `@` syntax. Its type may be that of a decorator below `@task`.
    if isinstance(given, TempNode) and row.arg_kinds[0] == nodes.ARG_POS:
        if is_for_plain_functions and (statement := decorated_at(checker.tree, ctx.context.line)):
            bodies.allow_empty(checker, statement)
            check_definition(Site(checker, statement.func, dependencies), statement)
        return row
    if is_for_plain_functions and given:
        _check_passed(Site(checker, ctx.context, dependencies), given)
    return unpacking.row_for(checker, row, ctx.context)


def without_type_variables(ctx: ReturnContext) -> Type:
    """The task function with its generic parameters erased, which mypy would solve as `Never` in `map`."""
    function = instance_of(ctx.default_return_type, *names.TASK_FUNCTIONS)
    parameters = function and get_proper_type(function.args[0])
    if not (function and isinstance(parameters, Parameters) and parameters.variables):
        return ctx.default_return_type
    own = {variable.id for variable in parameters.variables}

    def erased(declared: Type) -> Type:
        if isinstance(declared, TypeVarType) and declared.id in own:
            declared = UnionType.make_union(declared.values or [declared.upper_bound])
        return erase_typevars(declared, own)

    plain = parameters.copy_modified(arg_types=list(map(erased, parameters.arg_types)), variables=[])
    return function.copy_modified(args=[plain, *function.args[1:]])


def _check_passed(site: Site, given: nodes.Expression) -> None:
    """`task(function)`. Only a `def` shows its result: a variable may hold any function."""
    if not (isinstance(given, nodes.RefExpr) and isinstance(given.node, FuncDef)):
        return
    if is_reporting(site.checker):
        _check_result(site, given.node, site.where)


def check_definition(site: Site, statement: Decorator) -> None:
    function = statement.func
    signature = site.checker.function_type(function)
    if not (is_reporting(site.checker) and isinstance(signature, CallableType)) or _wraps_another(statement):
        return
    if function.is_class or (function.info and function.arg_names[:1] == ["cls"]):
        site.fail("A task cannot be a classmethod. Make it a staticmethod or a method", errorcodes.MISC)
    options = _options_of(site.checker, statement)
    prompts.check(site, function, signature, argument(options, "instructions"))
    if name := source_of(site.checker, site.checker.tree.fullname).undefined_in_result(function.line):
        hint = 'Import it outside "if TYPE_CHECKING:"'
        site.fail(f'The result mentions "{name}", which is not defined at run time. {hint}', codes.RETURN)
    _check_result(site, function, options)
    quotes.check(site, function, _result_of(site, function))


def _result_of(site: Site, function: FuncDef) -> Type:
    result = site.checker.function_type(function).items[0].ret_type
    # Only `async def` is unwrapped: a `def` that returns a coroutine is refused at run time.
    if function.is_coroutine and (coroutine := instance_of(result, names.COROUTINE)):
        return coroutine.args[2]
    return result


def _check_result(site: Site, function: FuncDef, options: Context) -> None:
    result = _result_of(site, function)
    written_at = Place(_module_of(site.checker, function), function.line)
    if returns.check(site, result, written_at) and (validator := argument(options, "result_validator")):
        validators.check(site, validator, result)


def _module_of(checker: TypeChecker, function: FuncDef) -> str:
    """A nested function's full name has no module in it, and such a function is in this one."""
    return module_prefix(checker.modules, function.fullname) or checker.tree.fullname


def _wraps_another(statement: Decorator) -> bool:
    """Under `functools.wraps`, the signature and docstring that count are another function's."""
    return any(
        isinstance(each, nodes.CallExpr)
        and isinstance(each.callee, nodes.RefExpr)
        and each.callee.fullname == "functools.wraps"
        for each in statement.decorators
    )


def _options_of(checker: TypeChecker, statement: Decorator) -> Context:
    """The call `task(...)` among a function's decorators, or else something with no arguments."""
    for each in statement.decorators:
        if isinstance(each, nodes.CallExpr) and instance_of(type_of(checker, each.callee), *names.DECORATORS):
            return each
    return statement
