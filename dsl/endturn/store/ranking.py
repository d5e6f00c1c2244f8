"""Ranking memories by BM25, in SQL. The sums are of whole numbers, so both databases rank alike."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from endturn.store.schema import memory_terms
from endturn.store.word_search import Posting

# The usual values of BM25's k1 and b.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
# Fixed-point scales. With any rarity that a store can reach, a weight stays within 63 bits.
_ONE = 2**20
_WEIGHT_SCALE = 2**54

# A query may have more terms than a statement takes parameters. All that is filled in is whole numbers.
_COUNTS = "SELECT term, COUNT(*), SUM(memory_length) FROM {index} WHERE term IN ({terms}) GROUP BY term"
_BEST = """
    SELECT memory_id FROM (VALUES {weights}) AS wanted CROSS JOIN {index} WHERE term = wanted.column1
    GROUP BY memory_id
    ORDER BY SUM(wanted.column2 / (
        {one} + ({damping} + {damping_per_word} * CAST(memory_length AS BIGINT)) / occurrences
    )) DESC, memory_id
    LIMIT {limit}
"""


def best_matches(
    connection: Connection,
    terms: Sequence[int],
    memory_count: int,
    limit: int,
    postings: Sequence[Posting] | None = None,
) -> list[int]:
    """The ids of the memories that score highest. `postings` stand in for the index of a store with none."""
    if not terms or limit < 1 or postings == []:
        return []
    index = memory_terms.name if postings is None else _as_table(postings)
    counts = connection.exec_driver_sql(_COUNTS.format(index=index, terms=_listed(terms))).all()
    if not counts:
        return []

    mean_length = sum(length for _, _, length in counts) / sum(holders for _, holders, _ in counts)
    weights = [(term, round(_WEIGHT_SCALE * _rarity(holders, memory_count))) for term, holders, _ in counts]
    query = _BEST.format(
        index=index,
        weights=_rows(weights),
        one=_ONE,
        damping=round(_ONE * _SATURATION * (1 - _LENGTH_WEIGHT)),
        damping_per_word=round(_ONE * _SATURATION * _LENGTH_WEIGHT / mean_length),
        limit=min(limit, memory_count),
    )
    return list(connection.exec_driver_sql(query).scalars())


def _rarity(holders: int, memory_count: int) -> float:
    return math.log1p((max(memory_count - holders, 0) + 0.5) / (holders + 0.5))


def _as_table(postings: Sequence[Posting]) -> str:
    columns = ", ".join(f"column{number} AS {name}" for number, name in enumerate(Posting._fields, 1))
    return f"(SELECT {columns} FROM (VALUES {_rows(postings)}) AS given) AS postings"


def _rows(rows: Iterable[Iterable[int]]) -> str:
    return ", ".join(f"({_listed(row)})" for row in rows)


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)
