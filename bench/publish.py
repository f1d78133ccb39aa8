"""The section on published tables, on the server that has wal_level = logical."""

from collections import defaultdict
from contextlib import ExitStack, closing

from .engines import HEAP, BenchError, Heap, Postgres, Txtable, compare_answers
from .figures import Section, Values, better
from .harness import Bench, Unavailable, combine, progress, recreate_database
from .orders import BATCHES, COLUMN_NAMES, COLUMNS, Orders, shuffled_rows
from .small import one_row_upsert, run_script

CLIENTS = 4


def publish(bench: Bench, engine: Postgres, rows: int) -> None:
    engine.run(f"DROP PUBLICATION IF EXISTS {engine.name}")
    engine.load("orders", COLUMNS, "id", shuffled_rows(bench, rows))
    engine.run(f"CREATE PUBLICATION {engine.name} FOR TABLE orders")
    engine.run("SELECT pg_create_logical_replication_slot('bench', 'pgoutput')")
    engine.run("CHECKPOINT")


def time_batches(engine: Postgres) -> dict[str, float]:
    start = engine.wal_position()
    seconds = sum(engine.run(engine.upsert("orders", COLUMN_NAMES, f"TABLE batch{batch}")).seconds
                  for batch in BATCHES)
    wal = engine.wal_position() - start

    # The first byte of pgoutput's message tells an INSERT or an UPDATE from the rest.
    decoding = engine.run(f"""
        SELECT count(*) FILTER (WHERE chr(get_byte(data, 0)) IN ('I', 'U'))
        FROM pg_logical_slot_get_binary_changes('bench', NULL, NULL,
            'proto_version', '1', 'publication_names', '{engine.name}')""")
    engine.run("SELECT pg_drop_replication_slot('bench')")
    changes = int(decoding.rows[0][0])
    if changes != sum(engine.number(f"SELECT count(*) FROM batch{batch}") for batch in BATCHES):
        raise BenchError(f"{engine.name} decoded {changes} changes, and not one for each upsert")
    return {"batches": seconds, "wal": wal, "decoding": changes / decoding.seconds}


def published(orders: Orders, section: Section) -> None:
    bench = orders.bench
    if not bench.settings.publisher:
        raise Unavailable("it needs a server with wal_level = logical (--publisher)")
    rows = bench.rows // 5
    database = recreate_database(bench.settings.publisher)
    samples: dict[str, list[Values]] = defaultdict(list)
    with ExitStack() as stack:
        engines = [stack.enter_context(closing(kind(database))) for kind in (Txtable, Heap)]
        for batch in BATCHES:
            engines[0].run(f"CREATE TABLE public.batch{batch} USING heap AS SELECT r.* "
                           f"FROM batch_keys({batch}, {rows}) k, order_row(k, {batch}) r")
        engines[0].run("VACUUM ANALYZE; SET work_mem = '64MB'")
        engines[1].run("SET work_mem = '64MB'")
        for seed in range(1, bench.settings.rounds + 1):
            progress("upserting into published tables")
            measured = {}
            for engine in engines:
                publish(bench, engine, rows)
                measured[engine.name] = time_batches(engine)
                measured[engine.name]["rows"] = run_script(
                    bench, engine, one_row_upsert(engine), CLIENTS, rows // 50, seed, rows)
            compare_answers("the published table",
                            {engine.name: engine.checksum("orders") for engine in engines})
            for figure in measured[HEAP]:
                samples[figure].append({name: each[figure] for name, each in measured.items()})

    section.add(f"ten batch upserts onto {rows:,} rows", "s", combine(samples["batches"]),
                better(3, aim="6×"), headline=True)
    section.add("their WAL", "MB", combine(samples["wal"]), better(4))
    section.add("their rows decoded by pgoutput", "/s", combine(samples["decoding"]), better(1))
    section.add(f"one-row upserts, {CLIENTS} clients", "/s", combine(samples["rows"]),
                better(0.7, aim="as good"))
