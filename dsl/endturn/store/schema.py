"""The tables of a store. A change here needs a new `FORMAT_VERSION` and a migration."""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

FORMAT_VERSION = 1

metadata = MetaData()

format_table = Table("endturn_format", metadata, Column("version", Integer, nullable=False))

cache = Table(
    "endturn_cache",
    metadata,
    Column("key", Text, primary_key=True),
    Column("answer", Text, nullable=False),
)

threads = Table(
    "endturn_threads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("turns", Integer, nullable=False),
)

turns = Table(
    "endturn_turns",
    metadata,
    Column("thread_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("messages", Text, nullable=False),
)

memories = Table(
    "endturn_memories",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("key", Text, nullable=False, index=True),
    Column("content", Text, nullable=False),
    Column("words", Text, nullable=False),
    Column("embedder", Text),
    Column("embedding", Text),
    sqlite_autoincrement=True,  # or a deleted memory's id would be given to the next one
)

FULL_TEXT_INDEX = {
    "sqlite": [
        "CREATE VIRTUAL TABLE endturn_memory_words USING fts5("
        "words, content=endturn_memories, content_rowid=id, tokenize=porter)",
        "CREATE TRIGGER endturn_memory_added AFTER INSERT ON endturn_memories BEGIN "
        "INSERT INTO endturn_memory_words(rowid, words) VALUES (new.id, new.words); END",
        "CREATE TRIGGER endturn_memory_deleted AFTER DELETE ON endturn_memories BEGIN "
        "INSERT INTO endturn_memory_words(endturn_memory_words, rowid, words) "
        "VALUES ('delete', old.id, old.words); END",
    ],
    "postgresql": [
        "CREATE INDEX endturn_memory_words ON endturn_memories USING gin (to_tsvector('english', words))"
    ],
}
