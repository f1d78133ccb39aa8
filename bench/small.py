"""Sections on small transactions, through pgbench.

Both engines run the same number of transactions from the same seed, and clients write different
keys, so the two tables must end up equal.
"""

from statistics import median

from .engines import HEAP, TXTABLE, BenchError, Postgres, Session
from .figures import Section, Values, better, within
from .harness import CORES, Bench, combine, progress, transaction_rate
from .orders import COLUMN_NAMES, KEYED_COLUMNS, Orders

PICK_KEY = "\\set id random(0, :rows / :clients - 1) * :clients + :client_id + 1"
PICK_VALUE = "\\set n random(1, 100000)"
ROW = ("VALUES (:id, :n, 'paid', 'DE', 7, 19.99, 0.5, '2024-06-01 12:00:00+00', "
       "'express gift order ref-0123456789uv')")
STATEMENTS_IN_BATCH = 500

# Where the engines are close, single runs differ by more than they do.
CLOSE_RACE = 7


def script(*lines: str) -> str:
    return "\n".join(line if line.startswith("\\") else f"{line};" for line in lines)


def one_row_upsert(engine: Session, table: str = "orders") -> str:
    return script(PICK_KEY, PICK_VALUE, engine.upsert(table, COLUMN_NAMES, ROW))


def sink_batch(engine: Session) -> str:
    """ON CONFLICT for txtable too, in a pipeline, as a CDC sink's driver sends it."""
    statement = script(PICK_KEY, PICK_VALUE, Session.upsert(engine, "orders", COLUMN_NAMES, ROW))
    return "\n".join(["\\startpipeline", *[statement] * STATEMENTS_IN_BATCH, "\\endpipeline"])


def run_script(bench: Bench, engine: Postgres, text: str, clients: int, count: int,
               seed: int = 1, rows: int = 0) -> float:
    return transaction_rate(bench.pgbench(
        engine, {text: 1}, f"--client={clients}", f"--jobs={min(clients, CORES)}",
        f"--transactions={max(count // clients, 1)}", f"--random-seed={seed}",
        f"--define=rows={rows or bench.rows}", f"--define=clients={clients}"))


class Rates:
    """Runs scripts on the engines in turn, with a new seed each time."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.seed = 0

    def measure(self, scripts: dict[str, str], clients: int, count: int, times: int = 1) -> Values:
        samples = []
        for _ in range(self.bench.settings.rounds * times):
            self.seed += 1
            samples.append({engine.name: run_script(self.bench, engine, scripts[engine.name],
                                                    clients, count, self.seed)
                            for engine in self.bench.postgres})
        return combine(samples)


def transactions(orders: Orders, section: Section) -> None:
    bench = orders.bench
    orders.require()
    count = min(bench.rows // 500, 10000)
    rates = Rates(bench)
    bench.txtable.run("ALTER TABLE orders SET (auto_maintenance = on)")
    bench.quiesce()

    progress("key lookups")
    lookups = dict.fromkeys((TXTABLE, HEAP),
                            script(PICK_KEY, "SELECT * FROM orders WHERE id = :id"))
    section.add("prepared key lookups, 4 clients", "/s",
                rates.measure(lookups, 4, count * 6, CLOSE_RACE), better(0.9, aim="as good"),
                headline=True)

    # DuckDB takes no part, so its copy falls behind.
    orders.state = "absent"
    upserts = {engine.name: one_row_upsert(engine) for engine in bench.postgres}
    updates = dict.fromkeys((TXTABLE, HEAP), script(
        PICK_KEY, PICK_VALUE, "UPDATE orders SET customer = :n WHERE id = :id"))
    batches = {engine.name: sink_batch(engine) for engine in bench.postgres}
    for clients, who, share in ((1, "1 client", count // 2), (4, "4 clients", count)):
        progress(f"small transactions, {who}")
        upsert_rates = rates.measure(upserts, clients, share)
        section.add(f"one-row upserts, {who}", "/s", upsert_rates, better(1), headline=clients > 1)
        section.add(f"one-row UPDATEs, {who}", "/s",
                    rates.measure(updates, clients, share, CLOSE_RACE), better(0.9, aim="as good"),
                    headline=clients > 1)
        section.add(f"transactions of {STATEMENTS_IN_BATCH} ON CONFLICT statements, {who}", "/s",
                    rates.measure(batches, clients, share // 50), better(1), headline=clients > 1)
    section.add("one-row upserts, 32 clients", "/s",
                {**rates.measure(upserts, 32, count * 3), "the rate at 4": upsert_rates[TXTABLE]},
                better(0.8, "the rate at 4"))
    bench.compare_tables("orders")
    bench.txtable.run("ALTER TABLE orders SET (auto_maintenance = off)")


def commits(orders: Orders, section: Section) -> None:
    """With synchronous_commit off, so that the wait for the disk hides nothing."""
    bench, txtable = orders.bench, orders.bench.txtable
    few, many = max(bench.rows // 500, 5), max(bench.rows // 5, 500)
    done = {"short_history": 0, "long_history": 0}
    for table in done:
        txtable.create(table, KEYED_COLUMNS)
        txtable.run(f"ALTER TABLE {table} SET (auto_maintenance = on)")
    txtable.run("SET synchronous_commit = off")

    def commit(table: str, count: int) -> float:
        insert = txtable.upsert(table, COLUMN_NAMES,
                                ROW.replace(":id", f"h(n, 1) % {bench.rows}").replace(":n", "n"))
        first = done[table] + 1
        done[table] += count
        loop = f"FOR n IN {first}..{done[table]} LOOP {insert}; COMMIT; END LOOP"
        return txtable.run(f"DO $$ BEGIN {loop}; END $$").seconds / count

    progress(f"{many} commits")
    commit("long_history", many)
    commit("short_history", few)

    # The samples are short, so the tables take turns, and drift in the machine affects both.
    samples = [[commit(table, max(few // 10, 1)) for table in done] for _ in range(11)]
    costs = [median(of_table) for of_table in zip(*samples)]
    for table, count in done.items():
        if txtable.number(f"SELECT count(*) FROM txtable.history('{table}') "
                          "WHERE version > 0") != count:
            raise BenchError(f"the history does not have all {count} commits")
    txtable.run("RESET synchronous_commit; DROP TABLE short_history, long_history")
    early = f"that after {few:,}"
    section.add(f"a one-row commit after {many:,} others", "µs",
                {TXTABLE: costs[1], early: costs[0]}, within(1.25, early))
