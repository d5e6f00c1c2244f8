"""Options in a dict. mypy needs the plugin for these."""

from typing import Any, assert_type

from endturn import ask, task


def unpacked(options: dict[str, Any]) -> None:
    @task(**options)
    def count(text: str) -> int:
        ask()

    @task(allow_skip=True, **options)
    def count_or_skip(text: str) -> int:
        ask()

    assert_type(count.map(["x"]), list[int])
    assert_type(count_or_skip("x"), int | None)
