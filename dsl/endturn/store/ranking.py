"""Ranking the memories in a store's index by BM25.

It is done in SQL, since a common word has a posting for most memories, and reading them all out is slow.
The sums are of whole numbers, so both databases rank alike.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from endturn.store.word_search import LENGTH_WEIGHT, SATURATION, rarity

# Fixed-point scales. With any rarity that a store can reach, a weight stays within 63 bits.
_ONE = 2**20
_WEIGHT_SCALE = 2**54

# A query may have more terms than a statement takes parameters. All that is filled in is whole numbers.
_COUNTS = """
    SELECT term, COUNT(*), SUM(memory_length) FROM endturn_memory_terms WHERE term IN ({terms}) GROUP BY term
"""
_BEST = """
    SELECT memory_id FROM (VALUES {weights}) AS wanted CROSS JOIN endturn_memory_terms
    WHERE term = wanted.column1
    GROUP BY memory_id
    ORDER BY SUM(wanted.column2 / (
        {one} + ({damping} + {damping_per_word} * CAST(memory_length AS BIGINT)) / occurrences
    )) DESC, memory_id
    LIMIT {limit}
"""


def best_matches(connection: Connection, terms: Sequence[int], memory_count: int, limit: int) -> list[int]:
    """The ids of the memories that score highest for a query's terms."""
    if not terms or limit < 1:
        return []
    counts = connection.exec_driver_sql(_COUNTS.format(terms=_listed(terms))).all()
    if not counts:
        return []

    mean_length = sum(length for _, _, length in counts) / sum(holders for _, holders, _ in counts)
    weights = [(term, round(_WEIGHT_SCALE * rarity(holders, memory_count))) for term, holders, _ in counts]
    query = _BEST.format(
        weights=_rows(weights),
        one=_ONE,
        damping=round(_ONE * SATURATION * (1 - LENGTH_WEIGHT)),
        damping_per_word=round(_ONE * SATURATION * LENGTH_WEIGHT / mean_length),
        limit=min(limit, memory_count),
    )
    return list(connection.exec_driver_sql(query).scalars())


def _rows(rows: Iterable[Iterable[int]]) -> str:
    return ", ".join(f"({_listed(row)})" for row in rows)


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)
