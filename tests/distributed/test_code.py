"""Callers and workers must have the same code, and a changed function is never given an old result."""

import json
import sys
from importlib import import_module, invalidate_caches
from itertools import count

import pytest

from endturn import SetupError
from endturn.distributed import workers
from endturn.distributed.client.queue import QueueClient
from endturn.distributed.postgres import Database
from endturn.distributed.wire.registry import entry_of
from tests.distributed import app
from tests.distributed.fleet import until

TASKS = '''
import os
from pydantic import BaseModel
from pydantic_ai.models.test import TestModel
from endturn import task
import shop_prices
from shop_words import polite as kind

HOST = os.environ.get("SHOP_HOST")
RATES = {"tea": 1}
RATES["milk"] = 2
UNUSED = 1

class Price(BaseModel):
    cents: int

@task(retries=2, model=os.environ.get("SHOP_MODEL"))
def price(item: str) -> Price:
    """Name a price."""
    # a comment
    return Price(cents=RATES[item] * shop_prices.tax() + len(kind(item)) + 0 * len(HOST or ""))

if __name__ == "__main__":
    import sys
    from endturn.distributed import workers
    with workers(sys.argv[1], run_id="prices"):
        result = price("tea")
    print(isinstance(result, Price), result.cents)
'''
FILES = {
    "shop": TASKS,
    "shop_prices": "def tax():\n    return 10\n\ndef unused():\n    return 'spare'\n",
    "shop_words": "def polite(text):\n    return text + ' please'\n",
}


def write_shop(folder, old="", new=""):
    assert any(old in source for source in FILES.values())
    for name, source in FILES.items():
        (folder / f"{name}.py").write_text(source.replace(old, new))


@pytest.fixture
def load_shop(tmp_path, monkeypatch):
    numbers = count()

    def load(old="", new=""):
        folder = tmp_path / f"version{next(numbers)}"
        folder.mkdir()
        write_shop(folder, old, new)
        monkeypatch.syspath_prepend(folder)
        invalidate_caches()
        for name in FILES:
            sys.modules.pop(name, None)
        return import_module("shop")

    yield load
    for name in FILES:
        sys.modules.pop(name, None)


def fingerprint(shop):
    return entry_of(shop.price.definition).fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Name a price", "Name a fair price"),
        ("retries=2", "retries=1"),
        ("cents: int", "cents: float"),
        ('"tea": 1', '"tea": 3'),
        ('["milk"] = 2', '["milk"] = 3'),
        ("return 10", "return 11"),
        ("please", "thanks"),
    ],
)
def test_a_change_to_a_function_or_what_it_uses_changes_its_fingerprint(load_shop, old, new):
    assert fingerprint(load_shop()) != fingerprint(load_shop(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# a comment", "# another\n"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("spare", "extra"),
        ('prices")', 'costs")'),
    ],
)
def test_a_change_elsewhere_does_not(load_shop, old, new):
    assert fingerprint(load_shop()) == fingerprint(load_shop(old, new))


def test_the_environment_counts_only_where_it_chooses_the_model(load_shop, monkeypatch):
    before = fingerprint(load_shop())
    monkeypatch.setenv("SHOP_HOST", "another")
    assert fingerprint(load_shop()) == before
    monkeypatch.setenv("SHOP_MODEL", "openai:another")
    assert fingerprint(load_shop()) != before


def test_the_names_of_model_instances_in_a_list_count(load_shop, monkeypatch):
    def fingerprint_with(name):
        monkeypatch.setenv("SHOP_MODEL", name)
        instance = 'TestModel(model_name=os.environ["SHOP_MODEL"])'
        return fingerprint(load_shop('os.environ.get("SHOP_MODEL")', f'["test", {instance}]'))

    assert fingerprint_with("small") != fingerprint_with("large")


def test_differing_code_and_unknown_functions_are_reported_and_new_code_gets_new_results(fleet, load_shop):
    write_shop(fleet.folder)
    [old] = fleet.start(module="shop")
    script = fleet.python("shop.py", fleet.url)  # the same module, as `__main__`
    assert (script.wait(120), script.log) == (0, "True 20\n")

    changed = load_shop("return 10", "return 100")
    with workers(fleet.url, run_id="prices"):
        with pytest.raises(SetupError, match=f"The code of shop:price differs.*-{old.pid}-"):
            changed.price("tea")
        with pytest.raises(SetupError, match=r"no task function tests\.distributed\.app:echo"):
            app.echo("x")
    assert fleet.statuses() == {"SUCCESS": 1}

    # A worker checks for itself too, since it may have joined after the row was queued.
    with QueueClient(Database(fleet.url)) as client:
        call = {"function": "shop:price", "fingerprint": fingerprint(changed)}
        client.enqueue("default", {"late": json.dumps({"call": call})})
        assert "differs" in until(lambda: client.outcomes(["late"]))["late"]["refusal"]["text"]

    old.kill()
    write_shop(fleet.folder, "return 10", "return 100")
    fleet.start(module="shop")
    with workers(fleet.url, run_id="prices"):
        assert changed.price("tea").cents == 110
