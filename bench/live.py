"""Sections on scans of a table that is being written or is not in memory, and on bucket counts."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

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
        return self.bench.time_query(on_table("live", sql), [self.bench.txtable])[TXTABLE]


class Written(NamedTuple):
    """A settled table that has the orders' columns, and the statements that write to it."""
    table: str
    batches: list[str]
    small_commit: Callable[[], str]


def on_table(table: str, sql: str) -> str:
    return sql.replace("FROM orders", f"FROM {table}")


def leave_unmerged(bench: Bench, written: Written) -> None:
    """Gives each bucket a delta for each batch, and the table a tail."""
    with closing(Txtable(bench.database)) as writer:
        for batch in written.batches:
            writer.run(batch)
            writer.call("flush", written.table)
        for _ in range(20):
            writer.run(written.small_commit())


def scan_while_written(bench: Bench, tables: dict[str, Written]) -> dict[str, Values]:
    """Each scan of each table just after a commit, and of a compacted copy; then drops them.

    They take turns, so that drift in the machine affects all alike.
    """
    txtable, model = bench.txtable, tables[TXTABLE].table
    txtable.create("compacted", f"LIKE {model} INCLUDING INDEXES")
    txtable.run(f"INSERT INTO compacted TABLE {model}")
    txtable.settle("compacted")
    bench.quiesce()

    with closing(Txtable(bench.database)) as writer:
        def after_commit(written: Written, sql: str) -> float:
            writer.run(written.small_commit())
            return txtable.run(on_table(written.table, sql)).seconds

        def undisturbed(sql: str) -> float:
            """The first run brings back what the other tables took of the processor's caches."""
            txtable.run(on_table("compacted", sql))
            return txtable.run(on_table("compacted", sql)).seconds

        def take_turns(sql: str) -> Values:
            return {**{name: after_commit(each, sql) for name, each in tables.items()},
                    COMPACTED: undisturbed(sql)}

        times = {label: combine(take_turns(sql)
                                for _ in range(bench.repeats(take_turns(sql)[TXTABLE])))
                 for label, sql in SCANS.items()}

    for written in tables.values():
        scans = [on_table(written.table, sql) for sql in SCANS.values()]
        answers = [txtable.run(sql).rows for sql in scans]
        txtable.call("compact", written.table)
        for sql, rows in zip(scans, answers):
            compare_answers(sql, {"compacted": txtable.run(sql).rows, "live": rows})
        txtable.run(f"DROP TABLE {written.table}")
    txtable.run("DROP TABLE compacted")
    return times


def scan_live_table(bench: Bench, key_type: str, section: Section) -> None:
    progress(f"scanning a live table with {key_type} keys")
    table = LiveTable(bench, key_type)
    written = Written("live", [table.upsert(bench.rows // 200, columns)
                               for columns in (VALUES, ["qty"], VALUES, ["status"])],
                      table.small_commit)
    leave_unmerged(bench, written)
    bench.quiesce()
    first = bench.txtable.run(on_table("live", QUERIES[SUMS])).seconds
    times = scan_while_written(bench, {TXTABLE: written})

    section.add(f"scans just after a commit, {key_type} keys", "ms", geometric(times.values()),
                within(2, COMPACTED, aim="1.25"))
    for label, values in times.items():
        section.add(f"- {label}", "ms", values,
                    *([within(2, COMPACTED, aim="1.25")] if label in (SUMS, GROUPS) else []))
    section.add(f"{SUMS} with no survivor maps yet, {key_type} keys", "ms",
                {TXTABLE: first, COMPACTED: times[SUMS][COMPACTED]})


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
