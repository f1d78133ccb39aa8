"""The section on events that come in any order."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from .bulk import SCANS
from .engines import TXTABLE, Postgres, Txtable, compare_answers
from .figures import Section, Values, better, within
from .harness import Bench, combine, geometric, progress
from .live import COMPACTED, random_keys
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


def scan_while_written(bench: Bench, table: str, batches: list[str],
                       small_commit: Callable[[], str]) -> dict[str, Values]:
    """Each scan of a settled table that has the orders' columns, and then just after a commit."""
    txtable = bench.txtable
    scans = {label: sql.replace("FROM orders", f"FROM {table}") for label, sql in SCANS.items()}
    bench.quiesce()
    times = {label: {COMPACTED: bench.time_query(sql, [txtable])[TXTABLE]}
             for label, sql in scans.items()}
    with closing(Txtable(bench.database)) as writer:
        def after_commit(sql: str) -> float:
            writer.run(small_commit())
            return txtable.run(sql).seconds

        for batch in batches:
            writer.run(batch)
            writer.call("flush", table)
        for _ in range(20):
            writer.run(small_commit())
        for label, sql in scans.items():
            runs = bench.repeats(after_commit(sql))
            times[label] = {TXTABLE: median(after_commit(sql) for _ in range(runs)), **times[label]}

    answers = [txtable.run(sql).rows for sql in scans.values()]
    txtable.call("compact", table)
    for sql, rows in zip(scans.values(), answers):
        compare_answers(sql, {"compacted": txtable.run(sql).rows, "live": rows})
    return times


def event_time(turn: int) -> str:
    """For the order r.  The load is turn 0; of later events, one in ten is older than that."""
    days = f"CASE WHEN h(r.id, {5000 + turn}) % 10 = 0 THEN -1 ELSE {turn} END" if turn else "0"
    return f"r.created + ({days}) * interval '1 day'"


def stream_events(version: str, keys: str, turn: int) -> str:
    """`keys` is a FROM item with a column k."""
    values = ", ".join(f"r.{column}" for column in STREAMS[version])
    return (f"SELECT r.id, {event_time(turn)} AS {version}, {values} "
            f"FROM {keys}, order_row(k, {turn}) r")


def write_stream(engine: Postgres, version: str, source: str) -> str:
    statement = engine.upsert("stitched AS o", ["id", version, *STREAMS[version]], source)
    if engine.name == TXTABLE:
        return statement
    return f"{statement} WHERE o.{version} IS NULL OR EXCLUDED.{version} >= o.{version}"


def load_stitched(bench: Bench, engine: Postgres, options: str) -> None:
    path = bench.generate(
        f"stitched-{bench.rows}", f"SELECT r.*, {', '.join(event_time(0) for _ in STREAMS)} "
                                  f"FROM generate_series(1, {bench.rows}) k, order_row(k, 0) r")
    engine.load_unique("stitched", STITCHED, "id", path, options)
    engine.settle("stitched")


def stream_batches(bench: Bench, section: Section) -> None:
    """Batches come from plain tables, so that making up rows is not part of the time."""
    turns = dict(enumerate(list(STREAMS) * BATCHES_OF_A_STREAM, 1))
    for turn, version in turns.items():
        events = stream_events(version, f"batch_keys({turn}, {bench.rows}) k", turn)
        bench.txtable.run(f"CREATE TABLE public.stream{turn} USING heap AS {events}")
        bench.txtable.run(f"VACUUM (ANALYZE) stream{turn}")

    def time_batches(engine: Postgres) -> float:
        load_stitched(bench, engine, GROUPED)
        bench.quiesce()
        return sum(engine.run(write_stream(engine, version, f"SELECT * FROM stream{turn}")).seconds
                   for turn, version in turns.items())

    progress("writing batches from three streams")
    seconds = combine({engine.name: time_batches(engine) for engine in bench.postgres}
                      for _ in range(bench.settings.rounds))
    bench.compare_tables("stitched")
    section.add("batches from three streams into their groups, against ON CONFLICT ... WHERE", "s",
                seconds, better(15), headline=True)
    bench.txtable.run(f"DROP TABLE {', '.join(f'stream{turn}' for turn in turns)}")
    for engine in bench.postgres:
        engine.run("DROP TABLE stitched")


def scan_stitched(bench: Bench, options: str) -> dict[str, Values]:
    """As in the section on a live table, 2% of the rows are changed, and each commit has 100."""
    turn = 0

    def keys(count: int) -> str:
        nonlocal turn
        turn += 1
        return random_keys(bench, count, turn)

    def events(version: str, count: int) -> str:
        return write_stream(bench.txtable, version, stream_events(version, keys(count), turn))

    def small_commit() -> str:
        return (f"BEGIN; {'; '.join(events(version, 30) for version in STREAMS)}; "
                f"DELETE FROM stitched WHERE id IN (SELECT k FROM {keys(10)}); COMMIT")

    load_stitched(bench, bench.txtable, options)
    times = scan_while_written(
        bench, "stitched", [events(version, bench.rows // 150) for version in STREAMS],
        small_commit)
    bench.txtable.run("DROP TABLE stitched")
    return times


def add_scans(section: Section, feature: str, without: dict[str, Values],
              featured: dict[str, Values]) -> None:
    plain = "the same writes under `last_row`"
    times = {label: {**values, plain: without[label][TXTABLE]}
             for label, values in featured.items()}
    section.add(f"scans just after a commit, with {feature}", "ms", geometric(times.values()),
                within(2, COMPACTED, aim="1.25"), within(1.25, plain))
    for label, values in times.items():
        section.add(f"- {label}", "ms", values)


def stream_scans(bench: Bench, section: Section) -> None:
    progress("scanning a table that three streams write")
    add_scans(section, "version groups", scan_stitched(bench, ""), scan_stitched(bench, GROUPED))


def cdc_events(keys: str, turn: int) -> str:
    """One in ten deletes, and one in ten is older than the load.  `keys` has a column k."""
    return (f"SELECT r.*, CASE WHEN h(k, {6000 + turn}) % 10 = 0 THEN -1 ELSE {turn} END, "
            f"h(k, {7000 + turn}) % 10 = 0 FROM {keys}, order_row(k, {turn}) r")


def load_mirrored(bench: Bench, engine: Postgres, options: str) -> None:
    path = bench.generate(f"mirrored-{bench.rows}", "SELECT r.*, 0, false FROM "
                          f"generate_series(1, {bench.rows}) k, order_row(k, 0) r")
    engine.load_unique("mirrored", MIRRORED, "id", path, options)
    engine.settle("mirrored")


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
        load_mirrored(bench, engine, DELETING)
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


def scan_mirrored(bench: Bench, options: str) -> dict[str, Values]:
    """The base remembers the deletes of one batch, where the engine does."""
    turn = 0

    def write(count: int) -> str:
        nonlocal turn
        turn += 1
        return f"INSERT INTO mirrored {cdc_events(random_keys(bench, count, turn), turn)}"

    load_mirrored(bench, bench.txtable, options)
    bench.txtable.run(write(bench.rows // 50))
    bench.txtable.settle("mirrored")
    times = scan_while_written(bench, "mirrored", [write(bench.rows // 150) for _ in range(3)],
                               lambda: write(100))
    bench.txtable.run("DROP TABLE mirrored")
    return times


def cdc_scans(bench: Bench, section: Section) -> None:
    progress("scanning a table that CDC events write")
    add_scans(section, "remembered deletes", scan_mirrored(bench, "delete_column = gone"),
              scan_mirrored(bench, DELETING))


def events(orders: Orders, section: Section) -> None:
    stream_batches(orders.bench, section)
    stream_scans(orders.bench, section)
    cdc_copies(orders.bench, section)
    cdc_scans(orders.bench, section)
