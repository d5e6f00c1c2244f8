"""What an option says about a value that it cannot take."""

import re

import pytest

from endturn import Memory, TaskDefinitionError, Thread, using


class Handler:
    def __call__(self, event):
        pass


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"output_mode": "JSON"}, "'JSON'"),
        ({"handlers": [print, object()]}, "a list with an object"),
        ({"handlers": [Handler]}, "a list with the class Handler"),
        ({"memories": [Memory]}, "a list with the class Memory"),
        ({"model": ["test", None]}, "a list with None"),
        ({"thread": Thread}, "the class Thread"),
        ({"thread": "hunter2"}, "a str"),
        ({"tools": Thread()}, "an endturn.Thread"),
        ({"cache": ""}, "''"),
    ],
)
def test_the_error_names_what_is_wrong(options, shown):
    with pytest.raises(TaskDefinitionError, match=re.escape(f", not {shown}.")), using(**options):
        pass
