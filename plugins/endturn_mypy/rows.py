"""The methods that take many rows: `map`, `imap`, `map_frame`, `learn` and `distill`."""

from mypy import errorcodes, nodes
from mypy.plugin import MethodSigContext
from mypy.typeops import try_getting_instance_fallback
from mypy.types import CallableType, Instance, Parameters, Type, flatten_nested_unions, get_proper_type

from endturn_mypy import codes, labels, names, task_arguments
from endturn_mypy.site import SignatureContext, argument, checker_of, instance_of, is_reporting, type_of

# Each can be iterated, so it passes for rows with mypy. The runtime takes it for one row.
_ONE_ROW = ("builtins.str", "builtins.bytes", names.MAPPING)


def check_map(ctx: SignatureContext) -> CallableType:
    _refuse_one_row(ctx, "map")
    return task_arguments.accept_tasks(ctx)


def check_distill(ctx: SignatureContext) -> CallableType:
    _refuse_one_row(ctx, "distill")
    return check_learn(ctx)


def check_learn(ctx: SignatureContext) -> CallableType:
    checker, arguments = checker_of(ctx.api), _type_arguments(ctx)
    if arguments and is_reporting(checker) and _is_open_ended(arguments[1]):
        message = "A classifier learns only labels, or records of labels. For this result, use with_examples"
        checker.fail(message, ctx.context, code=codes.LABELS)
    return ctx.default_signature


def check_map_frame(ctx: SignatureContext) -> CallableType:
    """The signature of `map_frame`, with the function's own parameters in place of `**keywords`."""
    signature, arguments = ctx.default_signature, _type_arguments(ctx)
    parameters = get_proper_type(arguments[0]) if arguments else None
    if not isinstance(parameters, Parameters) or parameters.kw_arg():
        return signature
    keywords = {
        each.name: each.typ for each in parameters.formal_arguments() if each.name not in signature.arg_names
    }
    if len(keywords) < len(parameters.arg_names):
        return signature  # some parameter's name is not known here
    named = signature.copy_modified(
        arg_types=[*signature.arg_types[:-1], *keywords.values()],
        arg_kinds=[*signature.arg_kinds[:-1], *[nodes.ARG_NAMED_OPT] * len(keywords)],
        arg_names=[*signature.arg_names[:-1], *keywords],
    )
    return task_arguments.with_tasks_accepted(checker_of(ctx.api), named, ctx.context)


def _refuse_one_row(ctx: SignatureContext, method: str) -> None:
    checker, rows = checker_of(ctx.api), argument(ctx.context, "rows", 0)
    if rows and is_reporting(checker) and not isinstance(rows, nodes.ListExpr):
        given = try_getting_instance_fallback(type_of(checker, rows))
        if given and any(map(given.type.has_base, _ONE_ROW)):
            message = f'{method} takes many rows, not one "{given.type.name}". Pass a list'
            checker.fail(message, rows, code=errorcodes.ARG_TYPE)


def _type_arguments(ctx: SignatureContext) -> tuple[Type, ...]:
    """Of the object whose method is called."""
    if isinstance(ctx, MethodSigContext) and isinstance(ctx.type, Instance):
        return ctx.type.args
    return ()


def _is_open_ended(result: Type) -> bool:
    """Whether a result is text, a number or a collection of no labels. Records are left to the runtime."""
    if labels.is_label_type(result, may_be_list=True):
        return False
    plain = ("builtins.str", "builtins.int", "builtins.float", "builtins.list", names.QUOTE)
    return any(instance_of(member, *plain) for member in flatten_nested_unions([result]))
