"""The section on txtable.changes(), beside release 1.0 on a server of its own, and on streams."""

from contextlib import ExitStack, closing
from statistics import median

from .engines import TXTABLE, BenchError, Txtable, compare_answers
from .figures import Section, Values, better, under, within
from .harness import Bench, progress, recreate_database
from .orders import COLUMNS, Orders, shuffled_rows

RELEASE = "release 1.0"
FIRST_ROWS = 10
CHANGES = "`changes()`"
WHOLE = "SELECT count(*), sum((new_row).qty - (old_row).qty), max((old_row).note) FROM {}"


def prepare(bench: Bench, session: Txtable, rows: int) -> str:
    """Returns the call for a batch of 2% of the table."""
    session.load("feed", COLUMNS, "id", shuffled_rows(bench, rows))
    before = session.version("feed")
    session.run(f"INSERT INTO feed SELECT r.* FROM batch_keys(1, {rows}) k, order_row(k, 1) r")
    session.call("flush", "feed")
    session.run("SET work_mem = '64MB'")
    return f"txtable.changes(NULL::feed, {before}, {session.version('feed')})"


def time_in_turn(bench: Bench, sessions: dict[str, Txtable], queries: dict[str, str]) -> Values:
    compare_answers(queries[TXTABLE],
                    {name: session.run(queries[name]).rows for name, session in sessions.items()})
    samples = [[session.run(queries[name]).seconds for name, session in sessions.items()]
               for _ in range(bench.settings.runs * 3)]
    return {name: median(seconds) for name, seconds in zip(sessions, zip(*samples))}


def time_stream(bench: Bench, seed: int, keys: int) -> Values:
    """Reads one more batch both ways.  Each read of the stream is rolled back."""
    session = bench.txtable
    before = session.version("feed")
    session.run("SELECT txtable.create_stream('feed', 'bench')")
    session.run(f"INSERT INTO feed SELECT r.* FROM batch_keys({seed}, {keys * 50}) k, "
                f"order_row(k, {seed}) r")
    session.call("flush", "feed")
    queries = {
        TXTABLE: WHOLE.format("txtable.read_stream(NULL::feed, 'bench')"),
        CHANGES: WHOLE.format(f"txtable.changes(NULL::feed, {before}, {session.version('feed')})")}
    samples: dict[str, list[float]] = {name: [] for name in queries}
    answers = {}
    for _ in range(bench.settings.runs * 3):
        for name, query in queries.items():
            session.run("BEGIN")
            seconds, answers[name] = session.run(query)
            session.run("ROLLBACK")
            samples[name].append(seconds)
    compare_answers("the stream", answers)
    session.run("SELECT txtable.drop_stream('feed', 'bench')")
    return {name: median(seconds) for name, seconds in samples.items()}


def changes(orders: Orders, section: Section) -> None:
    bench = orders.bench
    rows = bench.rows // 2
    with ExitStack() as stack:
        sessions = {TXTABLE: bench.txtable}
        if bench.settings.release:
            sessions[RELEASE] = stack.enter_context(
                closing(Txtable(recreate_database(bench.settings.release))))
        progress("loading a table and a batch")
        calls = {name: prepare(bench, session, rows) for name, session in sessions.items()}
        bench.quiesce()

        first = f"SELECT count(new_row) FROM (SELECT * FROM {{}} LIMIT {FIRST_ROWS}) first"
        for label, query, target in (
                (f"`changes()` over 2% of {rows:,} rows", WHOLE, better(2, RELEASE)),
                (f"its first {FIRST_ROWS} rows", first, under(0.005))):
            queries = {name: query.format(call) for name, call in calls.items()}
            section.add(label, "ms", time_in_turn(bench, sessions, queries), target)
        if bench.txtable.number(WHOLE.format(calls[TXTABLE])) < rows // 100:
            raise BenchError("txtable.changes() lacks rows of the batch")
    for seed, keys in enumerate((rows // 50, 1000), 2):
        section.add(f"a stream's batch of {keys:,} changes", "ms", time_stream(bench, seed, keys),
                    within(1.2, CHANGES))
    bench.txtable.run("DROP TABLE feed")
