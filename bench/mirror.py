"""The section on logical replication from a heap publisher."""

import time
from contextlib import ExitStack, closing

from .engines import HEAP, TXTABLE, BenchError, Heap, Postgres, Txtable, compare_answers, literal
from .figures import Section, Values, better
from .harness import DATABASE, Bench, Unavailable, combine, progress, recreate_database
from .orders import COLUMNS, KEYED_COLUMNS, Orders, shuffled_rows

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


def subscribe(engine: Postgres, publisher: Postgres) -> None:
    """Leaves the subscription disabled.  It stops before each round whose lock the session has."""
    engine.run(f"""
        CREATE SCHEMA IF NOT EXISTS bench_heap;
        CREATE TABLE {TABLE} ({KEYED_COLUMNS}) USING {engine.name};
        CREATE TABLE public.marks (size int, turn int, applied timestamptz);
        CREATE FUNCTION public.await_turn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_advisory_xact_lock(NEW.size, NEW.turn);
            NEW.applied = clock_timestamp();
            RETURN NEW;
        END $$;
        CREATE TRIGGER await_turn BEFORE INSERT ON public.marks
            FOR EACH ROW EXECUTE FUNCTION public.await_turn();
        ALTER TABLE public.marks ENABLE ALWAYS TRIGGER await_turn;
        CREATE SUBSCRIPTION {engine.name} CONNECTION {literal(publisher.database)}
            PUBLICATION mirror""")
    wait_for(engine, "bool_and(srsubstate = 'r') FROM pg_subscription_rel")
    engine.settle(TABLE)
    engine.run(f"ALTER SUBSCRIPTION {engine.name} DISABLE")
    wait_for(publisher, "NOT bool_or(active) FROM pg_replication_slots")


def time_round(engine: Postgres, size: int, turn: int) -> float:
    marks = f"FROM public.marks WHERE size = {size} AND turn = {turn}"
    engine.run(f"SELECT pg_advisory_unlock({size}, {turn})")
    wait_for(engine, f"count(*) = 2 {marks}")
    return engine.number(f"SELECT extract(epoch FROM max(applied) - min(applied)) {marks}")


def time_subscribers(bench: Bench, engines: list[Postgres], publisher: Postgres,
                     loads: dict[int, int]) -> dict[int, Values]:
    """Changes applied a second, for each size of transaction: the median of the rounds.

    The engines take turns, so that drift in the machine affects both.
    """
    rows = bench.rows // 10
    rounds = [(size, turn) for turn in range(bench.settings.rounds) for size in loads]
    publisher.load("mirror", COLUMNS, "id", shuffled_rows(bench, rows))
    publisher.run("CREATE TABLE public.marks (size int, turn int);"
                  "CREATE PUBLICATION mirror FOR TABLE mirror, public.marks")
    for engine in engines:
        subscribe(engine, publisher)
    for size, turn in rounds:
        publish_changes(publisher, rows, loads[size], size, turn)
        for engine in engines:
            engine.run(f"SELECT pg_advisory_lock({size}, {turn})")
    bench.quiesce()
    for engine in engines:
        engine.run(f"ALTER SUBSCRIPTION {engine.name} ENABLE")
    wait_for(publisher, "bool_and(active) FROM pg_replication_slots")

    rates: dict[int, list[Values]] = {size: [] for size in loads}
    for size, turn in rounds:
        rates[size].append({engine.name: size * loads[size] / time_round(engine, size, turn)
                            for engine in engines})
    compare_answers("the mirror", {"the publisher": publisher.checksum(TABLE),
                                   **{engine.name: engine.checksum(TABLE) for engine in engines}})
    for engine in engines:
        engine.run(f"DROP SUBSCRIPTION {engine.name}; DROP TABLE {TABLE}")
    return {size: combine(samples) for size, samples in rates.items()}


def apply(orders: Orders, section: Section) -> None:
    bench = orders.bench
    if not bench.settings.publisher:
        raise Unavailable("it needs a second server with wal_level = logical (--publisher)")
    loads = {1: max(bench.rows // 100, 10), 100: max(bench.rows // 2500, 10)}
    progress("subscribing")
    with ExitStack() as stack:
        publisher = stack.enter_context(closing(Heap(recreate_database(bench.settings.publisher))))
        publisher.run("SET synchronous_commit = off")

        # A subscription writes to tables of the publisher's names, so each needs a database.
        engines: list[Postgres] = [
            stack.enter_context(closing(kind(recreate_database(name=f"{DATABASE}_{name}"))))
            for name, kind in ((TXTABLE, Txtable), (HEAP, Heap)) if name == TXTABLE or bench.heap]
        rates = time_subscribers(bench, engines, publisher, loads)
    for size in loads:
        section.add(f"changes applied, {size} a transaction", "/s", rates[size],
                    better(0.9, aim="as good"), headline=size > 1)
