"""Telling from its code whether a task function has a body."""

from __future__ import annotations

import dis
import linecache
import re
from itertools import pairwise
from types import CodeType

_SETTING_UP = {"RESUME", "NOP", "RETURN_GENERATOR", "COPY_FREE_VARS", "MAKE_CELL", "POP_TOP", "EXTENDED_ARG"}
_CALLING = {"PUSH_NULL", "PRECALL", "CALL", "LOAD_CONST"}
_FORMATTING = ("BUILD_STRING", "FORMAT_")
_F_STRING = re.compile(r"""\s*(f|rf|fr)["']""", re.IGNORECASE)
_RETURN = re.compile(r"(^|:)\s*return\b")


def is_empty(code: CodeType) -> bool:
    """Whether a body is only a docstring, `...`, `pass` or `raise NotImplementedError`.

    It reads bytecode, so that it also works where there is no source.
    """
    steps = []
    for step in dis.get_instructions(code):
        if step.opname not in _SETTING_UP:
            steps.append(step)
            if step.opname.startswith(("RETURN_", "RAISE_")):
                break
    first, last = steps[0], steps[-1]
    if last.opname == "RAISE_VARARGS":
        return first.argval == "NotImplementedError" and all(s.opname in _CALLING for s in steps[1:-1])
    if len(steps) > 2 or first.opname not in ("LOAD_CONST", "RETURN_CONST") or first.argval is not None:
        return False
    # `return None` compiles to the same as `...`, and only the source tells them apart.
    return not _RETURN.search(_source_at(code, last))


def starts_with_f_string(code: CodeType) -> bool:
    """Whether an f-string stands where the docstring would."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _SETTING_UP - {"POP_TOP"}]
    steps = steps[1:] if steps[0].opname == "POP_TOP" else steps  # a coroutine starts with one
    for step, following in pairwise(steps):
        if following.opname == "POP_TOP":
            # One with no fields compiles to a plain string, yet is no docstring either.
            return step.opname.startswith(_FORMATTING) or (step.opname == "LOAD_CONST" and step is steps[0])
        if step.opname.startswith(("STORE_", "RETURN_", "RAISE_", "POP_JUMP")):
            break
    # Later Pythons drop such a string, and leave only its line behind.
    lines = (line for _, _, line in code.co_lines() if line and line > code.co_firstlineno)
    return bool(_F_STRING.match(linecache.getline(code.co_filename, next(lines, 0))))


def _source_at(code: CodeType, step: dis.Instruction) -> str:
    """The start of the statement that a step belongs to, or nothing if the source is not at hand."""
    where = step.positions
    if where is None or not where.lineno:
        return ""
    line = linecache.getline(code.co_filename, where.lineno)
    return line[: (where.col_offset or 0) + len("return ")]
