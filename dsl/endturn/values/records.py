"""What a class with named fields declares about serialising them."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ForwardRef,
    NamedTuple,
    NotRequired,
    Required,
    get_args,
    get_origin,
)

from typing_extensions import (
    NoExtraItems,
    ReadOnly,
    get_protocol_members,
    is_protocol,
    is_typeddict,
)

from endturn.results.annotations import substitute, walk
from endturn.values.hints import annotations_of, resolve, type_arguments, type_parameters, with_self

if TYPE_CHECKING:
    from pydantic import ConfigDict, TypeAdapter
    from pydantic.fields import FieldInfo


class Field(NamedTuple):
    """One field that is not excluded."""

    name: str
    schema_key: str
    """As the class's JSON schema spells it, so that a model can copy it into a result."""
    dump_key: str
    """As `model_dump(by_alias=True)` spells it."""
    annotation: object
    exclude_if: Callable[[object], bool] | None


def is_record(cls: object) -> bool:
    """Whether this is a pydantic model, a dataclass, a `TypedDict`, a named tuple or a `Protocol`."""
    return isinstance(cls, type) and (
        _is_pydantic(cls)
        or dataclasses.is_dataclass(cls)
        or is_typeddict(cls)
        or (issubclass(cls, tuple) and hasattr(cls, "_fields"))
        or is_protocol(cls)
    )


def config_of(cls: type | None) -> ConfigDict | None:
    if hasattr(cls, "__pydantic_root_model__"):
        return getattr(cls, "model_config", None)
    return getattr(cls, "__pydantic_config__", None)


def adapter_for(annotation: Any, owner: type | None) -> TypeAdapter[tuple[object]] | None:
    """pydantic's serializer under the config of `owner`, or `None` if pydantic does not know the type.

    It takes a tuple of one value, since pydantic refuses a config for a bare dataclass or `TypedDict`.
    """
    from pydantic import PydanticUserError, TypeAdapter
    from pydantic_core import SchemaError

    from endturn.results.typed_dicts import admitting

    config: ConfigDict = {**(config_of(owner) or {}), "arbitrary_types_allowed": True, "defer_build": False}
    classes = [get_origin(node) or node for _, node in walk(annotation, {})]
    try:
        with admitting(list(filter(is_typeddict, classes)), {}):
            adapter = TypeAdapter(tuple[annotation], config=config)
    except (PydanticUserError, SchemaError):
        return None
    return adapter if adapter.pydantic_complete else None


class Record:
    """The fields of a class for which `is_record` holds.

    `owner` is the class whose pydantic config applies: this one, or else the one that has it as a field.
    """

    def __init__(self, annotation: object, owner: type | None) -> None:
        self.annotation = annotation
        self.cls: type = get_origin(annotation) or annotation  # type: ignore[assignment]
        self.owner = owner if config_of(self.cls) is None else self.cls
        self.config: ConfigDict = config_of(self.owner) or {}
        self.is_root = getattr(self.cls, "__pydantic_root_model__", False) is True
        self.is_typed_dict = is_typeddict(self.cls)
        self.keeps_extras = (config_of(self.cls) or {}).get("extra") == "allow" or (
            getattr(self.cls, "__extra_items__", NoExtraItems) is not NoExtraItems
        )
        self.fields: dict[str, Field] = {}
        self.names: dict[str, str] = {}
        """The name for each spelling of each field, excluded ones too."""
        self._read_fields()

        decorators = getattr(self.cls, "__pydantic_decorators__", None)
        self.computed: dict[str, str] = {}
        """The key of each computed field."""
        self.with_serializer: set[str] = set()
        if decorators is not None:
            self.computed = {
                name: each.info.alias or name for name, each in decorators.computed_fields.items()
            }
            self.names |= {key: name for name, key in self.computed.items()}
            named = {name for each in decorators.field_serializers.values() for name in each.info.fields}
            self.with_serializer = {name for name in self.fields if name in named or "*" in named}
        self.has_own_serializer = _has_own_serializer(self.cls)
        """Whether code of the class may write any part of its data."""
        self.needs_pydantic = bool(self.has_own_serializer or self.with_serializer or self.computed)

    def _read_fields(self) -> None:
        arguments = type_arguments(self.annotation)
        for name, info in _field_infos(self.cls):
            schema_key, dump_key = self._keys(name, info)
            self.names = {schema_key: name, dump_key: name, **self.names, name: name}
            if not (info.exclude or info.init_var):
                annotation = with_self(substitute(info.rebuild_annotation(), arguments), self.cls)
                self.fields[name] = Field(name, schema_key, dump_key, annotation, info.exclude_if)

    def _keys(self, name: str, info: FieldInfo) -> tuple[str, str]:
        from pydantic import AliasChoices, AliasGenerator, AliasPath

        if issubclass(self.cls, tuple):
            return name, name
        reading, writing = info.validation_alias, info.serialization_alias
        if (generator := self.config.get("alias_generator")) and not _is_pydantic(self.cls):
            if not isinstance(generator, AliasGenerator):
                generator = AliasGenerator(generator)
            alias, for_reading, for_writing = generator.generate_aliases(name)
            reading = reading or for_reading or alias
            writing = writing or for_writing or alias
        if isinstance(reading, AliasChoices):
            paths = reading.convert_to_aliases()
            reading = next((str(path[0]) for path in paths if len(path) == 1), None)
        if isinstance(reading, AliasPath) or not self.config.get("validate_by_alias", True):
            reading = None
        return reading or name, writing or name

    @cached_property
    def extra_annotation(self) -> object:
        """The type of the fields that it does not name, where it keeps those."""
        if self.is_typed_dict:
            given = getattr(self.cls, "__extra_items__", NoExtraItems)
            return object if given is NoExtraItems else _resolved(given, self.cls)
        for base in self.cls.__mro__:
            hint = annotations_of(base).get("__pydantic_extra__")
            if hint and not base.__module__.startswith("pydantic."):
                return (get_args(_resolved(hint, base)) or [object])[-1]
        return object

    @cached_property
    def adapter(self) -> TypeAdapter[tuple[object]]:
        adapter = adapter_for(self.annotation, self.owner)
        if adapter is None:
            raise ValueError(f"pydantic cannot build the serializers of {self.cls.__name__}")
        return adapter

    def holding(self, values: Mapping[str, object]) -> object:
        """An unvalidated instance, so that its serializers can run on the fields of some other object."""
        if self.is_typed_dict:
            return dict(values)
        construct = getattr(self.cls, "model_construct", None)
        instance = construct() if construct else object.__new__(self.cls)
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        return instance


def _is_pydantic(cls: type) -> bool:
    """Not so for a standard dataclass that only inherits from one of pydantic's."""
    return "__pydantic_fields__" in vars(cls) or hasattr(cls, "__pydantic_root_model__")


def _has_own_serializer(cls: type) -> bool:
    hook = getattr(cls, "__get_pydantic_core_schema__", None)
    if hook is not None and not hook.__module__.startswith(("pydantic.", "endturn.")):
        return True
    decorators = getattr(cls, "__pydantic_decorators__", None)
    if decorators is not None and _is_pydantic(cls):
        return bool(decorators.model_serializers)
    if decorators is not None:
        return bool(
            decorators.model_serializers or decorators.field_serializers or decorators.computed_fields
        )
    # On a standard class, pydantic's decorators leave their own objects in place of the methods.
    attributes = (each for base in cls.__mro__ for each in vars(base).values())
    return any(type(each).__module__.startswith("pydantic._") for each in attributes)


def _field_infos(cls: Any) -> Iterator[tuple[str, FieldInfo]]:
    from pydantic.fields import FieldInfo

    if _is_pydantic(cls):
        for name, info in getattr(cls, "__pydantic_fields__", {}).items():
            if isinstance(info.annotation, ForwardRef | str) or not cls.__pydantic_complete__:
                info = FieldInfo.from_annotated_attribute(_resolved(info.annotation, cls), info)
            yield name, info
        return
    written = {
        name: (hint, base) for base in reversed(cls.__mro__) for name, hint in annotations_of(base).items()
    }
    for name, default in _defaults(cls).items():
        hint = _without_qualifiers(_resolved(*written.get(name, (object, cls))))
        if isinstance(default, FieldInfo):
            yield name, FieldInfo.from_annotated_attribute(hint, default)
        else:
            yield name, FieldInfo.from_annotation(hint)


def _defaults(cls: Any) -> dict[str, object]:
    if dataclasses.is_dataclass(cls):
        return {field.name: field.default for field in dataclasses.fields(cls)}
    if is_protocol(cls):
        return dict.fromkeys(sorted(get_protocol_members(cls)))
    return dict.fromkeys(getattr(cls, "_fields", None) or annotations_of(cls))


def _resolved(hint: object, cls: type) -> Any:
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    nested = {name: each for name, each in vars(cls).items() if isinstance(each, type)}
    return resolve(hint, module, {cls.__name__: cls, **nested, **type_parameters(cls)})


def _without_qualifiers(hint: Any) -> Any:
    if get_origin(hint) in (Required, NotRequired, ReadOnly):
        return _without_qualifiers(get_args(hint)[0])
    if get_origin(hint) is Annotated:
        return Annotated[_without_qualifiers(hint.__origin__), *hint.__metadata__]
    return hint


def version_of(cls: object) -> object:
    """An object that `model_rebuild` replaces."""
    return getattr(cls, "__pydantic_serializer__", None)


def record_of(annotation: object, owner: type | None) -> Record:
    try:
        hash(annotation)
    except TypeError:
        return Record(annotation, owner)
    return _record_at(annotation, owner, version_of(annotation))


@lru_cache(maxsize=1024)
def _record_at(annotation: object, owner: type | None, _version: object) -> Record:
    return Record(annotation, owner)
