"""A task that looks something up before it answers."""

from endturn import task

STOCK = {"kettle": 14, "toaster": 0, "blender": 3}


def units_in_stock(product: str) -> int:
    """Look up how many units of a product are in stock."""
    print(f"(looking up {product!r})")
    return STOCK[product.lower().removesuffix("s")]


@task(tools=[units_in_stock])
def available(question: str) -> int:
    """Look up the stock, then answer with the number of units."""
    ...


print(available("How many of the kettle do we have?"))
