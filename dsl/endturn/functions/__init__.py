"""Task functions: the decorator, what it compiles, maps and one-liners."""
