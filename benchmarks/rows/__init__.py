"""Every row, by the name that `--only` and `--profile` take."""

from collections.abc import Callable, Iterator

from benchmarks.bench import Bench
from benchmarks.findings import Finding
from benchmarks.rows import batches, calls, embedded, scaling, startup

ROWS: dict[str, Callable[[Bench], Iterator[Finding]]] = {
    "import": startup.imports,
    "fake": calls.on_fake,
    "http": calls.over_http,
    "tool": calls.with_tool,
    "bytes": calls.request_bytes,
    "map": batches.plain_map,
    "packed": batches.packed_map,
    "paced": batches.paced_map,
    "join": batches.join,
    "chain": scaling.chain,
    "imap": scaling.imap_memory,
    "cache-hit": calls.cache_hit,
    "stream": scaling.streaming,
    "streamed-list": scaling.streamed_list,
    "append": scaling.thread_append,
    "tracing": calls.tracing,
    "fields": scaling.fields,
    "labels": scaling.labels,
    "argument": scaling.argument,
    "records": scaling.records,
    "long-thread": scaling.long_thread,
    "warm-cache": scaling.warm_cache,
    "first-call": startup.first_call,
    "embedded": embedded.classification,
    "embedded-extraction": embedded.extraction,
}
