"""The tables of a store. A change here needs a new `FORMAT_VERSION` and a step in `migrations.py`."""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

FORMAT_VERSION = 2
FORMAT = "endturn_format"
"""The key in `Connection.info` of the store's format, which may be an earlier one if it cannot be written."""

# SQLite numbers rows only in a column of exactly the type INTEGER, which has 64 bits there.
_ID = BigInteger().with_variant(Integer, "sqlite")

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
    Column("nonce", BigInteger),  # tells a turn from one that had its position before a deletion
)

paused_turns = Table(
    "endturn_paused_turns",
    metadata,
    Column("thread_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False),
)

memories = Table(
    "endturn_memories",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("key", Text, nullable=False, index=True),
    Column("content", Text, nullable=False),
    Column("embedder", Text),
    Column("embedding", Text),
    sqlite_autoincrement=True,  # or a deleted memory's id would be given to the next one
)

memory_terms = Table(
    "endturn_memory_terms",
    metadata,
    Column("term", BigInteger, primary_key=True),
    Column("memory_id", BigInteger, primary_key=True, index=True),
    Column("occurrences", Integer, nullable=False),
    Column("memory_length", Integer, nullable=False),
    sqlite_with_rowid=False,
)

batch_jobs = Table(
    "endturn_batch_jobs",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("handle", Text, nullable=False),
    sqlite_autoincrement=True,
)

batch_rows = Table(
    "endturn_batch_rows",
    metadata,
    Column("key", Text, primary_key=True),
    Column("job_id", BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)
