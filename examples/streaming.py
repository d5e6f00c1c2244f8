"""Each item arrives, validated, while the model is still writing the next."""

import time
from collections.abc import Iterator

from pydantic import BaseModel

from endturn import task


class Ingredient(BaseModel):
    name: str
    grams: int


@task
def ingredients(recipe: str) -> Iterator[Ingredient]:
    """List the ingredients of this recipe."""
    ...


started = time.monotonic()
for ingredient in ingredients("Rub 125 g of butter into 250 g of flour, then stir in 60 g of sugar."):
    print(f"{time.monotonic() - started:5.1f} s  {ingredient!r}")
