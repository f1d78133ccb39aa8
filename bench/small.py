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


def script(*lines: str) -> str:
    return "\n".join(line if line.startswith("\\") else f"{line};" for line in lines)


def one_row_upsert(engine: Session, table: str = "orders") -> str:
    return script(PICK_KEY, PICK_VALUE, engine.upsert(table, COLUMN_NAMES, ROW))


def sink_batch(engine: Session) -> str:
    """ON CONFLICT for txtable too, in a pipeline, as a CDC sink's driver sends it."""
    statement = script(PICK_KEY, PICK_VALUE, Session.upsert(engine, "orders", COLUMN_NAMES, ROW))
    return "\n".join(["\\startpipeline", *[statement] * STATEMENTS_IN_BATCH, "\\endpipeline"])


def run_script(bench: Bench, engine: Postgres, text: str, clients: int, count: int,
               seed: int = 1) -> float:
    return transaction_rate(bench.pgbench(
        engine, {text: 1}, f"--client={clients}", f"--jobs={min(clients, CORES)}",
        f"--transactions={max(count // clients, 1)}", f"--random-seed={seed}",
        f"--define=rows={bench.rows}", f"--define=clients={clients}"))


class Rates:
    """Runs scripts on the engines in turn, with a new seed each time."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.seed = 0

    def measure(self, scripts: dict[str, str], clients: int, count: int) -> Values:
        samples = []
        for _ in range(self.bench.settings.rounds):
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
    section.add("prepared key lookups, 4 clients", "/s", rates.measure(lookups, 4, count * 6),
                better(0.5, aim="as good"), headline=True)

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
        section.add(f"one-row UPDATEs, {who}", "/s", rates.measure(updates, clients, share),
                    better(0.5), headline=clients > 1)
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
    txtable.create("commits", KEYED_COLUMNS)
    txtable.run("ALTER TABLE commits SET (auto_maintenance = on); SET synchronous_commit = off")
    done = 0

    def commit(count: int) -> float:
        nonlocal done
        insert = txtable.upsert("commits", COLUMN_NAMES,
                                ROW.replace(":id", f"h(n, 1) % {bench.rows}").replace(":n", "n"))
        loop = f"FOR n IN {done + 1}..{done + count} LOOP {insert}; COMMIT; END LOOP"
        done += count
        return txtable.run(f"DO $$ BEGIN {loop}; END $$").seconds / count

    costs = []
    for earlier in (few, many):
        progress(f"{earlier} commits")
        commit(earlier - done)
        costs.append(median(commit(few // 5) for _ in range(5)))
    if txtable.number("SELECT count(*) FROM txtable.history('commits') WHERE version > 0") != done:
        raise BenchError(f"the history does not have all {done} commits")
    txtable.run("RESET synchronous_commit; DROP TABLE commits")
    early = f"that after {few:,}"
    section.add(f"a one-row commit after {many:,} others", "µs",
                {TXTABLE: costs[1], early: costs[0]}, within(1.25, early))
