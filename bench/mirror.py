"""The section on logical replication from a heap publisher."""

import time
from contextlib import closing
from statistics import median

from .engines import BenchError, Heap, Postgres, compare_answers, literal
from .figures import Section, better
from .harness import Unavailable, progress, recreate_database
from .orders import COLUMNS, KEYED_COLUMNS, Orders, shuffled_rows

# A subscription writes to tables of the publisher's names, so the engines take turns.
TABLE = "bench_heap.mirror"


def wait_for(session: Postgres, condition: str) -> None:
    deadline = time.monotonic() + 600
    while session.value(f"SELECT {condition}") != "t":
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {condition}; see the server's log")
        time.sleep(0.1)


def publish_changes(publisher: Postgres, rows: int, count: int, size: int, turn: int) -> None:
    """Transactions of `size` upserts, every tenth of deletes, between two marks."""
    keys = f"(SELECT DISTINCT 1 + h(g, n) % {rows} AS k FROM generate_series(1, {size}) g) keys"
    upsert = publisher.upsert("mirror", ["id", "qty", "price", "note"],
                              f"SELECT id, qty, price, note FROM {keys}, order_row(k, n)")
    first = size + turn * count + 1
    publisher.run(f"""
        INSERT INTO public.marks VALUES ({size}, {turn});
        DO $$ BEGIN FOR n IN {first}..{first + count - 1} LOOP
            IF n % 10 = 0 THEN DELETE FROM mirror USING {keys} WHERE id = k; ELSE {upsert}; END IF;
            COMMIT;
        END LOOP; END $$;
        INSERT INTO public.marks VALUES ({size}, {turn})""")


def time_subscriber(orders: Orders, engine: Postgres, publisher: Postgres,
                    loads: dict[int, int]) -> dict[int, float]:
    """Changes applied a second, for each size of transaction: the median of the rounds."""
    rows, rounds = orders.bench.rows // 10, orders.bench.settings.rounds
    publisher.load("mirror", COLUMNS, "id", shuffled_rows(orders.bench, rows))
    publisher.run("CREATE TABLE public.marks (size int, turn int);"
                  "CREATE PUBLICATION mirror FOR TABLE mirror, public.marks")
    engine.run(f"""
        CREATE SCHEMA IF NOT EXISTS bench_heap;
        CREATE TABLE {TABLE} ({KEYED_COLUMNS}) USING {engine.name};
        CREATE TABLE public.marks (size int, turn int,
                                   applied timestamptz DEFAULT clock_timestamp());
        CREATE SUBSCRIPTION mirror CONNECTION {literal(publisher.database)} PUBLICATION mirror""")
    wait_for(engine, "bool_and(srsubstate = 'r') FROM pg_subscription_rel")
    engine.settle(TABLE)
    engine.run("ALTER SUBSCRIPTION mirror DISABLE")
    wait_for(publisher, "NOT bool_or(active) FROM pg_replication_slots")
    for turn in range(rounds):
        for size, count in loads.items():
            publish_changes(publisher, rows, count, size, turn)
    orders.bench.quiesce()
    engine.run("ALTER SUBSCRIPTION mirror ENABLE")
    wait_for(engine, f"count(*) = {2 * rounds * len(loads)} FROM public.marks")
    compare_answers("the mirror", {"the publisher": publisher.checksum(TABLE),
                                   engine.name: engine.checksum(TABLE)})
    spans = engine.run("SELECT size, extract(epoch FROM max(applied) - min(applied)) "
                       "FROM public.marks GROUP BY size, turn").rows
    engine.run(f"DROP SUBSCRIPTION mirror; DROP TABLE {TABLE}, public.marks")
    publisher.run("DROP PUBLICATION mirror; DROP TABLE public.marks")
    return {size: size * count / median(float(seconds) for of, seconds in spans if int(of) == size)
            for size, count in loads.items()}


def apply(orders: Orders, section: Section) -> None:
    bench = orders.bench
    if not bench.settings.publisher:
        raise Unavailable("it needs a second server with wal_level = logical (--publisher)")
    loads = {1: max(bench.rows // 100, 10), 100: max(bench.rows // 2500, 10)}
    rates = {}
    with closing(Heap(recreate_database(bench.settings.publisher))) as publisher:
        publisher.run("SET synchronous_commit = off")
        for engine in bench.postgres:
            progress(f"subscribing with {engine.name}")
            rates[engine.name] = time_subscriber(orders, engine, publisher, loads)
    for size in loads:
        section.add(f"changes applied, {size} a transaction", "/s",
                    {name: each[size] for name, each in rates.items()},
                    better(0.9, aim="as good"), headline=size > 1)
