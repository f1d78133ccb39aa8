"""The section on events that come in any order."""

from pathlib import Path

from .engines import TXTABLE, Postgres
from .figures import Section, better, within
from .harness import Bench, combine, geometric, progress
from .live import COMPACTED, Written, leave_unmerged, random_keys, scan_while_written
from .orders import COLUMN_NAMES, COLUMNS, Orders

# An order is stitched together from three streams, each with its own version column.
STREAMS = {"placed_at": ["customer", "country", "created", "note"],
           "paid_at": ["qty", "price", "score"],
           "shipped_at": ["status"]}
STITCHED = f"{COLUMNS}, {', '.join(f'{version} timestamptz' for version in STREAMS)}"
GROUPED = "merge_engine = versioned, version_groups = '{}'".format(
    ", ".join(f"{version}({', '.join(columns)})" for version, columns in STREAMS.items()))
BATCHES_OF_A_STREAM = 3

MIRRORED = f"{COLUMNS}, lsn bigint, gone boolean"
DELETING = "merge_engine = versioned, version_column = lsn, delete_column = gone"
CDC_BATCHES = range(1, 6)

PLAIN = "the same writes under `last_row`"


def event_time(turn: int) -> str:
    """For the order r.  The load is turn 0; of later events, one in ten is older than that."""
    days = f"CASE WHEN h(r.id, {5000 + turn}) % 10 = 0 THEN -1 ELSE {turn} END" if turn else "0"
    return f"r.created + ({days}) * interval '1 day'"


def stream_events(version: str, keys: str, turn: int) -> str:
    """`keys` is a FROM item with a column k."""
    values = ", ".join(f"r.{column}" for column in STREAMS[version])
    return (f"SELECT r.id, {event_time(turn)} AS {version}, {values} "
            f"FROM {keys}, order_row(k, {turn}) r")


def write_stream(engine: Postgres, table: str, version: str, source: str) -> str:
    statement = engine.upsert(f"{table} AS o", ["id", version, *STREAMS[version]], source)
    if engine.name == TXTABLE:
        return statement
    return f"{statement} WHERE o.{version} IS NULL OR EXCLUDED.{version} >= o.{version}"


def load_stitched(bench: Bench, engine: Postgres, table: str, options: str) -> None:
    path = bench.generate(
        f"stitched-{bench.rows}", f"SELECT r.*, {', '.join(event_time(0) for _ in STREAMS)} "
                                  f"FROM generate_series(1, {bench.rows}) k, order_row(k, 0) r")
    engine.load_unique(table, STITCHED, "id", path, options)
    engine.settle(table)


def stream_batches(bench: Bench, section: Section) -> None:
    """Batches come from plain tables, so that making up rows is not part of the time."""
    turns = dict(enumerate(list(STREAMS) * BATCHES_OF_A_STREAM, 1))
    for turn, version in turns.items():
        events = stream_events(version, f"batch_keys({turn}, {bench.rows}) k", turn)
        bench.txtable.run(f"CREATE TABLE public.stream{turn} USING heap AS {events}")
        bench.txtable.run(f"VACUUM (ANALYZE) stream{turn}")

    def time_batches(engine: Postgres) -> float:
        load_stitched(bench, engine, "stitched", GROUPED)
        bench.quiesce()
        statements = [write_stream(engine, "stitched", version, f"SELECT * FROM stream{turn}")
                      for turn, version in turns.items()]
        return sum(engine.run(sql).seconds for sql in statements)

    progress("writing batches from three streams")
    seconds = combine({engine.name: time_batches(engine) for engine in bench.postgres}
                      for _ in range(bench.settings.rounds))
    bench.compare_tables("stitched")
    section.add("batches from three streams into their groups, against ON CONFLICT ... WHERE", "s",
                seconds, better(15), headline=True)
    bench.txtable.run(f"DROP TABLE {', '.join(f'stream{turn}' for turn in turns)}")
    for engine in bench.postgres:
        engine.run("DROP TABLE stitched")


def stitched_table(bench: Bench, table: str, options: str) -> Written:
    """As in the section on a live table, 2% of the rows are changed, and each commit has 100."""
    turn = 0

    def keys(count: int) -> str:
        nonlocal turn
        turn += 1
        return random_keys(bench, count, turn)

    def events(version: str, count: int) -> str:
        return write_stream(bench.txtable, table, version,
                            stream_events(version, keys(count), turn))

    def small_commit() -> str:
        return (f"BEGIN; {'; '.join(events(version, 30) for version in STREAMS)}; "
                f"DELETE FROM {table} WHERE id IN (SELECT k FROM {keys(10)}); COMMIT")

    load_stitched(bench, bench.txtable, table, options)
    return Written(table, [events(version, bench.rows // 150) for version in STREAMS], small_commit)


def add_scans(bench: Bench, section: Section, feature: str, featured: Written,
              plain: Written) -> None:
    leave_unmerged(bench, featured)
    leave_unmerged(bench, plain)
    times = scan_while_written(bench, {TXTABLE: featured, PLAIN: plain})
    section.add(f"scans just after a commit, with {feature}", "ms", geometric(times.values()),
                within(2, COMPACTED, aim="1.25"), within(1.25, PLAIN))
    for label, values in times.items():
        section.add(f"- {label}", "ms", values)


def stream_scans(bench: Bench, section: Section) -> None:
    progress("scanning a table that three streams write")
    add_scans(bench, section, "version groups", stitched_table(bench, "stitched", GROUPED),
              stitched_table(bench, "plain", ""))


def cdc_events(keys: str, turn: int) -> str:
    """One in ten deletes, and one in ten is older than the load.  `keys` has a column k."""
    return (f"SELECT r.*, CASE WHEN h(k, {6000 + turn}) % 10 = 0 THEN -1 ELSE {turn} END, "
            f"h(k, {7000 + turn}) % 10 = 0 FROM {keys}, order_row(k, {turn}) r")


def load_mirrored(bench: Bench, engine: Postgres, table: str, options: str) -> None:
    path = bench.generate(f"mirrored-{bench.rows}", "SELECT r.*, 0, false FROM "
                          f"generate_series(1, {bench.rows}) k, order_row(k, 0) r")
    engine.load_unique(table, MIRRORED, "id", path, options)
    engine.settle(table)


def apply_cdc(engine: Postgres, path: Path) -> float:
    """Heap is spared what it would take to remember deletes, and to have a key twice in a file."""
    if engine.name == TXTABLE:
        return engine.copy("mirrored", path)
    columns = [*COLUMN_NAMES, "lsn", "gone"]
    return engine.run(
        "BEGIN; CREATE TEMP TABLE staging (LIKE mirrored) USING heap ON COMMIT DROP; "
        f"{engine.copy_statement('staging', path)}; ANALYZE staging (id); "
        "MERGE INTO mirrored m USING staging s ON s.id = m.id "
        "WHEN MATCHED AND s.lsn >= m.lsn AND s.gone THEN DELETE "
        "WHEN MATCHED AND s.lsn >= m.lsn THEN UPDATE SET "
        f"{', '.join(f'{column} = s.{column}' for column in columns[1:])} "
        "WHEN NOT MATCHED AND NOT s.gone AND s.lsn >= 0 THEN INSERT "
        f"VALUES ({', '.join(f's.{column}' for column in columns)}); COMMIT").seconds


def cdc_copies(bench: Bench, section: Section) -> None:
    paths = [bench.generate(f"cdc-{turn}-{bench.rows}", cdc_events(
        f"(SELECT 1 + h(g, {8000 + turn}) % {bench.rows} AS k "
        f"FROM generate_series(1, {bench.rows // 50}) g GROUP BY 1) n", turn))
        for turn in CDC_BATCHES]

    def time_copies(engine: Postgres) -> float:
        load_mirrored(bench, engine, "mirrored", DELETING)
        bench.quiesce()
        return sum(apply_cdc(engine, path) for path in paths)

    progress("copying CDC events")
    seconds = combine({engine.name: time_copies(engine) for engine in bench.postgres}
                      for _ in range(bench.settings.rounds))
    bench.compare_tables("mirrored")
    section.add("COPY of CDC events, one tenth deletes, against staging and MERGE", "s", seconds,
                better(5), headline=True)
    for engine in bench.postgres:
        engine.run("DROP TABLE mirrored")


def mirrored_table(bench: Bench, table: str, options: str) -> Written:
    """The base remembers the deletes of one batch, where the engine does."""
    turn = 0

    def write(count: int) -> str:
        nonlocal turn
        turn += 1
        return f"INSERT INTO {table} {cdc_events(random_keys(bench, count, turn), turn)}"

    load_mirrored(bench, bench.txtable, table, options)
    bench.txtable.run(write(bench.rows // 50))
    bench.txtable.settle(table)
    return Written(table, [write(bench.rows // 150) for _ in range(3)], lambda: write(100))


def cdc_scans(bench: Bench, section: Section) -> None:
    progress("scanning a table that CDC events write")
    add_scans(bench, section, "remembered deletes", mirrored_table(bench, "mirrored", DELETING),
              mirrored_table(bench, "plain", "delete_column = gone"))


def events(orders: Orders, section: Section) -> None:
    stream_batches(orders.bench, section)
    stream_scans(orders.bench, section)
    cdc_copies(orders.bench, section)
    cdc_scans(orders.bench, section)
