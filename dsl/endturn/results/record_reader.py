"""Reading a record, so that no data in a reply is dropped for a default."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from endturn.results import core_schemas
from endturn.results.core_schemas import Field, Node
from endturn.results.findings import Findings, Path, Read
from endturn.results.json_text import dump_json, parse_if_quoted
from endturn.results.spelling import fold_key
from endturn.text import one_line

_WRAPPERS = ("result", "properties")


def extra_behaviour(record: Node, config: Node) -> str:
    return str(record.get("extra_behavior") or config.get("extra_fields_behavior") or "ignore")


class RecordReader:
    """Reads a model, dataclass or `TypedDict`.

    A key may be a field's name or alias, in any case style. An unknown key is ignored only if every
    field is given, since otherwise it may hold the value of one that is not.
    """

    def __init__(
        self, record: Node, config: Node, compile: Callable[[Node], Read], drop_unknown: bool
    ) -> None:
        self._fields = fields = core_schemas.fields(record, config)
        self._readers = {field.key: compile(field.schema) for field in fields}
        self._read_extra = compile(record.get("extras_schema") or {"type": "any"})
        self._keeps_extras = extra_behaviour(record, config) == "allow"
        self._drops_unknown = drop_unknown and extra_behaviour(record, config) == "ignore"
        self._tags = {field.key for field in fields if _is_tag(field.schema)}
        self._path_roots = {path[0] for field in fields for path in field.paths}
        self._by_spelling = {spelling: field for field in fields for spelling in field.spellings}
        self._by_folded: dict[str, set[str]] = {}
        for spelling, field in self._by_spelling.items():
            self._by_folded.setdefault(fold_key(spelling), set()).add(field.key)
        name = record.get("model_name") or record.get("dataclass_name") or config.get("title", "")
        self._wrappers = {*_WRAPPERS, fold_key(name.partition("[")[0]), fold_key(name)}
        # Where a field can be given only through its nested alias, pydantic must see the reply's own keys.
        self._only_by_path = {
            field.key: field.paths[0]
            for field in fields
            if field.paths and field.key == field.name and not config.get("validate_by_name")
        }

    def __call__(self, raw: object, path: Path, findings: Findings) -> object:
        given = parse_if_quoted(raw, dict)
        if not isinstance(given, dict):
            return findings.misfit(raw, path)
        readers = self._readers
        if not given.keys() <= readers.keys():
            if (inner := self._wrapped(given)) is not None:
                return self(inner, path, findings)
            given = self._respelt(given, path, findings)
        if len(given) < len(readers) or self._only_by_path:
            findings.misfits += [(*path, field.key) for field in self._absent(given) if field.required]
        misfits = len(findings.misfits)
        read = {
            key: readers.get(key, self._read_extra)(value, (*path, key), findings)
            for key, value in given.items()
        }
        if len(findings.misfits) > misfits and any(
            (*path, tag) in findings.misfits[misfits:] for tag in self._tags
        ):
            findings.misfit(raw, path)  # it is another member of a union
        return self._moved_to_paths(read, path, findings) if self._only_by_path else read

    def _absent(self, given: Mapping[str, object]) -> list[Field]:
        return [
            field
            for field in self._fields
            if field.key not in given and not any(path[0] in given for path in field.paths)
        ]

    def _key_for(self, spelling: str) -> str | None:
        if spelling in self._readers:
            return spelling
        if spelling in self._by_spelling:
            return self._by_spelling[spelling].key
        keys = self._by_folded.get(fold_key(str(spelling)), set())
        return next(iter(keys)) if len(keys) == 1 else None

    def _wrapped(self, given: dict[str, object]) -> object | None:
        """The record in `{"result": ...}`, `{"Person": ...}` or `{"type": "object", "properties": ...}`."""
        keys = list(given)
        if "properties" in given and given.get("type") == "object":
            keys.remove("type")
        if len(keys) != 1 or fold_key(str(keys[0])) not in self._wrappers:
            return None
        if self._key_for(keys[0]) or keys[0] in self._path_roots:
            return None
        inner = parse_if_quoted(given[keys[0]], dict)
        if not isinstance(inner, dict) or (self._keeps_extras and not any(map(self._key_for, inner))):
            return None
        return inner

    def _respelt(self, given: dict[str, object], path: Path, findings: Findings) -> dict[str, object]:
        respelt: dict[str, object] = {}
        unknown: list[str] = []
        for spelling, value in given.items():
            key = spelling if spelling in self._path_roots else self._key_for(spelling)
            if key is None or (self._keeps_extras and key != spelling and key in given):
                unknown.append(spelling)
                key = spelling
            if key in respelt and dump_json(respelt[key]) != dump_json(value):
                findings.refuse(given, (*path, key), "This field is given twice, with different values")
            respelt[key] = value
        absent = self._absent(respelt)
        findings.misfits += [(*path, field.key) for field in absent if field.required]
        if self._keeps_extras or not unknown:
            return respelt
        findings.unknown_keys += len(unknown)
        if absent or any(self._is_second_record(spelling, given[spelling]) for spelling in unknown):
            self._refuse(given, unknown, absent, path, findings)
        elif self._drops_unknown:
            return {key: value for key, value in respelt.items() if key not in unknown}
        return respelt

    def _is_second_record(self, spelling: str, value: object) -> bool:
        return fold_key(str(spelling)) in self._wrappers and isinstance(value, dict)

    def _refuse(
        self, given: object, unknown: list[str], absent: list[Field], path: Path, findings: Findings
    ) -> None:
        for field in absent:
            if field.required:
                findings.refuse(given, (*path, field.key), "Field required")
        strangers = one_line(", ".join(map(repr, unknown)), 150)
        findings.refuse(
            given, path, f"There is no field {strangers}. The fields are {', '.join(self._readers)}"
        )

    def _moved_to_paths(self, read: dict[str, object], path: Path, findings: Findings) -> dict[str, object]:
        """The schema shows such a field by its name, which pydantic would ignore."""
        for key, steps in self._only_by_path.items():
            if key in read and key not in self._path_roots and not _put(read, steps, read.pop(key)):
                findings.refuse(read, (*path, key), f"Give this field at {'.'.join(map(str, steps))}")
        return read


def _put(data: dict[str, object], steps: list[str | int], value: object) -> bool:
    """Put a value at a path of keys, unless the place is taken or is in a list."""
    key, *rest = steps
    if not isinstance(key, str):
        return False
    if not rest:
        return data.setdefault(key, value) is value
    inner = data.get(key, {})
    if not isinstance(inner, dict):
        return False
    data[key] = inner = dict(inner)
    return _put(inner, rest, value)


def _is_tag(schema: Node) -> bool:
    if schema["type"] == "default":
        return _is_tag(schema["schema"])
    return bool(schema["type"] == "literal" and len(schema["expected"]) == 1)
