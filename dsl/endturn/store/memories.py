"""Stored memories, and the search for them."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence

from sqlalchemy import Connection, select, text

from endturn.store.schema import memories

_MOST_QUERY_WORDS = 200
# These scripts put no spaces between words. In Chinese, Japanese and Korean each character counts as one,
# and in Thai, Lao, Burmese and Khmer each pair of letters.
_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_WORD = re.compile(rf"[{_SYLLABLES}]|[{_LETTERS}](?=([{_LETTERS}]))|[^ {_SYLLABLES}{_LETTERS}]+")
# Accents, the optional vowels of Hebrew and Arabic, and the marks that style an emoji.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670\u20e3\ufe0f]"
)

_SEARCH = {
    "sqlite": text(
        "SELECT m.id, m.content FROM endturn_memory_words w JOIN endturn_memories m ON m.id = w.rowid "
        "WHERE endturn_memory_words MATCH :query AND m.key = :key ORDER BY w.rank, m.id LIMIT :limit"
    ),
    "postgresql": text(
        "SELECT id, content FROM endturn_memories, websearch_to_tsquery('english', :query) query "
        "WHERE key = :key AND to_tsvector('english', words) @@ query "
        "ORDER BY ts_rank(to_tsvector('english', words), query) DESC, id LIMIT :limit"
    ),
}


def _words(content: str) -> list[str]:
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", content.casefold()))
    spaced = (c if unicodedata.category(c)[0] in "LMN" else " " for c in unicodedata.normalize("NFC", plain))
    words = (found[0] + (found[1] or "") for found in _WORD.finditer("".join(spaced)))
    # The databases would split a word at a vowel sign, as in Hindi, so they get a stand-in for it.
    return [word if word.isalnum() else f"x{word.encode().hex()}x" for word in words]


def add(connection: Connection, key: str, content: str) -> int:
    # As JSON, since PostgreSQL's text cannot hold a NUL.
    row = {"key": key, "content": json.dumps(content, ensure_ascii=False), "words": " ".join(_words(content))}
    return int(connection.execute(memories.insert().returning(memories.c.id), row).scalar_one())


def delete(connection: Connection, key: str, memory_id: int) -> bool:
    if not 0 <= memory_id < 2**63:
        return False
    matching = memories.delete().where(memories.c.key == key, memories.c.id == memory_id)
    return connection.execute(matching).rowcount > 0


def search(connection: Connection, key: str, query: str, limit: int) -> dict[int, str]:
    # Only letters and digits are left, and each word is quoted, so none is an operator.
    words = [f'"{word}"' for word in dict.fromkeys(_words(query))][:_MOST_QUERY_WORDS]
    if not words:
        return {}
    arguments = {"query": " OR ".join(words), "key": key, "limit": limit}
    rows = connection.execute(_SEARCH[connection.dialect.name], arguments)
    return {row.id: json.loads(row.content) for row in rows}


def embedded(connection: Connection, key: str, embedder: str) -> list[tuple[int, str, list[float] | None]]:
    """Each memory's id and text, and its vector if this embedder made one."""
    rows = connection.execute(select(memories).where(memories.c.key == key).order_by(memories.c.id))
    return [
        (row.id, json.loads(row.content), json.loads(row.embedding) if row.embedder == embedder else None)
        for row in rows
    ]


def set_embeddings(connection: Connection, embedder: str, vectors: dict[int, Sequence[float]]) -> None:
    for memory_id, vector in vectors.items():
        values = {"embedder": embedder, "embedding": json.dumps(list(vector))}
        connection.execute(memories.update().where(memories.c.id == memory_id).values(values))
