"""`task-return`: a result type must promise the caller something."""

from mypy.typeops import get_all_type_vars
from mypy.types import (
    AnyType,
    Type,
    TypeAliasType,
    TypeOfAny,
    UnionType,
    flatten_nested_unions,
    get_proper_type,
)

from endturn_mypy import codes, names, schemas
from endturn_mypy.site import Site, instance_of
from endturn_mypy.source import Place

_REAL_TYPE = "Name a real type, such as str or a pydantic model"


def check(site: Site, declared: Type, written_at: Place, is_item: bool = False) -> bool:
    """Report what the runtime would refuse in a result type. True if there is nothing."""
    result = get_proper_type(declared)
    item = iterator_item(declared)
    if isinstance(result, AnyType) and result.type_of_any == TypeOfAny.unannotated:
        problem = 'A task needs a return annotation. Add one, such as "-> str"'
    elif _says_nothing(item or declared):
        problem = f"The result type {site.shown(declared)} says nothing. {_REAL_TYPE}"
    elif variables := get_all_type_vars(declared):
        problem = (
            f"The result type holds the type variable {site.shown(variables[0])}, which has no value "
            "at run time. Name a real type, or pass one as Task(result_type=...)"
        )
    elif item:
        return schemas.check(site, schemas.Part("result[]", item, written_at, is_one_of_several=True))
    else:
        return schemas.check(site, schemas.Part("result", declared, written_at, is_one_of_several=is_item))
    site.fail(problem, codes.RETURN)
    return False


def iterator_item(result: Type) -> Type | None:
    iterator = instance_of(result, *names.ITERATORS)
    return iterator.args[0] if iterator else None


def _says_nothing(declared: Type) -> bool:
    proper = get_proper_type(declared)
    if isinstance(proper, UnionType):
        return any(map(_says_nothing, flatten_nested_unions(proper.items)))
    if isinstance(proper, AnyType):
        # An `Any` that stands for a failed import or an earlier error is a real type at run time.
        written = proper.type_of_any in (TypeOfAny.explicit, TypeOfAny.from_omitted_generics)
        return written or (
            isinstance(declared, TypeAliasType) and proper.type_of_any == TypeOfAny.special_form
        )
    return instance_of(proper, "builtins.object") is not None
