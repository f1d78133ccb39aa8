"""Sections on other data than the orders table: real flights, and a schema for joins."""

import shutil
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

from .engines import DUCKDB, DuckDB, literal
from .figures import Section, Target, better, within
from .harness import Bench, Unavailable, geometric, progress, read_queries
from .orders import Orders

FLIGHTS_PACKAGE = "vega-datasets@3.2.1"
FLIGHT_COLUMNS = "id int, date timestamp, delay int, distance int, origin text, destination text"


def report_queries(bench: Bench, section: Section, label: str, file: str, runs: int,
                   overall: list[Target], each: list[Target]) -> None:
    progress("querying")
    times = bench.time_queries(read_queries(file), runs)
    section.add(label, "ms", geometric(times.values()), *overall, headline=True)
    for name, seconds in times.items():
        section.add(f"- {name}", "ms", seconds, *each)


def flights_file(bench: Bench) -> Path:
    """The flights as CSV, numbered; no more of them than the row count asks for."""
    settings, rows = bench.settings, min(bench.rows, 3_000_000)
    path = settings.data / f"flights-{rows}.csv"
    parquet = settings.data / "flights-3m.parquet"
    if path.exists():
        return path
    if not settings.duckdb or not shutil.which("npm"):
        raise Unavailable("it needs npm to fetch the flights, and DuckDB to convert them")
    if not parquet.exists():
        progress(f"fetching {FLIGHTS_PACKAGE}")
        archive = subprocess.run(["npm", "pack", "--silent", FLIGHTS_PACKAGE], cwd=settings.work,
                                 check=True, text=True, stdout=subprocess.PIPE).stdout.strip()
        with tarfile.open(settings.work / archive) as package:
            member = package.extractfile(f"package/data/{parquet.name}")
            assert member
            parquet.write_bytes(member.read())
    partial = path.with_suffix(".partial")
    with closing(DuckDB(settings.duckdb, Path(":memory:"))) as duckdb:
        duckdb.run("COPY (SELECT file_row_number + 1, date, delay, distance, origin, destination "
                   f"FROM read_parquet({literal(parquet)}, file_row_number = true) "
                   f"ORDER BY 1 LIMIT {rows}) TO {literal(partial)} (FORMAT csv, HEADER false)")
    return partial.rename(path)


def flights(orders: Orders, section: Section) -> None:
    bench = orders.bench
    path = flights_file(bench)
    for engine in bench.engines:
        engine.load("flights", FLIGHT_COLUMNS, "id", path)
    report_queries(bench, section, "queries on flights", "flights.sql", 0,
                   [within(1, DUCKDB, aim="0.6")], [])
    section.add("size", "MB", {engine.name: engine.size("flights") for engine in bench.postgres})


def joins(orders: Orders, section: Section) -> None:
    bench = orders.bench
    sales = bench.rows // 10
    counts = {"sales": sales, "customers": sales // 10, "parts": sales // 8}
    for heading, query in read_queries("joins-data.sql").items():
        table, key, columns = heading.split(" | ")
        for name, count in counts.items():
            query = query.replace(f":{name}", str(count))
        path = bench.generate(table, query)
        for engine in bench.engines:
            engine.load(table, columns, key, path, f"bucket_key = '{key.split(',')[0]}'")
    report_queries(bench, section, "joins in the manner of TPC-H", "joins.sql", 3, [], [better(1)])
    items = bench.txtable.number("SELECT count(*) FROM item")
    section.notes.append(f"{sales:,} sales have {items:,.0f} line items.")
