"""The check that a `result_validator` can be called, made before any request is paid for."""

from __future__ import annotations

from endturn.errors import TaskDefinitionError
from endturn.text import kind_of
from endturn.values.signatures import signature_of


def require_one_argument(validator: object) -> None:
    """Raise `TaskDefinitionError` unless `validator` is `None`, or can be called with just the result."""
    if validator is None:
        return
    if not callable(validator):
        raise TaskDefinitionError(f"result_validator= takes a function, not {kind_of(validator)}.")
    try:
        signature = signature_of(validator, follow_wrapped=False)
    except ValueError:  # some built-ins, such as `int`, have no signature
        return
    try:
        signature.bind(None)
    except TypeError as error:
        raise TaskDefinitionError(
            f"result_validator= is called with the result alone, which it cannot take ({error}). "
            "To see the call's arguments, put a pydantic validator on the type and read `info.context`."
        ) from None
