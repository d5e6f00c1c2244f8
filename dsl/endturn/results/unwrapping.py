"""Finding the raw answer in whatever JSON a model sent to end its task."""

from __future__ import annotations

from collections.abc import Callable, Collection

from endturn.results.findings import Findings
from endturn.results.spelling import fold_key

_HOW = 'Send {"result": ...}'


def unwrap(sent: object, read: Callable[[object], Findings], names: Collection[str]) -> object:
    """The answer in `{"result": ...}`, under one of the type's own `names`, or bare. Or `ValueError`.

    `read` says how well a value fits the type.
    """
    if not isinstance(sent, dict):
        return sent
    if "result" in sent:
        return _beside_result(sent, read)
    # An absent result is not a None or an empty record that the model chose.
    if sent and _is_bare(sent, read):
        return sent
    if len(sent) == 1:
        [(key, value)] = sent.items()
        if fold_key(key) in ("result", "properties", *names):
            return unwrap(value, read, names) if key == "properties" else value
    raise ValueError(f"result: Field required. {_HOW}.")


def _is_bare(sent: dict[str, object], read: Callable[[object], Findings]) -> bool:
    findings = read(sent)
    if () in findings.misfits:
        return False
    if len(sent) == 1 and isinstance(inner := next(iter(sent.values())), dict):
        # A mapping takes any key, so `{"answer": {...}}` may be the answer or may hold it.
        return not (findings.is_clean() and _takes_any_key(inner, read) and read(inner).is_clean())
    return True


def _takes_any_key(value: object, read: Callable[[object], Findings]) -> bool:
    findings = read({"\0": value})
    return findings.is_clean() and not findings.unknown_keys


def _beside_result(sent: dict[str, object], read: Callable[[object], Findings]) -> object:
    answer = sent["result"]
    whole = read(sent)
    is_whole = whole.is_clean() and not whole.unknown_keys
    if is_whole and not read(answer).is_clean() and not read({"result": None}).unknown_keys:
        return sent  # it has a field or key of that name
    others = {key: value for key, value in sent.items() if key != "result"}
    if others and (is_whole or _may_belong(others, answer, read)):
        raise ValueError(f"There is data beside the result: {', '.join(map(repr, others))}. {_HOW} alone.")
    if answer is None and others and () not in whole.misfits and whole.unknown_keys < len(sent):
        raise ValueError(f"The result is null, but some of its fields are given beside it. {_HOW} alone.")
    return answer


def _may_belong(others: dict[str, object], answer: object, read: Callable[[object], Findings]) -> bool:
    """Whether what stands beside the result may be a part of it, and not just a remark."""
    if isinstance(answer, list):
        return any(isinstance(value, list) for value in others.values())
    if not isinstance(answer, dict):
        return False
    if any(key in answer and answer[key] != value for key, value in others.items()):
        return True
    added = {key: value for key, value in others.items() if key not in answer}
    alone, merged = read(answer), read(answer | added)
    is_ignored = merged.unknown_keys - alone.unknown_keys == len(added)
    return not is_ignored or len(merged.problems) > len(alone.problems)
