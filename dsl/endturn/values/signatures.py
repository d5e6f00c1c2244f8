"""Reading a function's signature, whose annotations may name what is not defined yet."""

import inspect
import sys
from collections.abc import Callable


def signature_of(function: Callable[..., object], *, follow_wrapped: bool = True) -> inspect.Signature:
    """Like `inspect.signature`, but annotations that cannot be evaluated are given as strings.

    Python 3.14 evaluates them only when they are read, so until then they may name anything.
    """
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except NameError:
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.STRING)
        raise
