"""Accepting a task whose body is only a docstring or `...`. No hook exists, so this uses internals."""

from mypy import errorcodes
from mypy.checker import TypeChecker
from mypy.errors import ErrorInfo
from mypy.message_registry import EMPTY_BODY_ABSTRACT
from mypy.nodes import Decorator
from mypy.semanal import is_trivial_body


def allow_empty(checker: TypeChecker, statement: Decorator) -> None:
    """Keep mypy from reporting an empty body, and take back what it has already said of one.

    It checks a body before its decorators in a plain run, and after them in a parallel one.
    """
    function = statement.func
    if not is_trivial_body(function.body):
        return
    function.is_mypy_only = True  # for a check that is yet to come
    errors = checker.msg.errors
    reported = errors.error_info_map.get(errors.file, [])
    # What was said of this function and its decorators is at the end of the list.
    start, first_line = len(reported), min(each.line for each in statement.decorators)
    while start and reported[start - 1].line >= first_line:
        start -= 1
    reported[start:] = [
        info for info in reported[start:] if not (info.line == function.line and _is_about_the_body(info))
    ]
    if not reported:
        errors.error_info_map.pop(errors.file, None)  # an empty entry counts as a file with errors


def _is_about_the_body(info: ErrorInfo) -> bool:
    return (
        info.code == errorcodes.EMPTY_BODY
        or info.message == EMPTY_BODY_ABSTRACT.value
        or info.message.startswith(f'Error code "{errorcodes.EMPTY_BODY.code}" not covered')
    )
