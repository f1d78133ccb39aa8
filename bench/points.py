"""The section on patterns that touch few rows at a time, or one end of the key."""

from contextlib import ExitStack, closing
from statistics import median

from .engines import HEAP, TXTABLE, Heap, Postgres, Txtable, compare_answers
from .figures import Section, Values, better, within
from .harness import Bench, combine, progress, recreate_database
from .orders import COLUMNS, Orders, shuffled_rows

DEVICES = 1000
POPS = 500
DOCUMENTS = 300


def loop(each: str, statement: str) -> str:
    return f"DO $$ DECLARE r record; BEGIN FOR {each} LOOP {statement}; END LOOP; END $$"


def fill(engine: Postgres, table: str, columns: str, key: str, query: str) -> None:
    """The query's rows should come in key order."""
    engine.create(table, f"{columns}, PRIMARY KEY ({key})")
    engine.run(f"INSERT INTO {table} {query}")
    engine.settle(table)


def time_writes(engines: list[Postgres], statements: list[str]) -> Values:
    """The median of the statements but the first, for which the engines take turns."""
    samples = [[engine.run(sql).seconds for engine in engines] for sql in statements]
    return {engine.name: median(seconds) for engine, seconds in zip(engines, zip(*samples[1:]))}


def per(count: int, seconds: Values) -> Values:
    return {name: each / count for name, each in seconds.items()}


def time_random_keys(bench: Bench, engines: list[Postgres], section: Section) -> None:
    rows = bench.rows // 5
    count, rounds = rows // 100, range(bench.settings.runs + 1)
    path = bench.generate(f"sessions-{rows}", f"""
        SELECT md5(g::text)::uuid, md5('a' || g), repeat(md5('b' || g), 3),
               jsonb_build_object('id', g, 'token', md5('c' || g))
        FROM generate_series(1, {rows}) g ORDER BY 1""")
    for engine in engines:
        engine.create("sessions", "id uuid PRIMARY KEY, name text, note text, data jsonb")
        engine.copy("sessions", path)
        engine.settle("sessions")
        engine.run(f"""
            CREATE TEMP TABLE chosen USING heap AS SELECT g / {count} AS round,
                md5((g + 1)::text)::uuid AS id FROM generate_series(0, {count * len(rounds)}) g;
            CREATE INDEX ON chosen (round); ANALYZE chosen; SET synchronous_commit = off""")
    engines[0].run("CHECKPOINT")

    chosen = [f"SELECT id FROM chosen WHERE round = {each}" for each in rounds]
    for label, statements in (
            ("DO NOTHING", [f"INSERT INTO sessions (id) {keys} ON CONFLICT DO NOTHING"
                            for keys in chosen]),
            ("DELETE", [loop(f"r IN {keys}", "DELETE FROM sessions WHERE id = r.id")
                        for keys in chosen])):
        section.add(f"{label} by random uuid key, past the cache", "µs",
                    per(count, time_writes(engines, statements)), within(2, HEAP, aim="1"))
    compare_answers("the sessions", {each.name: each.checksum("sessions") for each in engines})


def random_keys(bench: Bench, section: Section) -> None:
    if not bench.settings.small_cache:
        section.notes.append("Random keys need a server with a small cache (--small-cache).")
        return
    database = recreate_database(bench.settings.small_cache)
    with ExitStack() as stack:
        engines: list[Postgres] = [stack.enter_context(closing(Txtable(database)))]
        if bench.heap:
            engines.append(stack.enter_context(closing(Heap(database))))
        time_random_keys(bench, engines, section)


def queue(bench: Bench, section: Section) -> None:
    consumed = bench.rows // 25
    rounds = bench.settings.runs + 1
    for engine in bench.postgres:
        engine.load("queue", COLUMNS, "id", shuffled_rows(bench, bench.rows // 10))
    bench.quiesce()
    section.add(f"DELETE of a range of {consumed:,} keys", "ms",
                {engine.name: engine.run(f"DELETE FROM queue WHERE id <= {consumed}").seconds
                 for engine in bench.postgres}, better(1))

    pops = min(POPS, consumed // rounds)
    pop = loop(f"i IN 1..{pops}", "DELETE FROM queue WHERE id = (SELECT id FROM queue ORDER BY id "
               "LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING * INTO STRICT r; COMMIT")
    if bench.heap:
        bench.heap.settle("queue")
    section.add(f"one pop from a queue after {consumed:,} were consumed", "µs",
                per(pops, time_writes(bench.postgres, [pop] * rounds)), within(5, HEAP, aim="2"))
    bench.compare_tables("queue")
    for engine in bench.postgres:
        engine.run("DROP TABLE queue")


def last_readings(bench: Bench, section: Section) -> None:
    each = max(bench.rows // 5 // DEVICES, 2)
    for engine in bench.postgres:
        fill(engine, "readings", "device int, taken timestamptz, value float8", "device, taken",
             "SELECT d, to_timestamp(1704067200 + n * 60 + h(d, n) % 30), h(d, -n) % 10000 / 100.0 "
             f"FROM generate_series(1, {DEVICES}) d, generate_series(1, {each}) n")
    query = (f"SELECT count(*), max(taken), sum(value) FROM generate_series(1, {DEVICES}) d, "
             "LATERAL (SELECT * FROM readings WHERE device = d ORDER BY taken DESC LIMIT 1) last")
    section.add(f"the last reading of each of {DEVICES:,} devices", "ms",
                bench.time_query(query, bench.postgres), within(1, HEAP, required=False))
    for engine in bench.postgres:
        engine.run("DROP TABLE readings")


def large_values(bench: Bench, section: Section) -> None:
    update = "UPDATE documents SET views = views + 1"
    wal = {}
    for engine in bench.postgres:
        fill(engine, "documents", "id int, views int, body text", "id",
             "SELECT g, 0, (SELECT string_agg(md5(g || '-' || i), '') "
             f"FROM generate_series(1, 3000) i) FROM generate_series(1, {DOCUMENTS}) g")
    bench.quiesce()
    for engine in bench.postgres:
        engine.run(update)
        start = engine.wal_position()
        engine.run(update)
        if engine.name == TXTABLE:
            bench.txtable.call("flush", "documents")
        wal[engine.name] = engine.wal_position() - start
    section.add("WAL of an UPDATE beside an untouched 96 kB value, bytes a row", "",
                per(DOCUMENTS, wal), within(2, HEAP, aim="1"))
    seconds = time_writes(bench.postgres, [update] * (bench.settings.runs + 1))
    section.add("its time, a row", "µs", per(DOCUMENTS, seconds))
    compare_answers("the documents", {
        engine.name: engine.run("SELECT sum(views), sum(hashtext(body)) FROM documents").rows
        for engine in bench.postgres})
    for engine in bench.postgres:
        engine.run("DROP TABLE documents")


def time_loop(engine: Postgres, body: str, count: int) -> float:
    engine.run("TRUNCATE looped")
    return engine.run(loop(f"i IN 1..{count}", body)).seconds


def own_writes(bench: Bench, section: Section) -> None:
    count = bench.rows // 1000
    linear = "four times that from a quarter of them"
    for engine in bench.postgres:
        engine.create("looped", "k int PRIMARY KEY, a int, b int")
    for label, body in (
            ("insert a row and read `max(k)`",
             "INSERT INTO looped SELECT coalesce(max(k), 0) + 1, i FROM looped"),
            ("upsert one column of a key and read the key",
             "{upsert}; SELECT * INTO STRICT r FROM looped WHERE k = 1")):
        bodies = {each.name: body.format(upsert=each.upsert("looped", ["k", "a"], "VALUES (1, i)"))
                  for each in bench.postgres}
        section.add(f"{count:,} rounds in one transaction that {label}", "ms", combine([
            {linear: 4 * time_loop(bench.txtable, bodies[TXTABLE], count // 4),
             **{each.name: time_loop(each, bodies[each.name], count) for each in bench.postgres}}
            for _ in range(bench.settings.runs)]), within(1.5, linear))
        compare_answers("the loop's rows",
                        {each.name: each.checksum("looped") for each in bench.postgres})
    for engine in bench.postgres:
        engine.run("DROP TABLE looped")


def new_connection(bench: Bench, section: Section) -> None:
    commits = bench.rows * 3 // 500
    seconds = {}
    for engine in bench.postgres:
        engine.create("counters", "id int PRIMARY KEY, hits bigint")
        engine.run(loop(f"i IN 1..{commits}", "INSERT INTO counters VALUES (i, 0); COMMIT"))
        samples = []
        for _ in range(bench.settings.runs * 3):
            with closing(Postgres(engine.name, engine.database)) as session:
                samples.append(session.run("SELECT * FROM counters WHERE id = 1").seconds)
        seconds[engine.name] = median(samples)
        engine.run("DROP TABLE counters")
    section.add(f"a connection's first lookup, after {commits:,} unflushed commits", "ms", seconds)


def patterns(orders: Orders, section: Section) -> None:
    """With synchronous_commit off, so that the wait for the disk hides nothing."""
    bench = orders.bench
    for engine in bench.postgres:
        engine.run("SET synchronous_commit = off")
    for measure in (random_keys, queue, last_readings, large_values, own_writes, new_connection):
        progress(measure.__name__.replace("_", " "))
        measure(bench, section)
    for engine in bench.postgres:
        engine.run("RESET synchronous_commit")
