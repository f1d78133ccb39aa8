"""The orders table, in every engine, and the steps of its life.

Sections share it.  Each step keeps its measurements, so a load that one section needs is also a
sample for the section on loads.
"""

from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .engines import TXTABLE, Postgres, Session, Txtable
from .figures import Values
from .harness import CORES, Bench, private_memory, progress, sampling

COLUMNS = ("id bigint, customer int, status text, country text, qty int, price numeric(12,2), "
           "score float8, created timestamptz, note text")
KEYED_COLUMNS = f"{COLUMNS}, PRIMARY KEY (id)"
COLUMN_NAMES = [column.split()[0] for column in COLUMNS.split(", ")]
BATCHES = range(1, 11)


class Load(NamedTuple):
    copy_seconds: float
    compact_seconds: float
    peak_memory: float


def shuffled_rows(bench: Bench, rows: int) -> Path:
    return bench.generate(f"orders-{rows}", *(
        f"SELECT r.* FROM (SELECT k FROM generate_series(1, {rows}) k "
        f"WHERE h(k, 3000) % {CORES} = {part} ORDER BY h(k, 3001)) keys, order_row(k, 0) r"
        for part in range(CORES)))


def load_txtable(bench: Bench, path: Path) -> Load:
    """One COPY and a compaction, in a new backend at default settings."""
    bench.txtable.create("orders", KEYED_COLUMNS)
    bench.quiesce()
    with closing(Txtable(bench.database)) as session:
        pid = int(session.value("SELECT pg_backend_pid()"))
        memory = [private_memory(pid)]
        with sampling(0.02, lambda: memory.append(private_memory(pid))):
            seconds = session.copy("orders", path), session.call("compact", "orders")
    bench.txtable.run("ANALYZE orders")
    return Load(*seconds, max(memory))


class Orders:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.samples: dict[str, list[Values]] = defaultdict(list)
        self.state = "absent"
        self.staged = False

    def require(self, fresh: bool = False) -> None:
        """Leaves the table settled; if fresh, also as it was loaded."""
        if self.state == "absent" or (fresh and self.state != "loaded"):
            self.load()
        elif self.state == "changed":
            self.settle()

    def load(self) -> None:
        bench, txtable = self.bench, self.bench.txtable
        path = shuffled_rows(bench, bench.rows)
        progress("loading orders")
        load = load_txtable(bench, path)
        seconds = {TXTABLE: load.copy_seconds}
        quickest = {TXTABLE: load.copy_seconds + load.compact_seconds}
        for engine in bench.engines[1:]:
            bench.quiesce()
            quickest[engine.name] = engine.load_unique("orders", COLUMNS, "id", path)
            engine.create("orders", KEYED_COLUMNS)
            bench.quiesce()
            seconds[engine.name] = engine.copy("orders", path)
            engine.sort("orders", "id")
            engine.settle("orders")
        self.samples["copy"].append({**seconds, "parsing the file": self.time_parsing(path)})
        self.samples["quickest load"].append(quickest)
        self.samples["first compaction"].append({TXTABLE: load.compact_seconds})
        self.samples["memory"].append({TXTABLE: load.peak_memory})

        with_history = txtable.size("orders")
        sizes = self.sizes_without_history()
        self.samples["loaded size"].append(sizes)
        self.samples["current size"].append({**sizes, TXTABLE: txtable.current_size("orders")})
        self.samples["size with history"].append(
            {TXTABLE: with_history, "the size at retention 0": sizes[TXTABLE]})
        self.state = "loaded"

    def time_parsing(self, path: Path) -> float:
        session = self.bench.txtable
        session.run(f"CREATE TEMP TABLE discard ({COLUMNS}) USING heap")
        seconds = session.run(session.copy_statement("discard", path) + " WHERE false").seconds
        session.run("DROP TABLE discard")
        return seconds

    def sizes_without_history(self) -> Values:
        sizes = {TXTABLE: self.bench.txtable.size_without_history("orders")}
        if self.bench.heap:
            sizes[self.bench.heap.name] = self.bench.heap.size("orders")
        return sizes

    def stage_batches(self) -> None:
        """Batches come from plain tables, so that making up rows is not part of the time."""
        if self.staged:
            return
        bench = self.bench
        for batch in BATCHES:
            path = bench.generate(f"batch-{bench.rows}-{batch}", "SELECT r.* FROM "
                                  f"batch_keys({batch}, {bench.rows}) k, order_row(k, {batch}) r")
            bench.txtable.run(f"CREATE TABLE public.batch{batch} ({COLUMNS}) USING heap")
            bench.txtable.copy(f"batch{batch}", path)
            bench.txtable.run(f"VACUUM (ANALYZE) batch{batch}")
            if bench.duckdb:
                bench.duckdb.create(f"batch{batch}", COLUMNS)
                bench.duckdb.copy(f"batch{batch}", path)
        self.staged = True

    def time_upserts(self, engine: Session, columns: list[str], sources: list[str]) -> float:
        self.state = "changed"
        return sum(engine.run(engine.upsert("orders", columns, source)).seconds
                   for source in sources)

    def upsert_batches(self) -> None:
        self.stage_batches()
        progress("upserting ten batches")
        seconds, wal = {}, {}
        for engine in self.bench.engines:
            self.bench.quiesce()
            start = self.bench.txtable.wal_position()
            seconds[engine.name] = self.time_upserts(
                engine, COLUMN_NAMES, [f"SELECT * FROM batch{batch}" for batch in BATCHES])
            if isinstance(engine, Postgres):
                wal[engine.name] = engine.wal_position() - start
        self.samples["batches"].append(seconds)
        self.samples["wal"].append(wal)

    def compact_batches(self) -> None:
        self.bench.quiesce()
        seconds = self.samples["batches"][-1]
        compaction = self.bench.txtable.call("compact", "orders")
        self.samples["batches and compaction"].append(
            {**seconds, TXTABLE: seconds[TXTABLE] + compaction})

    def upsert_one_column(self, batch: int) -> None:
        self.stage_batches()
        self.bench.quiesce()
        source = f"SELECT id, qty + 1 FROM batch{batch}"
        self.samples["one column"].append({
            engine.name: self.time_upserts(engine, ["id", "qty"], [source])
            for engine in self.bench.engines})

    def settle(self) -> None:
        for engine in self.bench.engines:
            engine.settle("orders")
        self.state = "settled"
