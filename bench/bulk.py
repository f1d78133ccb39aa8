"""Sections on scans, loads and batch upserts of the orders table."""

from .engines import DUCKDB, HEAP, TXTABLE, compare_answers
from .figures import Section, Values, better, under, within
from .harness import combine, geometric, progress, read_queries
from .orders import COLUMNS, Orders, load_txtable, shuffled_rows

QUERIES = read_queries("queries.sql")
ORDERED = "`ORDER BY id LIMIT 100`"
SUMS = "`sum(qty), avg(score)`"
SCANS = {label: sql for label, sql in QUERIES.items() if label != ORDERED}


def mean_of_scans(times: dict[str, Values]) -> Values:
    return geometric(times[label] for label in SCANS)


def time_scans_as_of(orders: Orders, version: str) -> Values:
    source = f"FROM txtable.version_as_of(NULL::orders, {version})"
    return geometric(orders.bench.time_query(sql.replace("FROM orders", source),
                                             [orders.bench.txtable]) for sql in SCANS.values())


def scans(orders: Orders, section: Section) -> None:
    bench, txtable = orders.bench, orders.bench.txtable
    orders.require(fresh=True)
    progress("scanning")
    compacted = bench.time_queries(QUERIES)
    mean = mean_of_scans(compacted)
    section.add("scans, compacted", "ms", mean, better(20), within(1, DUCKDB, aim="0.6"),
                headline=True)
    for label in SCANS:
        section.add(f"- {label}", "ms", compacted[label], better(2 if label == SUMS else 1))
    section.add(ORDERED, "ms", compacted[ORDERED], headline=True)
    if bench.heap:
        excess = compacted[ORDERED][TXTABLE] - compacted[ORDERED][HEAP]
        section.add(f"{ORDERED}, time beyond heap's", "ms", {TXTABLE: excess}, under(0.005, "0"))

    version, contents = txtable.version("orders"), txtable.checksum("orders")
    orders.upsert_batches()
    for engine in bench.engines[1:]:
        engine.settle("orders")
    progress("scanning with the batches unmerged")
    unmerged = bench.time_queries(QUERIES)
    section.add("scans with the ten batches unmerged", "ms",
                {**mean_of_scans(unmerged), "the compacted time": mean[TXTABLE]},
                better(12), within(1.25, "the compacted time", required=False), headline=True)
    for label in QUERIES:
        section.add(f"- {label}", "ms", unmerged[label])

    then = "the time when it was the newest"
    section.add("scans as of the version before the batches", "ms",
                {**time_scans_as_of(orders, version), then: mean[TXTABLE]}, within(1.5, then))
    orders.compact_batches()
    section.add("the same after compacting the batches", "ms",
                {**time_scans_as_of(orders, version), then: mean[TXTABLE]}, within(1.5, then))
    compare_answers("the table as of its load", {
        "then": contents,
        "now": txtable.checksum(f"txtable.version_as_of(NULL::orders, {version})")})


def writes(orders: Orders, section: Section) -> None:
    bench = orders.bench
    while len(orders.samples["batches"]) < bench.settings.rounds:
        orders.require(fresh=True)
        orders.upsert_batches()
        orders.compact_batches()
    orders.settle()
    upserted_sizes = orders.sizes_without_history()
    for batch in (1, 2, 3):
        orders.upsert_one_column(batch)
    bench.compare_tables("orders")

    medians = {name: combine(samples) for name, samples in orders.samples.items()}
    section.add("COPY of shuffled rows", "s", medians["copy"], better(2.5, aim="3"),
                within(1.3, "parsing the file", aim="1.1"), headline=True)
    section.add("the compaction after it", "s", medians["first compaction"])
    section.add("peak private memory of both", "MB", medians["memory"], under(300e6))
    section.add("both, where the others add their key after COPY", "s", medians["quickest load"])
    section.add("ten batch upserts", "s", medians["batches"], better(15, aim="20"), headline=True)
    section.add("their WAL", "MB", medians["wal"], better(30))
    section.add("ten batch upserts and the compaction after them", "s",
                medians["batches and compaction"], better(6, aim="10"), headline=True)
    section.add("a batch upsert of one column", "ms", medians["one column"], better(15, aim="40"),
                headline=True)
    section.add("current files after the load and compaction", "MB", medians["current size"],
                better(4))
    section.add("all files then, at the default retention", "MB", medians["size with history"],
                within(1.2, "the size at retention 0"))
    section.add("all files then, at retention 0", "MB", medians["loaded size"], better(6))
    section.add("all files after the batches and compaction, at retention 0", "MB", upserted_sizes,
                better(6))


def buckets(orders: Orders, section: Section) -> None:
    bench = orders.bench
    orders.require()
    payments = bench.generate(f"payments-{bench.rows}", "SELECT k, h(k, 1) % 4, h(k, 2) % 1000 "
                                                        f"FROM generate_series(1, {bench.rows}) k")
    for engine in bench.engines:
        engine.load("payments", "id bigint, method int, fee int", "id", payments)
    bench.set_work_mem("4MB")
    for label, seconds in bench.time_queries(read_queries("buckets.sql"), runs=3).items():
        section.add(label, "ms", seconds, better(2, aim="5"), headline=True)
    bench.set_work_mem()


def scale(orders: Orders, section: Section) -> None:
    bench, rows = orders.bench, orders.bench.rows * 10
    orders.state = "absent"
    small_path, path = shuffled_rows(bench, bench.rows), shuffled_rows(bench, rows)
    progress(f"loading {bench.rows} rows")
    small = load_txtable(bench, small_path)
    small_scans = geometric(bench.time_query(sql, [bench.txtable]) for sql in SCANS.values())
    progress(f"loading {rows} rows")
    large = load_txtable(bench, path)
    for engine in bench.engines[1:]:
        engine.load("orders", COLUMNS, "id", path)
    progress("scanning")
    large_scans = mean_of_scans(bench.time_queries(SCANS, runs=3))

    tenth = "that at a tenth of the rows"
    for label, at_small, at_large in (("COPY", small.copy_seconds, large.copy_seconds),
                                      ("compaction", small.compact_seconds, large.compact_seconds),
                                      ("scans", small_scans[TXTABLE], large_scans[TXTABLE])):
        section.add(f"{label}, time a row", "ns",
                    {TXTABLE: at_large / rows, tenth: at_small / bench.rows}, within(1.5, tenth))
    section.add("peak private memory of COPY and compaction", "MB",
                {TXTABLE: large.peak_memory, tenth: small.peak_memory},
                under(300e6), within(1.5, tenth))
    section.add(f"scans of {rows:,} rows", "ms", large_scans, headline=True)
    section.add("size", "MB", orders.sizes_without_history())
    for engine in bench.engines:
        engine.run("DROP TABLE orders")
