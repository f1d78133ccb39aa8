"""Sections on scans of a table that is being written or is not in memory, and on bucket counts."""

import os
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from .bulk import QUERIES, SCANS, SUMS
from .engines import DUCKDB, TXTABLE, Session, Txtable, compare_answers
from .figures import Section, Values, within
from .harness import Bench, combine, geometric, progress
from .orders import COLUMN_NAMES, COLUMNS, Orders

GROUPS = "GROUP BY status"
COLD_SCANS = (SUMS, GROUPS, "`note LIKE '%xyz%'`")
COMPACTED = "the compacted scan"

# Each type of key, and how the number k becomes one.
KEYS = {"bigint": "k", "uuid": "md5(k::text)::uuid"}
VALUES = COLUMN_NAMES[1:]


def random_keys(bench: Bench, count: int, turn: int) -> str:
    """A FROM item with a column k."""
    return (f"(SELECT 1 + h(g, {4000 + turn}) % {bench.rows} AS k "
            f"FROM generate_series(1, {count}) g) n")


class LiveTable:
    """A copy of the orders, and writes to keys that are spread all over it."""

    def __init__(self, bench: Bench, key_type: str, options: str = "") -> None:
        self.bench = bench
        self.key = KEYS[key_type]
        self.writes = 0
        bench.txtable.create("live", f"{COLUMNS.replace('bigint', key_type, 1)}, PRIMARY KEY (id)",
                             options)
        self.load_seconds = bench.txtable.run(
            f"INSERT INTO live SELECT {self.key}, {', '.join(VALUES)} FROM orders o (k)").seconds
        bench.txtable.settle("live")

    def numbers(self, count: int) -> str:
        self.writes += 1
        return random_keys(self.bench, count, self.writes)

    def upsert(self, count: int, columns: list[str]) -> str:
        return (f"INSERT INTO live (id, {', '.join(columns)}) SELECT {self.key}, "
                f"{', '.join(columns)} FROM {self.numbers(count)}, order_row(k, {self.writes})")

    def small_commit(self) -> str:
        delete = f"DELETE FROM live WHERE id IN (SELECT {self.key} FROM {self.numbers(10)})"
        return f"BEGIN; {self.upsert(45, VALUES)}; {self.upsert(45, ['qty'])}; {delete}; COMMIT"

    def time_query(self, sql: str) -> float:
        return self.bench.time_query(on_live(sql), [self.bench.txtable])[TXTABLE]

    def time_after_commits(self, sql: str, writer: Txtable) -> float:
        def once() -> float:
            writer.run(self.small_commit())
            return self.bench.txtable.run(on_live(sql)).seconds

        return median(once() for _ in range(self.bench.repeats(once())))


def on_live(sql: str) -> str:
    return sql.replace("FROM orders", "FROM live")


def scan_live_table(bench: Bench, key_type: str, section: Section) -> None:
    txtable = bench.txtable
    progress(f"scanning a live table with {key_type} keys")
    table = LiveTable(bench, key_type)
    bench.quiesce()
    compacted = {label: table.time_query(sql) for label, sql in SCANS.items()}
    with closing(Txtable(bench.database)) as writer:
        for columns in (VALUES, ["qty"], VALUES, ["status"]):
            writer.run(table.upsert(bench.rows // 200, columns))
            writer.call("flush", "live")
        for _ in range(20):
            writer.run(table.small_commit())
        first = txtable.run(on_live(QUERIES[SUMS])).seconds
        times = {label: {TXTABLE: table.time_after_commits(sql, writer),
                         COMPACTED: compacted[label]}
                 for label, sql in SCANS.items()}

    answers = [txtable.run(on_live(sql)).rows for sql in SCANS.values()]
    txtable.call("compact", "live")
    for sql, rows in zip(SCANS.values(), answers):
        compare_answers(sql, {"compacted": txtable.run(on_live(sql)).rows, "live": rows})
    txtable.run("DROP TABLE live")

    section.add(f"scans just after a commit, {key_type} keys", "ms", geometric(times.values()),
                within(2, COMPACTED, aim="1.25"))
    for label, values in times.items():
        section.add(f"- {label}", "ms", values,
                    *([within(2, COMPACTED, aim="1.25")] if label in (SUMS, GROUPS) else []))
    section.add(f"{SUMS} with no survivor maps yet, {key_type} keys", "ms",
                {TXTABLE: first, COMPACTED: compacted[SUMS]})


def live(orders: Orders, section: Section) -> None:
    orders.require()
    for key_type in KEYS:
        scan_live_table(orders.bench, key_type, section)


def evict(paths: list[Path]) -> None:
    """Takes just these files out of the operating system's cache."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)


def time_cold_scan(session: Session, paths: list[Path], sql: str) -> float:
    """The session is new, and gets to know the table before its files are evicted."""
    session.run("SELECT count(*) FROM orders")
    evict(paths)
    return session.run(sql).seconds


def time_plain_read(paths: list[Path]) -> float:
    evict(paths)
    start = time.perf_counter()
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass
    return time.perf_counter() - start


def cold(orders: Orders, section: Section) -> None:
    bench, duckdb = orders.bench, orders.bench.duckdb
    orders.require()
    bench.quiesce()
    directory = Path(bench.txtable.value("SHOW data_directory"))
    paths = [directory / path for path, in
             bench.txtable.run("SELECT path FROM txtable.files('orders') WHERE current").rows]

    def once(sql: str) -> Values:
        with closing(Txtable(bench.database)) as session:
            seconds = {TXTABLE: time_cold_scan(session, paths, sql)}
        if duckdb:
            duckdb.restart()
            seconds[DUCKDB] = time_cold_scan(duckdb, [duckdb.database], sql)
        return seconds

    times = {label: combine(once(QUERIES[label]) for _ in range(bench.settings.runs))
             for label in COLD_SCANS}
    section.add("scans with nothing in the operating system's cache", "ms",
                geometric(times.values()), within(1.5, DUCKDB, aim="1"))
    for label, values in times.items():
        section.add(f"- {label}", "ms", values)
    section.add("a plain read of all of txtable's files", "ms", {TXTABLE: time_plain_read(paths)})


def time_with_buckets(bench: Bench, buckets: int) -> dict[str, float]:
    txtable = bench.txtable
    progress(f"a table of {buckets} buckets")
    table = LiveTable(bench, "bigint", f"buckets = {buckets}")
    middle = bench.rows // 2
    seconds = {"a load in key order": table.load_seconds}
    queries = {
        SUMS: QUERIES[SUMS],
        "one key": f"SELECT * FROM orders WHERE id = {middle}",
        "a range of 100 keys": f"SELECT * FROM orders WHERE id BETWEEN {middle} AND {middle + 99}",
        "100,000 rows in key order": "SELECT * FROM orders ORDER BY id OFFSET 100000 LIMIT 1",
    }
    for label, sql in queries.items():
        seconds[label] = table.time_query(sql)
    seconds["a commit of 5,000 rows"] = median(
        txtable.run(table.upsert(5000, VALUES)).seconds for _ in range(bench.settings.runs))
    seconds["the compaction after those"] = txtable.call("compact", "live")
    txtable.run("DROP TABLE live")
    return seconds


def bucket_counts(orders: Orders, section: Section) -> None:
    orders.require()
    times = {count: time_with_buckets(orders.bench, count) for count in (1, 4, 16, 64)}
    for label, at_default in times[4].items():
        section.add(f"{label}, 4 buckets", "ms", {TXTABLE: at_default})
        for count in (1, 16, 64):
            section.add(f"- {count}", "ms", {TXTABLE: times[count][label], "4 buckets": at_default})
