"""Stored memories, with their index of words and their embeddings."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from pydantic_core import SchemaValidator, core_schema
from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from endturn.errors import SetupError
from endturn.store import ranking, word_search
from endturn.store.schema import FORMAT, memories, memory_terms
from endturn.store.word_search import Posting

_ROWS_AT_ONCE = 1000
_VECTOR = SchemaValidator(core_schema.list_schema(core_schema.float_schema()))  # much faster than `json`
_SET_EMBEDDING = memories.update().where(memories.c.id == bindparam("memory_id"))


class Embedded(NamedTuple):
    """A memory, and its vector if the embedder in question has made one."""

    id: int
    text: str
    vector: Sequence[float] | None


def add(connection: Connection, key: str, text: str) -> int:
    # As JSON, since PostgreSQL's text cannot hold a NUL.
    row = {"key": key, "content": json.dumps(text, ensure_ascii=False)}
    memory_id: int = connection.execute(memories.insert().returning(memories.c.id), row).scalar_one()
    _index(connection, word_search.postings(key, memory_id, text))
    return memory_id


def index_all(connection: Connection) -> None:
    """Fill an empty index."""
    page = (
        select(memories.c.id, memories.c.key, memories.c.content).order_by(memories.c.id).limit(_ROWS_AT_ONCE)
    )
    last = 0
    while rows := connection.execute(page.where(memories.c.id > last)).all():
        postings = []
        for memory_id, key, content in rows:
            postings += word_search.postings(key, memory_id, _decoded(content) or "")
        _index(connection, postings)
        last = rows[-1].id


def _index(connection: Connection, postings: Sequence[Posting]) -> None:
    if postings:
        connection.execute(memory_terms.insert(), [posting._asdict() for posting in postings])


def delete(connection: Connection, key: str, memory_id: int) -> bool:
    if not 0 <= memory_id < 2**63:
        return False
    return _delete_where(connection, (memories.c.key == key) & (memories.c.id == memory_id)) > 0


def clear(connection: Connection, key: str) -> None:
    _delete_where(connection, memories.c.key == key)


def _delete_where(connection: Connection, condition: ColumnElement[bool]) -> int:
    deleted = connection.scalars(memories.delete().where(condition).returning(memories.c.id)).all()
    for ids in _chunks(deleted):
        connection.execute(memory_terms.delete().where(memory_terms.c.memory_id.in_(ids)))
    return len(deleted)


def texts(connection: Connection, key: str) -> dict[int, str]:
    """Every memory by its id, oldest first."""
    return _texts_where(connection, memories.c.key == key)


def _texts_where(connection: Connection, condition: ColumnElement[bool]) -> dict[int, str]:
    query = select(memories.c.id, memories.c.content).where(condition).order_by(memories.c.id)
    return {memory_id: _text(memory_id, content) for memory_id, content in connection.execute(query).all()}


def search(connection: Connection, key: str, query: str, limit: int) -> dict[int, str]:
    terms = list(word_search.terms(key, query))
    count = connection.execute(select(func.count()).where(memories.c.key == key)).scalar_one()
    if connection.info[FORMAT] == 1:
        best = word_search.best_matches(_postings_of(connection, key, set(terms)), count, limit)
    else:
        best = ranking.best_matches(connection, terms, count, limit)
    matches: dict[int, str] = {}
    for ids in _chunks(best):
        matches |= _texts_where(connection, (memories.c.key == key) & memories.c.id.in_(ids))
    # One may have been deleted since it was ranked.
    return {memory_id: matches[memory_id] for memory_id in best if memory_id in matches}


def _postings_of(connection: Connection, key: str, terms: Set[int]) -> list[Posting]:
    """What the index would hold for these terms, in a store of format 1, which has none."""
    every = (word_search.postings(key, *memory) for memory in texts(connection, key).items())
    return [posting for postings in every for posting in postings if posting.term in terms]


def embedded(connection: Connection, key: str, embedder: str) -> list[Embedded]:
    rows = connection.execute(select(memories).where(memories.c.key == key).order_by(memories.c.id)).all()
    return [
        Embedded(
            row.id, _text(row.id, row.content), _vector(row.embedding) if row.embedder == embedder else None
        )
        for row in rows
    ]


def set_embeddings(connection: Connection, embedder: str, vectors: Mapping[int, Sequence[float]]) -> None:
    rows = [
        {"memory_id": memory_id, "embedder": embedder, "embedding": json.dumps(list(vector))}
        for memory_id, vector in vectors.items()
    ]
    connection.execute(_SET_EMBEDDING, rows)


def _chunks(values: Sequence[int]) -> Iterator[Sequence[int]]:
    """A statement takes only so many parameters."""
    for start in range(0, len(values), _ROWS_AT_ONCE):
        yield values[start : start + _ROWS_AT_ONCE]


def _decoded(content: str) -> str | None:
    try:
        text = json.loads(content)
    except ValueError:
        return None
    return text if isinstance(text, str) else None


def _text(memory_id: int, content: str) -> str:
    text = _decoded(content)
    if text is None:
        raise SetupError(f"The stored memory {memory_id} is damaged. Remove it with delete({memory_id}).")
    return text


def _vector(embedding: str) -> list[float] | None:
    try:
        vector: list[float] = _VECTOR.validate_json(embedding)
    except ValueError:
        return None  # damaged, so it is made again
    return vector
