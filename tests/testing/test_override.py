import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic_ai.models.test import TestModel

from endturn import Agent, TaskDefinitionError, run, task, using
from endturn.testing import override


def saying(text):
    return TestModel(custom_output_args={"result": text})


@task(model=saying("decorator"))
def who(question: str) -> str:
    """Say who you are."""


def test_it_outranks_every_other_choice_of_model():
    with override(model=saying("override")), using(model=saying("using")):
        answers = [
            who("?"),
            who.with_options(model="openai:gpt-5")("?"),
            who.with_options(agent=Agent(model=saying("agent")))("?"),
            run("Say who you are."),
            *who.map(["?"]),
        ]
    assert answers == ["override"] * 5
    assert who("?") == "decorator"


def test_it_holds_in_threads_that_inherit_no_context():
    with ThreadPoolExecutor(2) as pool, override(model=saying("override")):
        assert list(pool.map(who, "ab")) == ["override", "override"]


def test_the_innermost_wins_and_an_exception_ends_it():
    with override(model=saying("outer")):
        with pytest.raises(KeyError), override(model=saying("inner")):
            assert who("?") == "inner"
            raise KeyError
        assert who("?") == "outer"


def test_concurrent_overrides_do_not_mix():
    async def under(name, both_inside):
        with override(model=saying(name)):
            await both_inside.wait()
            return await who.task("?").run_async()

    async def main():
        both_inside = asyncio.Barrier(2)
        return await asyncio.gather(under("a", both_inside), under("b", both_inside))

    assert asyncio.run(main()) == ["a", "b"]
    assert who("?") == "decorator"


@pytest.mark.parametrize("model", [None, "", 3])
def test_what_is_no_model_is_refused(model):
    with pytest.raises(TaskDefinitionError, match="pydantic-ai Model"), override(model=model):
        pass
