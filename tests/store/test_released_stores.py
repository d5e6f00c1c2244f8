"""Stores written by endturn 0.1 (commit 9f78dfd). The files are never written again."""

import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from tests.store import released_calls

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("name", "digest"),
    [("format_1.sqlite", "834df13bbbe83851"), ("format_1_cache.sqlite", "05650108bd07ce7a")],
)
def test_the_released_files_are_unchanged(name, digest):
    assert sha256((HERE / name).read_bytes()).hexdigest().startswith(digest)


@pytest.mark.parametrize("name", released_calls.CALLS)
def test_a_released_cache_entry_still_hits(tmp_path, name):
    cache = shutil.copy(HERE / "format_1_cache.sqlite", tmp_path)
    *_, value = released_calls.CALLS[name]
    assert released_calls.run(name, cache) == value
