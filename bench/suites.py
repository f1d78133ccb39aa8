"""Sections that race the engines on a suite: the page views, or any folder."""

import subprocess
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from zlib import crc32

from .answers import Rows, fault
from .contestants import Contestant, TimedOut, contestants
from .engines import DUCKDB, HEAP, TXTABLE, BenchError, Session
from .figures import NAMES, Section, Target, Values, better, quantity, under, within
from .folder import About, Suite
from .harness import (SQL, Bench, Unavailable, combine, geometric, private_memory, progress,
                      read_queries, sampling)
from .orders import Orders

HANDICAP = 0.01  # seconds added to each time, so that the quickest queries do not rule the mean
DEFAULTS_ALLOWANCE = 1.5
PAGE_VIEWS = About("Page views", mean=1, worst=3, aim=0.6)


@dataclass
class Outcome:
    seconds: float
    rows: Rows | None = None  # None if the time ran out
    memory: float = 0  # the peak of all its processes together
    process_memory: float = 0  # the peak of one, with an even part of what they share


def section_name(suite: str, defaults: bool) -> str:
    return f"suite-{suite}{'-defaults' if defaults else ''}"


def shared_segments(pid: int) -> int:
    """Bytes of dynamic shared memory that are mapped: a parallel query's hash tables and queues."""
    with suppress(OSError):
        spans = [line.split()[0].split("-") for line in Path(f"/proc/{pid}/maps").read_text()
                 .splitlines() if "/dev/shm/PostgreSQL." in line]
        return sum(int(end, 16) - int(start, 16) for start, end in spans)
    return 0


def run_query(contestant: Contestant, sql: str) -> Outcome:
    """In a new session, so that its memory is this query's.  The untimed run is the one watched."""
    outcome, most_processes = Outcome(contestant.settings.timeout), 1
    with closing(contestant.connect()) as session, suppress(TimedOut):
        def watch() -> None:
            nonlocal most_processes  # shared memory outlasts the workers
            if pids := contestant.processes(session):
                most_processes = max(most_processes, len(pids))
                private, shared = list(map(private_memory, pids)), max(map(shared_segments, pids))
                outcome.memory = max(outcome.memory, sum(private) + shared)
                outcome.process_memory = max(outcome.process_memory,
                                             max(private) + shared / most_processes)

        with sampling(0.01, watch), contestant.time_limit(session):
            first = session.run(sql)
        watch()
        times = []
        for _ in range(1 if first.seconds > 2 else contestant.bench.repeats(first.seconds)):
            with contestant.time_limit(session):
                times.append(session.run(sql).seconds)
        outcome.seconds, outcome.rows = median(times), first.rows
    return outcome


def disagreement(session: Session, sql: str, rows: Rows, expected: Rows | None) -> str | None:
    def ask(query: str) -> Rows:
        return session.run(query).rows

    with closing(session):
        return fault(sql, rows, ask(sql) if expected is None else expected, ask)


def check_answers(engines: dict[str, Contestant], sql: str, outcomes: dict[str, Outcome]) -> None:
    rows = outcomes[TXTABLE].rows
    for name, outcome in outcomes.items():
        if rows is None or outcome.rows is None or outcome.rows == rows:
            continue
        judge, found = NAMES[name], disagreement(engines[name].connect(), sql, rows, outcome.rows)
        if found and name == DUCKDB and engines[name].settings.defaults:
            # None of DuckDB's collations orders text quite as the C library's does.
            session = engines[TXTABLE].connect()
            session.run("SET txtable.enable_custom_scan = off")
            judge, found = "the server's own executor", disagreement(session, sql, rows, None)
        if found:
            raise BenchError(f"unlike {judge}, txtable gave {found}")


def race(bench: Bench, suite: Suite,
         engines: dict[str, Contestant]) -> dict[str, dict[str, Outcome]]:
    """Goes on past a query that fails, so that one run finds them all."""
    for engine in engines.values():
        engine.prepare()
    bench.quiesce()
    results, failed = {}, []
    for label, sql in suite.queries.items():
        try:
            outcomes = results[label] = {name: run_query(engine, sql)
                                         for name, engine in engines.items()}
            progress(f"{label}: " + "; ".join(
                f"{NAMES[name]} {'over ' if each.rows is None else ''}"
                f"{quantity(each.seconds, 'ms')}, {quantity(each.memory, 'MB')}"
                for name, each in outcomes.items()))
            check_answers(engines, sql, outcomes)
        except BenchError as error:
            progress(f"{label}: {error}")
            failed.append(label)
    if failed:
        raise BenchError(f"in {suite.name}, these failed or disagreed: {', '.join(failed)}")
    return results


def report_times(bench: Bench, suite: Suite, section: Section, times: dict[str, Values]) -> None:
    about, settings = suite.about, bench.settings

    def beside_duckdb(bound: float, aim: float = 0) -> list[Target]:
        allowance = DEFAULTS_ALLOWANCE if settings.defaults else 1
        hope = f"{aim:g}" if aim and not settings.defaults else ""
        return [within(bound * allowance, DUCKDB, hope)] if bound else []

    padded = {label: {name: value + HANDICAP for name, value in seconds.items()}
              for label, seconds in times.items()}
    mean = geometric(padded.values())
    section.add(f"{section.title}: geometric mean", "ms", mean,
                *beside_duckdb(about.mean, about.aim), headline=not settings.defaults)
    for other, targets in ((DUCKDB, beside_duckdb(about.worst)), (HEAP, [better(1)])):
        if other in mean:
            worst = max(padded, key=lambda label: padded[label][TXTABLE] / padded[label][other])
            section.add(f"the worst beside {NAMES[other]}: {worst}", "ms", padded[worst], *targets)
    smaller = settings.results / f"{section_name(about.tenth, settings.defaults)}.json"
    if about.tenth and smaller.exists():
        ours = geometric(times.values())[TXTABLE]
        theirs = geometric(figure.values for figure in Section.read(smaller).figures
                           if figure.label.startswith("- "))[TXTABLE]
        tenfold = "ten times that at a tenth of the rows"
        section.add("the geometric mean with nothing added", "ms",
                    {TXTABLE: ours, tenfold: 10 * theirs}, within(1.5, tenfold))
    for label, seconds in times.items():
        section.add(f"- {label}", "ms", seconds)
    section.notes.append("The mean and the worst have 10 ms added to each time.")


def report_memory(section: Section, results: dict[str, dict[str, Outcome]], budget: float) -> None:
    whole = {label: {name: each.memory for name, each in outcomes.items()}
             for label, outcomes in results.items()}
    largest = max(whole, key=lambda label: whole[label][TXTABLE])
    section.add(f"peak memory of a query (txtable's in {largest})", "MB",
                combine(whole.values(), max))
    largest = max(results, key=lambda label: results[label][TXTABLE].process_memory)
    section.add(f"peak memory of a process (in {largest})", "MB",
                {TXTABLE: results[largest][TXTABLE].process_memory}, under(budget))


def memory_budget(contestant: Contestant) -> float:
    """What a process may spend on one hash table, and on txtable's caches."""
    with closing(contestant.connect()) as session:
        return session.number("SELECT pg_size_bytes(current_setting('work_mem')) "
                              "* current_setting('hash_mem_multiplier')::float8 "
                              "+ pg_size_bytes(current_setting('txtable.read_cache'))")


def report_timeouts(section: Section, results: dict[str, dict[str, Outcome]], limit: int) -> None:
    finished = {label: {name for name, each in outcomes.items() if each.rows is not None}
                for label, outcomes in results.items()}
    for name, title in NAMES.items():
        if late := [label for label in results if name in results[label].keys() - finished[label]]:
            section.notes.append(f"Stopped on {title} and counted as {limit} s: {', '.join(late)}.")
    if alone := [label for label, names in finished.items() if names == {TXTABLE}]:
        section.notes.append(f"No other engine's answer confirms {', '.join(alone)}.")


def run_suite(suite: Suite, orders: Orders, section: Section) -> None:
    bench = orders.bench
    engines = contestants(bench, suite)
    results = race(bench, suite, engines)
    report_times(bench, suite, section, {
        label: {name: each.seconds for name, each in outcomes.items()}
        for label, outcomes in results.items()})
    report_memory(section, results, memory_budget(engines[TXTABLE]))
    report_timeouts(section, results, bench.settings.timeout)


def page_views_file(bench: Bench) -> Path:
    script = (SQL / "pageviews-data.sql").read_bytes()
    path = bench.settings.data / f"hits-{bench.rows}-{crc32(script):08x}.csv"
    if path.exists():
        return path
    if not bench.settings.duckdb:
        raise Unavailable("it needs DuckDB to generate the page views")
    progress(f"generating {path.name}")
    partial = path.with_suffix(".partial")
    with partial.open("wb") as output:
        subprocess.run([bench.settings.duckdb, "-bail", "-init", "/dev/null", "-cmd",
                        f"SET VARIABLE n = {bench.rows}"], input=script, stdout=output, check=True)
    return partial.rename(path)


def page_views(orders: Orders, section: Section) -> None:
    run_suite(Suite("pageviews", (SQL / "pageviews-schema.sql").read_text(),
                    {"hits": page_views_file(orders.bench)}, read_queries("pageviews.sql"),
                    PAGE_VIEWS), orders, section)
