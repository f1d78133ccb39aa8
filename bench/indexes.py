"""The sections on secondary indexes.  No indexed value has anything to do with the key's order."""

from contextlib import ExitStack, closing

from .engines import HEAP, TXTABLE, Postgres, Txtable, compare_answers
from .figures import Section, Values, better, within
from .harness import Bench, Unavailable, progress, recreate_database
from .orders import Orders
from .points import loop, per, time_writes

COLUMNS = ("id bigint, email text, account int, seen timestamptz, plan text, name text, "
           "balance numeric(12,2), score float8")
NAMES = [column.split()[0] for column in COLUMNS.split(", ")]
INDEXES = ("(lower(email))", "(account)", "(seen) INCLUDE (plan)")
PROBES = 2000
PARENTS = 8000
FIND_ONE = "SELECT * FROM users WHERE lower(email) = r.email"


def email(key: str, version: str = "0") -> str:
    return (f"initcap(word(h({key}, 1))) || '.' || to_hex(h({key}, {version} + 2) % 1000000) || "
            f"{key} || '@' || word(h({key}, 3)) || '.org'")


def user_rows(rows: int, keys: str, version: int) -> str:
    """An account has ten users, and one is seen each second."""
    return f"""SELECT k AS id, {email('k', str(version * 16))} AS email,
        (h(k, {version} * 16 + 4) % {rows // 10})::int AS account,
        to_timestamp(1704067200 + h(k, {version} * 16 + 5) % {rows * 10 ** 6} / 1e6) AS seen,
        word(h(k, 6) % 4) AS plan, word(h(k, 7)) || ' ' || word(h(k, 8)) AS name,
        (h(k, {version} * 16 + 9) % 100000 * 0.01)::numeric(12,2) AS balance,
        h(k, {version} * 16 + 10) % 10000 / 100.0::float8 AS score FROM {keys} k"""


def load(bench: Bench, engine: Postgres, rows: int) -> float:
    """Returns the time that the indexes took to build."""
    path = bench.generate(f"users-{rows}", user_rows(rows, f"generate_series(1, {rows})", 0))
    engine.load_unique("users", COLUMNS, "id", path)
    bench.quiesce()
    seconds = sum(engine.run(f"CREATE INDEX users_{number} ON users {index}").seconds
                  for number, index in enumerate(INDEXES))
    engine.settle("users")
    engine.run(f"""CREATE TEMP TABLE probes USING heap AS
        SELECT g / {PROBES} AS round, k, lower({email('k')}) AS email,
               to_timestamp(1704067200 + k) AS seen
        FROM generate_series(0, {PROBES * (bench.settings.runs + 1) - 1}) g,
             LATERAL (SELECT 1 + h(g, 77) % {rows}) keys (k); ANALYZE probes""")
    return seconds


def probe_loops(bench: Bench, query: str) -> list[str]:
    """Each run has other values."""
    return [loop(f"r IN SELECT * FROM probes WHERE round = {each}",
                 query.replace("SELECT", "PERFORM")) for each in range(bench.settings.runs + 1)]


def time_probes(bench: Bench, query: str) -> Values:
    total = f"SELECT sum(hashtext(q::text)) FROM probes r, LATERAL ({query}) q WHERE r.k % 9 = 0"
    compare_answers(query, {engine.name: engine.run(total).rows for engine in bench.postgres})
    return per(PROBES, time_writes(bench.postgres, probe_loops(bench, query)))


def reads(bench: Bench, section: Section) -> None:
    section.add("one row by `lower(email)`", "µs", time_probes(bench, FIND_ONE),
                within(4, HEAP, aim="2"))
    following = "FROM users WHERE seen > r.seen ORDER BY seen"
    for label, query, target in (
            ("ten neighbouring rows", "SELECT * FROM users WHERE seen >= r.seen AND "
             "seen < r.seen + '10 s'", within(4, HEAP, aim="2")),
            ("the next 20 rows in an index's order", f"SELECT * {following} LIMIT 20",
             within(15, HEAP, aim="5")),
            ("the same from a covering index", f"SELECT seen, plan {following} LIMIT 20",
             within(3, HEAP, aim="1"))):
        section.add(label, "µs", time_probes(bench, query), target)
    section.add(f"a join of {PROBES:,} rows on `key = x OR indexed = y`", "ms", bench.time_query(
        "SELECT count(*), sum(balance) FROM probes p JOIN users u ON u.id = p.k + 1 OR "
        "lower(u.email) = p.email WHERE round = 0", bench.postgres), within(10, HEAP, aim="3"))


def size_of(bench: Bench, engine: Postgres) -> float:
    if engine is not bench.txtable:
        return engine.size("users")
    return bench.txtable.size_without_history("users") + engine.number(
        "SELECT sum(total_bytes) FROM txtable.indexes WHERE relid = 'users'::regclass")


def cascade(bench: Bench, section: Section, rows: int) -> None:
    parents = min(PARENTS, rows // 100)
    for engine in bench.postgres:
        engine.create("accounts", "id int PRIMARY KEY")
        engine.run(f"INSERT INTO accounts SELECT generate_series(0, {rows // 10});"
                   "ALTER TABLE users ADD FOREIGN KEY (account) REFERENCES accounts "
                   "ON DELETE CASCADE NOT VALID")
        engine.settle("accounts")
    quarter = time_writes(bench.postgres, [
        f"DELETE FROM accounts WHERE id < {parents * each // 4}" for each in (1, 2, 3, 4)])
    whole = {engine.name: engine.run(f"DELETE FROM accounts WHERE id < {2 * parents}").seconds
             for engine in bench.postgres}
    linear = "four times that from a quarter of them"
    section.add(f"a cascade from {parents:,} parents of ten rows each", "ms",
                {**whole, linear: 4 * quarter[TXTABLE]}, within(5, HEAP, aim="2"),
                within(1.5, linear))
    for engine in bench.postgres:
        engine.run("DROP TABLE accounts CASCADE")
        engine.settle("users")


def time_upserts(bench: Bench, statements: dict[str, list[str]]) -> Values:
    bench.quiesce()
    return {engine.name: sum(engine.run(sql).seconds for sql in statements[engine.name])
            for engine in bench.postgres}


def batches(bench: Bench, section: Section, rows: int) -> None:
    numbers = range(1, 4)
    for engine in bench.postgres:
        for batch in numbers:
            engine.run(f"CREATE TEMP TABLE users_batch_{batch} USING heap AS "
                       + user_rows(rows, f"batch_keys({batch}, {rows})", batch))
    for label, columns, target in (
            ("that name no indexed column", ["id", "balance", "score"], better(5, aim="10")),
            ("that change all three indexed columns", NAMES, better(2, aim="5"))):
        section.add(f"three batch upserts {label}", "ms", time_upserts(bench, {
            engine.name: [engine.upsert("users", columns, f"SELECT {', '.join(columns)} "
                                        f"FROM users_batch_{batch}") for batch in numbers]
            for engine in bench.postgres}), target)
        for engine in bench.postgres:
            engine.settle("users")


def single_rows(bench: Bench, section: Section, rows: int) -> None:
    count = rows // 200
    for engine in bench.postgres:
        engine.run("DROP INDEX users_0; CREATE UNIQUE INDEX users_0 ON users (lower(email));"
                   "CREATE TEMP TABLE singles USING heap AS "
                   + user_rows(rows, f"batch_keys(4, {rows})", 4) + f" LIMIT {count}")
    values = f"VALUES ({', '.join('r.' + name for name in NAMES)})"
    bench.txtable.run("ALTER TABLE users SET (auto_maintenance = on)")
    seconds = time_upserts(bench, {
        engine.name: [loop("r IN TABLE singles", engine.upsert("users", NAMES, values) + ";COMMIT")]
        for engine in bench.postgres})
    section.add("one-row upserts under a unique index", "/s",
                {name: count / each for name, each in seconds.items()}, better(0.5, aim="as good"))


def indexes(orders: Orders, section: Section) -> None:
    bench = orders.bench
    rows = bench.rows * 2 // 5
    for engine in bench.postgres:
        engine.run("SET synchronous_commit = off; SET maintenance_work_mem = '1GB'")
    section.add("CREATE INDEX, three times", "s",
                {engine.name: load(bench, engine, rows) for engine in bench.postgres},
                better(1, aim="2"))
    section.add("the table with its indexes", "MB",
                {engine.name: size_of(bench, engine) for engine in bench.postgres},
                better(3, aim="4"))
    progress("reading through indexes")
    reads(bench, section)
    progress("writing under indexes")
    batches(bench, section, rows)
    cascade(bench, section, rows)
    single_rows(bench, section, rows)
    bench.compare_tables("users")
    for engine in bench.postgres:
        engine.run("DROP TABLE users, probes; RESET synchronous_commit")
    bench.txtable.run("RESET maintenance_work_mem")
    section.notes.append(f"The table has {rows:,} rows.")


def fill_cache(engine: Postgres, rows: int) -> None:
    """Looks up about ten rows of each row group, and checks that all are found."""
    count = rows // 200
    found = engine.number(f"""
        SELECT count(q) FROM generate_series(1, {count}) g,
            LATERAL (SELECT 1 + h(g, 78) % {rows}) keys (k),
            LATERAL (SELECT lower({email('k')}) AS email) r, LATERAL ({FIND_ONE} OFFSET 0) q""")
    compare_answers("the users found", {"expected": [[str(count)]], TXTABLE: [[str(int(found))]]})


def index_scale(orders: Orders, section: Section) -> None:
    """The tables take turns, so that drift in the machine affects all alike."""
    bench = orders.bench
    if not bench.settings.large_cache:
        raise Unavailable("it needs a server with a large cache (--large-cache)")
    database = recreate_database(bench.settings.large_cache)
    rows = bench.rows * 2 // 5
    tenth, usual = f"that at {rows // 10:,} rows", f"that at {rows:,} rows"
    loops = probe_loops(bench, FIND_ONE)
    with ExitStack() as stack:
        engines: list[Postgres] = []
        for name, size in ((tenth, rows // 10), (usual, rows), (TXTABLE, rows * 10)):
            engine: Postgres = stack.enter_context(closing(Txtable(database)))
            engine.name = name
            engine.run(f"CREATE SCHEMA of_{size}; SET search_path = of_{size}, public;"
                       "SET maintenance_work_mem = '1GB'")
            load(bench, engine, size)
            cold = engine.run(loops[0]).seconds / PROBES
            fill_cache(engine, size)
            engines.append(engine)
        times = per(PROBES, time_writes(engines, loops))
        for engine in engines:
            engine.run("DROP TABLE users")
    section.add(f"one row by `lower(email)` at {rows * 10:,} rows", "µs",
                {TXTABLE: times[TXTABLE], usual: times[usual]}, within(1.5, usual))
    section.add("- the first lookups, which mostly miss `txtable.chunk_cache`", "µs",
                {TXTABLE: cold})
    section.add(f"the same at {rows:,} rows", "µs", {TXTABLE: times[usual], tenth: times[tenth]})
