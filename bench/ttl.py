"""The section on rows that expire."""

import time

from .engines import HEAP, TXTABLE, BenchError, Postgres, literal
from .figures import Section, Values, better, under
from .harness import Bench, combine, progress
from .orders import COLUMNS, Orders

TTL_DAYS = 300
TTL = f"{TTL_DAYS} days"

# A row's age, from 0 to 1.  Keys that rise with time put the old rows together.
AGES = {"keys rise with time": "1 - k::float8 / {rows}",
        "keys are random": "h(k, 99) % 1000000 / 1e6"}


def source(bench: Bench, age: str) -> str:
    """No row is within a day of the cutoff, so that every run deletes the same ones."""
    return ("SELECT id, customer, status, country, qty, price, score, "
            f"{literal(bench.txtable.value('SELECT now()'))}::timestamptz - interval '1 day' * "
            f"(days + CASE WHEN days > {TTL_DAYS} THEN 1 ELSE -1 END), note "
            f"FROM generate_series(1, {bench.rows}) k, order_row(k, 0), LATERAL "
            f"(SELECT ({age.format(rows=bench.rows)}) * {TTL_DAYS * 6 // 5}) age (days)")


def load(bench: Bench, engine: Postgres) -> None:
    engine.create("events", f"{COLUMNS}, PRIMARY KEY (id)", f"ttl = '{TTL}', ttl_column = created")
    engine.run("INSERT INTO events TABLE event_source")
    if engine.name == HEAP:
        engine.run("CREATE INDEX ON events (created)")
    engine.settle("events")
    bench.quiesce()


def rows_read(bench: Bench, sql: str) -> float:
    """The transaction's counts include earlier ones that have not been sent off."""
    count = ("SELECT seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables "
             "WHERE relid = 'events'::regclass")
    before, _, after = bench.txtable.run(f"BEGIN; {count}; {sql}; {count}; COMMIT").rows
    return float(after[0]) - float(before[0])


def time_worker(bench: Bench, due: str) -> float:
    """From the nap after it is let in, to its last commit."""
    txtable = bench.txtable
    start = txtable.value("ALTER TABLE events SET (auto_maintenance = on);"
                          "SELECT clock_timestamp() + current_setting('txtable.naptime')::interval")
    deadline = time.monotonic() + 300
    while txtable.value("SELECT sum(deleted) FROM txtable.history('events')") != due:
        if time.monotonic() > deadline:
            raise BenchError("the background worker did not apply the ttl")
        time.sleep(0.1)
    txtable.run("ALTER TABLE events SET (auto_maintenance = off)")
    return txtable.number(f"SELECT extract(epoch FROM txtable.latest_timestamp('events') - "
                          f"{literal(start)}::timestamptz)")


def measure(bench: Bench, section: Section, layout: str, age: str) -> None:
    txtable, apply = bench.txtable, "SELECT txtable.apply_ttl('events')"
    heap: Values = {}
    txtable.run(f"CREATE UNLOGGED TABLE public.event_source AS {source(bench, age)}")
    if bench.heap:
        load(bench, bench.heap)
        heap[HEAP] = (
            bench.heap.run(f"DELETE FROM events WHERE created < now() - interval '{TTL}'").seconds
            + bench.heap.run("VACUUM events").seconds)

    load(bench, txtable)
    applied = txtable.run(apply)
    bench.compare_tables("events")
    idle_rows = rows_read(bench, apply)
    idle = combine({TXTABLE: txtable.run(apply).seconds} for _ in range(bench.settings.runs))
    compaction = txtable.call("compact", "events")
    load(bench, txtable)
    worker = time_worker(bench, applied.rows[0][0])
    bench.compare_tables("events")
    txtable.run("DROP TABLE event_source")

    section.add(f"expiring a sixth of the rows when {layout}", "s",
                {TXTABLE: applied.seconds, **heap}, better(1))
    section.add("- by the worker, in short transactions", "s", {TXTABLE: worker, **heap}, better(1))
    section.add("- with a compaction at once", "s",
                {TXTABLE: applied.seconds + compaction, **heap})
    section.add("- the next call, with none due", "ms", idle)
    section.add("- the rows that it reads", "", {TXTABLE: idle_rows}, under(0))


def ttl(orders: Orders, section: Section) -> None:
    bench = orders.bench
    for layout, age in AGES.items():
        progress(f"expiring rows when {layout}")
        measure(bench, section, layout, age)
    for engine in bench.postgres:
        engine.run("DROP TABLE events")
    section.notes.append("Heap has an index on the time, and runs DELETE and then VACUUM. "
                         "txtable runs `txtable.apply_ttl`, unless the row names the worker.")
