"""Sessions with the three contestants, through their own command-line programs."""

import csv
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from .answers import Rows, first_difference

TXTABLE = "txtable"
HEAP = "heap"
DUCKDB = "duckdb"

NULL = "<null>"
END_MARK = "end-of-answer"


class BenchError(Exception):
    """A statement failed, or two engines disagreed."""


class Timed(NamedTuple):
    seconds: float
    rows: Rows


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Session:
    """A client that stays open, so that only a statement's round trip is timed."""

    def __init__(self, name: str, command: list[str], echo: str) -> None:
        self.name = name
        self.echo = echo
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def run(self, sql: str) -> Timed:
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is not None:
            raise BenchError(f"the session with {self.name} has ended")
        lines: list[str] = []
        start = time.perf_counter()
        self.process.stdin.write(f"{sql.rstrip().rstrip(';')};\n{self.echo} {END_MARK}\n")
        self.process.stdin.flush()
        for line in self.process.stdout:
            if line.rstrip() == END_MARK:
                seconds = time.perf_counter() - start
                return Timed(seconds, [row or [""] for row in csv.reader(lines)])
            lines.append(line)
        raise BenchError(f"{self.name} failed on: {sql}")

    def value(self, sql: str) -> str:
        return self.run(sql).rows[0][0]

    def number(self, sql: str) -> float:
        return float(self.value(sql))

    def close(self) -> None:
        self.process.communicate()

    def create(self, table: str, columns: str, options: str = "") -> None:
        """Replaces the table.  The options are for txtable alone."""
        self.run(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns})")

    def copy_statement(self, table: str, path: Path) -> str:
        return f"COPY {table} FROM {literal(path)} (FORMAT csv, HEADER false)"

    def copy(self, table: str, path: Path) -> float:
        return self.run(self.copy_statement(table, path)).seconds

    def load(self, table: str, columns: str, key: str, path: Path, options: str = "") -> None:
        """Makes a table ready for queries, for loads that are not measured."""
        self.load_unique(table, columns, key, path, options)
        self.sort(table, key)
        self.settle(table)

    def load_unique(self, table: str, columns: str, key: str, path: Path,
                    options: str = "") -> float:
        """Times the quickest way to a table with its key, for rows whose keys do not repeat."""
        self.create(table, columns)
        return (self.copy(table, path)
                + self.run(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})").seconds)

    def sort(self, table: str, key: str) -> None:
        """Stores the rows in key order, as txtable does, so that all can prune and join by it."""
        raise NotImplementedError

    def upsert(self, table: str, columns: list[str], source: str) -> str:
        """The engine's best statement for setting these columns; the first one is the key."""
        assignments = ", ".join(f"{column} = EXCLUDED.{column}" for column in columns[1:])
        return (f"INSERT INTO {table} ({', '.join(columns)}) {source} "
                f"ON CONFLICT ({columns[0]}) DO UPDATE SET {assignments}")

    def settle(self, table: str) -> None:
        """Does the maintenance that leaves the table at its best for reading."""
        raise NotImplementedError


class DuckDB(Session):
    def __init__(self, program: str, database: Path) -> None:
        self.program = program
        self.database = database
        self.start()

    def restart(self) -> None:
        """Empties its cache."""
        self.close()
        self.start()

    def start(self) -> None:
        super().__init__(DUCKDB, [self.program, "-batch", "-bail", "-init", "/dev/null", "-csv",
                                  "-noheader", "-nullvalue", NULL, str(self.database)], ".print")
        self.run("SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'")

    def sort(self, table: str, key: str) -> None:
        self.run(f"CREATE TABLE sorted AS FROM {table} ORDER BY {key}; DROP TABLE {table};"
                 f"ALTER TABLE sorted RENAME TO {table};"
                 f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")

    def settle(self, table: str) -> None:
        self.run("CHECKPOINT")


class Postgres(Session):
    """Its unqualified tables are in a schema of its own, so that both kinds take the same SQL."""

    def __init__(self, name: str, database: str) -> None:
        super().__init__(name, ["psql", "-X", "-q", "-t", "--csv", "-v", "ON_ERROR_STOP=1",
                                "-P", f"null={NULL}", "-d", database], "\\echo")
        self.database = database
        self.schema = f"bench_{name}"
        self.run(f"SET client_min_messages = warning; CREATE SCHEMA IF NOT EXISTS {self.schema};"
                 f"SET search_path = {self.schema}, public; SET TimeZone = 'UTC';"
                 "SET DateStyle = ISO")

    def wal_position(self) -> float:
        return self.number("SELECT pg_current_wal_insert_lsn() - '0/0'")

    def size(self, table: str) -> float:
        return self.number(f"SELECT pg_total_relation_size({literal(table)})")

    def checksum(self, table: str) -> Rows:
        return self.run(f"SELECT count(*), bit_xor(hash_record_extended(t, 0)) FROM {table} t").rows


class Heap(Postgres):
    def __init__(self, database: str) -> None:
        super().__init__(HEAP, database)
        self.run("CREATE EXTENSION IF NOT EXISTS pg_prewarm SCHEMA public;"
                 "SET maintenance_work_mem = '1GB'")

    def create(self, table: str, columns: str, options: str = "") -> None:
        super().create(table, columns)
        self.run(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")

    def sort(self, table: str, key: str) -> None:
        self.run(f"ANALYZE {table}; CLUSTER {table} USING {table}_pkey")

    def settle(self, table: str) -> None:
        self.run(f"VACUUM (ANALYZE) {table}")
        self.run(f"SELECT pg_prewarm({literal(table)}); SELECT pg_prewarm(indexrelid) "
                 f"FROM pg_index WHERE indrelid = {literal(table)}::regclass")


class Txtable(Postgres):
    def __init__(self, database: str) -> None:
        super().__init__(TXTABLE, database)

    def create(self, table: str, columns: str, options: str = "") -> None:
        settings = ", ".join(filter(None, ["auto_maintenance = off", options]))
        self.run(f"DROP TABLE IF EXISTS {table};"
                 f"CREATE TABLE {table} ({columns}) USING txtable WITH ({settings})")

    def load_unique(self, table: str, columns: str, key: str, path: Path,
                    options: str = "") -> float:
        self.create(table, f"{columns}, PRIMARY KEY ({key})", options)
        return self.copy(table, path) + self.call("compact", table)

    def sort(self, table: str, key: str) -> None:
        """Its files are in key order already."""

    def upsert(self, table: str, columns: list[str], source: str) -> str:
        return f"INSERT INTO {table} ({', '.join(columns)}) {source}"

    def call(self, function: str, table: str) -> float:
        return self.run(f"SELECT txtable.{function}({literal(table)})").seconds

    def settle(self, table: str) -> None:
        self.call("compact", table)
        self.run(f"ANALYZE {table}")

    def size(self, table: str) -> float:
        return self.number(f"SELECT txtable.table_size({literal(table)})")

    def current_size(self, table: str) -> float:
        return self.number(f"SELECT sum(bytes) FROM txtable.files({literal(table)}) WHERE current")

    def size_without_history(self, table: str) -> float:
        self.run(f"ALTER TABLE {table} SET (retention = '0')")
        self.call("expire", table)
        self.run(f"ALTER TABLE {table} RESET (retention)")
        return self.size(table)

    def version(self, table: str) -> str:
        return self.value(f"SELECT txtable.latest_version({literal(table)})")


def compare_answers(question: str, answers: dict[str, Rows]) -> None:
    (first, expected), *others = answers.items()
    for name, rows in others:
        if difference := first_difference(rows, expected):
            raise BenchError(f"unlike {first}, {name} gave {difference}: {question}")
