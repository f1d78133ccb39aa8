"""What sections share: the sessions, cached data, and ways to measure."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from zlib import crc32

from .engines import (DUCKDB, HEAP, BenchError, DuckDB, Heap, Postgres, Session, Txtable,
                      compare_answers)
from .figures import Values

SQL = Path(__file__).parent / "sql"
DATABASE = "txtable_bench"
CORES = len(os.sched_getaffinity(0))


class Unavailable(Exception):
    """A section cannot run here; the message says why."""


@dataclass
class Settings:
    rows: int
    runs: int
    rounds: int
    soak_seconds: int
    engines: list[str]
    data: Path
    work: Path
    duckdb: str | None
    publisher: str | None
    results: Path
    timeout: int
    defaults: bool
    keep: Path | None
    release: str | None
    small_cache: str | None
    large_cache: str | None


def progress(message: str) -> None:
    print(f"[{time.strftime('%H:%M:%S')}] {message}", file=sys.stderr, flush=True)


def read_queries(name: str) -> dict[str, str]:
    """The statements of a file in sql/, each under the label in the comment above it."""
    return dict(re.findall(r"^-- ([^\n]+)\n([A-Z][^;]+);", (SQL / name).read_text(), re.M))


def combine(samples: Iterable[Values], average: Callable[[list[float]], float] = median) -> Values:
    every = list(samples)
    return {name: average([sample[name] for sample in every]) for name in every[0]}


def geometric(samples: Iterable[Values]) -> Values:
    return combine(samples, geometric_mean)


def recreate_database(server: str = "", name: str = DATABASE) -> str:
    """Returns a connection string for an empty database with the extension and the generators."""
    database = f"{server} dbname={name}"
    psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-c", "SET client_min_messages = warning"]
    subprocess.run([*psql, "-c", f"DROP DATABASE IF EXISTS {name}",
                    "-c", f"CREATE DATABASE {name}", f"{server} dbname=postgres"], check=True)
    subprocess.run([*psql, "-c", "CREATE EXTENSION txtable", "-f", str(SQL / "orders.sql"),
                    database], check=True)
    return database


class Bench:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rows = settings.rows
        settings.data.mkdir(parents=True, exist_ok=True)
        self.database = recreate_database()
        self.txtable = Txtable(self.database)
        self.heap = Heap(self.database) if HEAP in settings.engines else None
        self.duckdb = (DuckDB(settings.duckdb, settings.work / "bench.duckdb")
                       if settings.duckdb and DUCKDB in settings.engines else None)
        self.postgres: list[Postgres] = [each for each in (self.txtable, self.heap) if each]
        self.engines: list[Session] = [*self.postgres, *filter(None, [self.duckdb])]
        self.set_work_mem()

    def close(self) -> None:
        for engine in self.engines:
            engine.close()

    def set_work_mem(self, size: str = "64MB") -> None:
        for engine in self.postgres:
            engine.run(f"SET work_mem = '{size}'")

    def describe(self) -> str:
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2 ** 30
        versions = "PostgreSQL " + self.txtable.value("SHOW server_version").split()[0]
        if self.duckdb:
            versions += ", DuckDB " + self.duckdb.value("SELECT version()").lstrip("v")
        elif DUCKDB in self.settings.engines:
            versions += ", without DuckDB, which is not installed"
        return (f"{versions}; {CORES} cores"
                f"{' of ' + processor[1] if processor else ''}, {memory:.0f} GB of memory.")

    def generate(self, name: str, *queries: str) -> Path:
        """A cached CSV file of the queries' rows, one query after another; they run at once."""
        digest = crc32(" ".join([*queries, (SQL / "orders.sql").read_text()]).encode())
        path = self.settings.data / f"{name}-{digest:08x}.csv"
        if path.exists():
            return path
        progress(f"generating {path.name}")
        parts = [path.with_suffix(f".{os.getpid()}.{index}") for index in range(len(queries))]
        try:
            writers = [subprocess.Popen([
                "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", self.database, "-o", str(part),
                "-c", "SET TimeZone = 'UTC'; SET DateStyle = ISO; SET work_mem = '512MB'",
                "-c", f"COPY ({query}) TO STDOUT (FORMAT csv)"])
                for query, part in zip(queries, parts)]
            if any([writer.wait() for writer in writers]):
                raise BenchError(f"could not generate {path}")
            with parts[0].open("ab") as whole:
                for part in parts[1:]:
                    with part.open("rb") as rest:
                        shutil.copyfileobj(rest, whole)
            parts[0].rename(path)
        finally:
            for part in parts:
                part.unlink(missing_ok=True)
        return path

    def quiesce(self) -> None:
        """Keeps one engine's dirty pages from being written on the next one's time."""
        self.txtable.run("CHECKPOINT")
        os.sync()

    def repeats(self, seconds: float, runs: int = 0) -> int:
        """Short runs are noisy, and cheap to repeat."""
        return (runs or self.settings.runs) * (3 if seconds < 0.05 else 1)

    def time_query(self, sql: str, engines: Iterable[Session] = (), runs: int = 0) -> Values:
        """Each engine's median time, after a first run whose answers must agree."""
        seconds, answers = {}, {}
        for engine in engines or self.engines:
            first = engine.run(sql)
            answers[engine.name] = first.rows
            count = self.repeats(first.seconds, runs)
            seconds[engine.name] = median(engine.run(sql).seconds for _ in range(count))
        compare_answers(sql, answers)
        return seconds

    def time_queries(self, queries: dict[str, str], runs: int = 0) -> dict[str, Values]:
        self.quiesce()
        return {label: self.time_query(sql, runs=runs) for label, sql in queries.items()}

    def compare_tables(self, table: str) -> None:
        if self.heap:
            compare_answers(f"the contents of {table}",
                            {engine.name: engine.checksum(table) for engine in self.postgres})

    def pgbench(self, engine: Postgres, scripts: dict[str, int], *options: str) -> str:
        """Runs scripts, each with its weight, as prepared statements; returns pgbench's report."""
        command = ["pgbench", "--no-vacuum", "--protocol=prepared", *options]
        for index, (script, weight) in enumerate(scripts.items()):
            path = self.settings.work / f"script{index}.sql"
            path.write_text(script + "\n")
            command.append(f"--file={path}@{weight}")
        environment = {**os.environ, "PGOPTIONS": f"{os.environ.get('PGOPTIONS', '')} "
                                                  f"-c search_path={engine.schema},public"}
        result = subprocess.run([*command, engine.database], env=environment, text=True,
                                capture_output=True)
        if result.returncode != 0:
            raise BenchError(f"pgbench failed on {engine.name}: {result.stderr}")
        return result.stdout


def transaction_rate(report: str) -> float:
    return float(re.findall(r"^tps = ([\d.]+)", report, re.M)[0])


def private_memory(pid: int) -> int:
    """Resident anonymous memory in bytes, which leaves out shared buffers and the page cache."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024
    return 0


def seconds_runnable(pid: int) -> float:
    """How long the process has waited for a core so far; zero if the kernel does not say."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return 0


@contextmanager
def sampling(interval: float, sample: Callable[[], None]) -> Iterator[None]:
    """Calls `sample` again and again in another thread while the block runs."""
    done = threading.Event()
    failures: list[Exception] = []

    def loop() -> None:
        try:
            while not done.wait(interval):
                sample()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if failures:
        raise failures[0]
