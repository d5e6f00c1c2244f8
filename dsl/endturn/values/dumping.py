"""What pydantic serialises for us: users' serializers, computed fields, and leaves such as dates."""

from __future__ import annotations

from collections.abc import Mapping, MappingView
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaSerializer, core_schema

from endturn.limits import MAX_VALUES
from endturn.missing import is_missing
from endturn.values.walk import Walk

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from pydantic_core import CoreConfig

    from endturn.values.layout import Layout
    from endturn.values.records import Record


class Dumper:
    """pydantic's serializers under one set of options. `by_alias=None` leaves that to each class."""

    def __init__(self, config: CoreConfig, by_alias: bool | None) -> None:
        self._any = SchemaSerializer(core_schema.any_schema(), config)
        self._by_alias = by_alias

    def to_json(self, value: object) -> str:
        return self._any.to_json(value, by_alias=self._by_alias, warnings=False, fallback=plain).decode()

    def to_data(self, value: object) -> object:
        return self._any.to_python(
            value, mode="json", by_alias=self._by_alias, warnings=False, fallback=plain
        )

    def dump(
        self, adapter: TypeAdapter[tuple[object]], value: object, only: set[str] | None = None
    ) -> object:
        """The JSON data that a declared type writes for a value, or for `only` these fields of it."""
        given = (_prepared(value),) if only is None else (value,)
        include = None if only is None else {0: only}
        return adapter.dump_python(
            given, mode="json", include=include, by_alias=self._by_alias, warnings=False, fallback=plain
        )[0]

    def is_unchanged(self, written: object, raw: object) -> bool:
        """Whether a serializer wrote what would have been written without it."""
        try:
            return self.to_data(_prepared(raw)) == written
        except (ValueError, TypeError):  # only its serializer gives it a JSON form
            return False

    def written_fields(self, value: object, raws: Mapping[str, object], layout: Layout) -> object:
        """What a record's serializers and computed fields write: a dict by field name, as a rule."""
        if not layout.needs_pydantic:
            return {}
        declared, own = layout.declared, layout.own
        names = (declared.with_serializer | own.with_serializer) & raws.keys()
        is_instance = declared.cls in type(value).__mro__
        if is_instance:
            names |= declared.computed.keys()
        written: object = dict.fromkeys(raws)
        if declared.needs_pydantic:
            written = self._written_by(declared, value if is_instance else declared.holding(raws), names)
        if declared.is_root or not isinstance(written, dict):
            return self._written_by(own, value, names) if own.needs_pydantic else written
        if own is declared or not own.needs_pydantic:
            hidden = declared.fields.keys() - raws.keys()
            return {name: each for name, each in written.items() if name not in hidden}

        # A subclass may mask or drop what its base shows, but adds nothing.
        by_own = self._written_by(own, value, names)
        if not isinstance(by_own, dict):
            return by_own
        if own.has_own_serializer and not declared.has_own_serializer:
            written = dict.fromkeys(raws) | written
        for name in (declared.with_serializer - own.with_serializer) & written.keys():
            by_own[name] = written[name]
        return {name: by_own[name] for name in written if name in by_own}

    def unchanged_fields(self, value: object, raws: Mapping[str, object], layout: Layout) -> list[str]:
        """The names of the fields in `raws` that no serializer of the record changes or drops."""
        written = self.written_fields(value, raws, layout)
        if layout.declared.is_root and layout.needs_pydantic:
            written = {"root": written}
        if not isinstance(written, dict):
            return []

        def is_kept(name: str) -> bool:
            if name in written:
                return self.is_unchanged(written[name], raws[name])
            return not layout.is_rewritten

        return list(filter(is_kept, raws))

    def _written_by(self, record: Record, value: object, names: set[str]) -> object:
        is_whole = record.has_own_serializer or record.is_root
        written = self.dump(record.adapter, value, None if is_whole else names)
        if isinstance(written, dict) and not record.is_root:
            return {record.names.get(key, key): each for key, each in written.items()}
        return written


FOR_PROMPTS = Dumper({"ser_json_inf_nan": "constants"}, by_alias=None)
FOR_TOOLS = Dumper({"ser_json_bytes": "base64"}, by_alias=True)


def _prepared(value: object) -> object:
    """A value within the limits of size, and without pandas' NaT, which pydantic takes for a date."""
    return Walk(lambda node, _: None if is_missing(node) else node)(value)


def is_numpy(cls: type) -> bool:
    return cls.__module__ == "numpy" and hasattr(cls, "tolist")


def plain(value: Any) -> object:
    """The Python value for one that pydantic cannot write. `ValueError` if there is none."""
    if is_numpy(type(value)):
        if value.dtype.kind in "mM":  # `tolist` would give nanoseconds
            return None if is_missing(value) else value.astype(str).tolist()
        return (value.astype(float) if value.dtype.name == "float128" else value).tolist()
    if isinstance(value, range | MappingView):
        return list(islice(value, MAX_VALUES + 1))  # type: ignore[arg-type]
    if isinstance(value, Mapping):
        return dict(value)
    raise ValueError(f"a {type(value).__name__} has no JSON form")
