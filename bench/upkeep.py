"""Sections on history and on the background worker."""

import re
import time
from contextlib import closing
from statistics import median, quantiles
from typing import NamedTuple

from .bulk import QUERIES, SUMS
from .engines import TXTABLE, BenchError, Txtable, compare_answers
from .figures import Section, better, under, within
from .harness import (CORES, Bench, Unavailable, combine, private_memory, progress, sampling,
                      seconds_runnable, transaction_rate)
from .orders import COLUMNS, Orders, load_txtable, shuffled_rows
from .small import PICK_KEY, one_row_upsert, script


def time_incremental_query(bench: Bench, rows: int) -> float:
    txtable = bench.txtable
    txtable.load("feed", COLUMNS, "id", shuffled_rows(bench, rows))
    before = txtable.version("feed")
    change = f"generate_series(1, {rows}, {max(rows // 1000, 1)}) k, order_row(k, 1) r"
    txtable.run(f"INSERT INTO feed SELECT r.* FROM {change}")
    txtable.call("flush", "feed")
    answer = "SELECT count(*), sum(price), max(note), sum(score) FROM"
    query = f"{answer} txtable.version_between(NULL::feed, {before}, {txtable.version('feed')})"
    compare_answers(query, {"the query": txtable.run(query).rows,
                            "the change": txtable.run(f"{answer} {change}").rows})
    seconds = bench.time_query(query, [txtable])[TXTABLE]
    txtable.run("DROP TABLE feed")
    return seconds


def incremental(orders: Orders, section: Section) -> None:
    bench, tenth = orders.bench, "that at a tenth of the rows"
    section.add("incremental query over a commit of 1,000 rows", "ms",
                {TXTABLE: time_incremental_query(bench, bench.rows),
                 tenth: time_incremental_query(bench, bench.rows // 10)}, within(2, tenth))


def time_background_compaction(bench: Bench, workers: int) -> float:
    """From the first job that is seen until no delta is left."""
    txtable = bench.txtable
    txtable.run(f"ALTER SYSTEM SET txtable.max_workers = {workers}; SELECT pg_reload_conf()")
    txtable.run("INSERT INTO backlog SELECT * FROM backlog")
    bench.quiesce()
    txtable.run("ALTER TABLE backlog SET (auto_maintenance = on)")
    deadline = time.monotonic() + 300
    start = None
    while time.monotonic() < deadline:
        jobs, deltas = txtable.run(
            "SELECT (SELECT count(*) FROM txtable.jobs), count(*) FROM txtable.files('backlog') "
            "WHERE current AND kind = 'delta'").rows[0]
        if start is None and (jobs != "0" or deltas == "0"):
            start = time.monotonic()
        if start is not None and deltas == "0":
            seconds = time.monotonic() - start
            txtable.run("ALTER TABLE backlog SET (auto_maintenance = off)")
            return seconds
        time.sleep(0.02)
    raise BenchError("the background workers did not compact the table")


def workers(orders: Orders, section: Section) -> None:
    bench, txtable = orders.bench, orders.bench.txtable
    if CORES < 2:
        raise Unavailable("it needs two cores")
    txtable.load("backlog", COLUMNS, "id", shuffled_rows(bench, bench.rows), "buckets = 8")
    try:
        seconds = combine({"one worker": time_background_compaction(bench, 1),
                           TXTABLE: time_background_compaction(bench, 2)} for _ in range(7))
    finally:
        with closing(Txtable(bench.database)) as session:
            session.run("ALTER SYSTEM RESET txtable.max_workers; SELECT pg_reload_conf()")
    txtable.run("DROP TABLE backlog")
    section.add("two workers compact a table whose every row was upserted", "s",
                {TXTABLE: seconds[TXTABLE], "one worker": seconds["one worker"]},
                better(1.5, "one worker"))


class Sample(NamedTuple):
    scan_seconds: float
    scan_wait: float
    idle_scan_seconds: float
    size: float
    files: float
    memory: float


def soak_scripts(txtable: Txtable) -> list[tuple[str, int, int]]:
    """Each script, with its weight and the rows that it writes."""
    return [
        (one_row_upsert(txtable), 88, 1),
        (script(PICK_KEY, "DELETE FROM orders WHERE id = :id"), 10, 1),
        (script("\\set v random(1, 1000000)", "INSERT INTO orders SELECT r.* FROM "
                "generate_series(1, 1000) g, order_row(1 + h(g, :v::int) % :rows, :v::int) r"),
         1, 1000),
        (script(PICK_KEY, "DELETE FROM orders WHERE id BETWEEN :id AND :id::bigint + 49"), 1, 50)]


def take_sample(reader: Txtable) -> Sample:
    pids = reader.run("SELECT pid FROM pg_stat_activity").rows
    backend = int(reader.value("SELECT pg_backend_pid()"))
    waited = seconds_runnable(backend)
    seconds = reader.run(QUERIES[SUMS]).seconds
    waited = seconds_runnable(backend) - waited
    idle_seconds = reader.run(QUERIES[SUMS].replace("orders", "idle")).seconds
    return Sample(seconds, waited, idle_seconds, reader.size("orders"),
                  reader.number("SELECT count(*) FROM txtable.files('orders')"),
                  sum(private_memory(int(pid)) for pid, in pids))


def soak(orders: Orders, section: Section) -> None:
    bench, txtable = orders.bench, orders.bench.txtable
    duration = bench.settings.soak_seconds
    orders.state = "absent"
    load_txtable(bench, shuffled_rows(bench, bench.rows))
    txtable.load("idle", COLUMNS, "id", shuffled_rows(bench, bench.rows))
    txtable.run("ALTER TABLE orders SET (retention = '0', auto_maintenance = on)")
    scripts = soak_scripts(txtable)

    def write(seconds: int, *options: str) -> str:
        return bench.pgbench(txtable, {text: weight for text, weight, _ in scripts}, "--client=4",
                             f"--time={seconds}", "--max-tries=10", "--define=clients=4",
                             f"--define=rows={bench.rows}", *options)

    progress("finding the peak rate")
    peak = transaction_rate(write(max(duration // 30, 2), "--random-seed=1"))
    txtable.settle("orders")
    txtable.call("expire", "orders")
    progress(f"soaking for {duration} s at {peak / 2:.0f} transactions a second")
    samples: list[Sample] = []
    wal = txtable.wal_position()
    with sampling(min(duration / 60, 0.5), lambda: samples.append(take_sample(txtable))):
        report = write(duration, f"--rate={peak / 2}", "--random-seed=2")
    wal = txtable.wal_position() - wal
    counts = re.findall(r"^ - (\d+) transactions \(", report, re.M)
    written = sum(int(count) * rows for count, (_, _, rows) in zip(counts, scripts))

    contents = txtable.checksum("orders")
    txtable.settle("orders")
    compare_answers("orders", {"after the soak": contents, "compacted": txtable.checksum("orders")})
    if problems := txtable.run("SELECT * FROM txtable.verify('orders')").rows:
        raise BenchError(f"txtable.verify found {problems}")
    size = txtable.current_size("orders")
    scan = bench.time_query(QUERIES[SUMS], [txtable])[TXTABLE]
    txtable.run("DROP TABLE idle")

    section.add("transactions", "/s", {TXTABLE: transaction_rate(report)})
    section.add("rows written", "/s", {TXTABLE: written / duration})
    section.add("peak size on disk", "MB",
                {TXTABLE: max(sample.size for sample in samples), "the compacted size": size},
                within(2, "the compacted size"))
    scans = [sample.scan_seconds for sample in samples]
    section.add("median scan", "ms", {TXTABLE: median(scans)})
    section.add("95th-percentile scan", "ms",
                {TXTABLE: quantiles(scans, n=20)[-1], "the compacted scan": scan},
                within(3, "the compacted scan", aim="2"))
    unhindered = [sample.scan_seconds - sample.scan_wait for sample in samples]
    section.add("- without the reader's waits for a core", "ms",
                {TXTABLE: quantiles(unhindered, n=20)[-1], "the compacted scan": scan})
    idle = [sample.idle_scan_seconds for sample in samples]
    section.add("- of a compacted table that nobody writes, under the same load", "ms",
                {TXTABLE: quantiles(idle, n=20)[-1], "the compacted scan": scan})
    third, before = len(samples) // 3, "the peak in the middle third"
    for label, unit, series in (("files", "", [sample.files for sample in samples]),
                                ("private memory", "MB", [sample.memory for sample in samples])):
        section.add(f"{label}, peak in the last third", unit,
                    {TXTABLE: max(series[-third:]), before: max(series[third:-third])},
                    within(1.25, before))
    section.add("write amplification: WAL over the compacted size of the rows written", "",
                {TXTABLE: wal / (written * size / int(contents[0][0]))}, under(10, aim="6"))
    section.notes.append(f"The soak lasted {duration} seconds.")
