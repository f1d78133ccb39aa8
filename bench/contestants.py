"""Each engine's way to load a suite, and to run one of its queries within a time limit."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .engines import DUCKDB, HEAP, TXTABLE, BenchError, DuckDB, Postgres, Session, literal
from .folder import Suite
from .harness import Bench, progress


class TimedOut(Exception):
    """A statement ran past the time limit, which ended its session."""


class Contestant:
    name: str

    def __init__(self, bench: Bench, suite: Suite) -> None:
        self.bench = bench
        self.settings = bench.settings
        self.suite = suite

    def prepare(self) -> None:
        """Loads the tables in key order, unless an earlier run has."""
        raise NotImplementedError

    def connect(self) -> Session:
        raise NotImplementedError

    def processes(self, session: Session) -> list[int]:
        """Those that are working for the session now.  Another thread may ask."""
        raise NotImplementedError

    @contextmanager
    def time_limit(self, session: Session) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        except BenchError:
            if time.perf_counter() - start >= self.settings.timeout:
                raise TimedOut from None
            raise


class DuckDBContestant(Contestant):
    name = DUCKDB

    def path(self) -> Path:
        directory = self.settings.keep or self.settings.work
        return directory / f"{self.suite.name}-{self.suite.fingerprint()}.duckdb"

    def open(self, path: Path) -> Session:
        assert self.settings.duckdb
        return DuckDB(self.settings.duckdb, path)

    def prepare(self) -> None:
        path = self.path()
        if path.exists():
            return
        progress(f"loading {self.suite.name} into DuckDB")
        for outdated in path.parent.glob(f"{self.suite.name}-*.duckdb*"):
            if outdated.is_file():
                outdated.unlink()
        partial = path.with_suffix(".duckdb-partial")
        with closing(self.open(partial)) as session:
            session.run(f"CREATE SCHEMA declared; USE declared; {self.suite.schema}")
            for table, file in self.suite.tables.items():
                key = session.run(
                    "SELECT unnest(constraint_column_names) FROM duckdb_constraints() WHERE "
                    f"lower(table_name) = lower({literal(table)}) "
                    "AND constraint_type = 'PRIMARY KEY'").rows
                order = ", ".join(f'"{column}"' for column, in key) or "rowid"
                session.run(f"CREATE TEMP TABLE unsorted AS FROM declared.{table};"
                            f"COPY unsorted FROM {literal(file)} (FORMAT csv, HEADER false, "
                            "AUTO_DETECT false, ALLOW_QUOTED_NULLS false);"
                            f"CREATE TABLE main.{table} AS FROM unsorted ORDER BY {order};"
                            "DROP TABLE unsorted")
            session.run("CHECKPOINT")
        partial.rename(path)

    def connect(self) -> Session:
        session = self.open(self.path())
        session.run("SET search_path = 'main,declared'; SET integer_division = true;"
                    "SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
        return session

    def processes(self, session: Session) -> list[int]:
        return [session.process.pid]

    @contextmanager
    def time_limit(self, session: Session) -> Iterator[None]:
        timer = threading.Timer(self.settings.timeout, session.process.kill)
        with super().time_limit(session):
            timer.start()
            try:
                yield
            finally:
                timer.cancel()


class PostgresContestant(Contestant):
    """Has a database of its own, whose comment is the fingerprint of what is loaded."""

    def __init__(self, bench: Bench, suite: Suite) -> None:
        super().__init__(bench, suite)
        self.locale = "en_US.UTF-8" if self.settings.defaults else "C"
        self.database = f"bench_{self.name}_{self.locale[:2].lower()}_{suite.name}"[:63]

    def load(self, session: Postgres) -> None:
        raise NotImplementedError

    def copy(self, session: Postgres, table: str) -> None:
        """Through the client, as the server's user may be unable to read the folder."""
        session.run(f"\\copy {table} FROM {literal(self.suite.tables[table])} (FORMAT csv)")

    def prepare(self) -> None:
        admin, fingerprint = self.bench.txtable, self.suite.fingerprint()
        if admin.run("SELECT shobj_description(oid, 'pg_database') FROM pg_database "
                     f"WHERE datname = {literal(self.database)}").rows == [[fingerprint]]:
            return
        progress(f"loading {self.suite.name} into {self.name}")
        admin.run(f"DROP DATABASE IF EXISTS {self.database}; CREATE DATABASE {self.database} "
                  f"TEMPLATE template0 LOCALE {literal(self.locale)}")
        with closing(Postgres(self.name, self.database)) as session:
            self.load(session)
        admin.run(f"COMMENT ON DATABASE {self.database} IS {literal(fingerprint)}")

    def connect(self) -> Session:
        session = Postgres(self.name, self.database)
        if not self.settings.defaults:
            session.run("SET work_mem = '256MB'")
        return session

    def processes(self, session: Session) -> list[int]:
        return [int(pid) for pid, in self.bench.txtable.run(
            f"SELECT pid FROM pg_stat_activity WHERE datname = {literal(self.database)} "
            "AND backend_type IN ('client backend', 'parallel worker')").rows]

    @contextmanager
    def time_limit(self, session: Session) -> Iterator[None]:
        session.run(f"SET statement_timeout = '{self.settings.timeout}s'")
        with super().time_limit(session):
            yield


class TxtableContestant(PostgresContestant):
    name = TXTABLE

    def load(self, session: Postgres) -> None:
        session.run("CREATE EXTENSION txtable; SET default_table_access_method = txtable;"
                    + self.suite.schema)
        for table in self.suite.tables:
            session.run(f"ALTER TABLE {table} SET (auto_maintenance = off)")
            self.copy(session, table)
            session.run(f"SELECT txtable.compact({literal(table)}); ANALYZE {table}")


class HeapContestant(PostgresContestant):
    name = HEAP

    def load(self, session: Postgres) -> None:
        session.run("CREATE EXTENSION pg_prewarm SCHEMA public; SET maintenance_work_mem = '1GB';"
                    + self.suite.schema)
        for table in self.suite.tables:
            session.run(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
            self.copy(session, table)
            for index, in session.run("SELECT indexrelid::regclass FROM pg_index WHERE indrelid = "
                                      f"{literal(table)}::regclass AND indisprimary").rows:
                session.run(f"ANALYZE {table}; CLUSTER {table} USING {index}")
            session.run(f"VACUUM (ANALYZE) {table}")

    def prepare(self) -> None:
        """Also fills shared buffers, which a large sequential scan does not."""
        super().prepare()
        with closing(Postgres(self.name, self.database)) as session:
            session.run("SELECT sum(pg_prewarm(oid)) FROM pg_class WHERE relkind IN ('r', 'i') "
                        "AND relnamespace = current_schema::regnamespace")


def contestants(bench: Bench, suite: Suite) -> dict[str, Contestant]:
    kinds: dict[str, type[Contestant]] = {
        TXTABLE: TxtableContestant, HEAP: HeapContestant, DUCKDB: DuckDBContestant}
    return {engine.name: kinds[engine.name](bench, suite) for engine in bench.engines}
