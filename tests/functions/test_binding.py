import inspect
import itertools

import pytest

from endturn.functions.binding import Binder

FUNCTIONS = [lambda a, b=1, *, c=2: None, lambda a, *, c: None, lambda a, /, b=1, *rest, **more: None]


@pytest.mark.parametrize("signature", list(map(inspect.signature, FUNCTIONS)), ids=str)
def test_it_agrees_with_inspect_on_every_call(signature):
    keywords = [names for size in range(4) for names in itertools.permutations("abcd", size)]
    for count, names in itertools.product(range(4), keywords):
        args, kwargs = tuple(range(count)), {name: name for name in names}
        try:
            expected = signature.bind(*args, **kwargs)
        except TypeError:
            with pytest.raises(TypeError):
                Binder(signature).bind(args, kwargs)
        else:
            expected.apply_defaults()
            assert list(Binder(signature).bind(args, kwargs).items()) == list(expected.arguments.items())
