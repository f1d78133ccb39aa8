"""Runs sections of the benchmark on the server that the PG* variables name, or reports on them.

The server must be on this machine.  Its databases txtable_bench and bench_* are replaced.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from . import (bulk, changes, chart, datasets, events, indexes, live, mirror, points, preload,
               publish, report, small, suites, ttl, upkeep)
from .engines import DUCKDB, HEAP, BenchError
from .figures import NAMES, Section
from .folder import read_folder
from .harness import Bench, Settings, Unavailable, progress
from .orders import Orders

ROOT = Path(__file__).resolve().parent.parent

Measure = Callable[[Orders, Section], None]

# In the order in which they run, which lets them share the orders table.
SECTIONS: dict[str, tuple[str, Measure]] = {
    "pageviews": (suites.PAGE_VIEWS.title, suites.page_views),
    "scans": ("Scans", bulk.scans),
    "writes": ("Loads, batch upserts and size", bulk.writes),
    "buckets": ("Bucket-local queries, with work_mem at 4 MB", bulk.buckets),
    "live": ("Scans of a table that is being written", live.live),
    "cold": ("Scans from the disk", live.cold),
    "transactions": ("Small transactions", small.transactions),
    "commits": ("A long history", small.commits),
    "incremental": ("Incremental queries", upkeep.incremental),
    "changes": ("The changes between two versions", changes.changes),
    "patterns": ("Queues, purges, random keys and large values", points.patterns),
    "events": ("Events in any order", events.events),
    "indexes": ("Secondary indexes", indexes.indexes),
    "ttl": ("Rows that expire", ttl.ttl),
    "workers": ("Background workers", upkeep.workers),
    "flights": ("Real data: US flights", datasets.flights),
    "joins": ("Joins", datasets.joins),
    "apply": ("As a logical subscriber", mirror.apply),
    "publish": ("As a logical publisher", publish.published),
    "preload": ("Heap tables on a server that preloads txtable", preload.preload),
    "scale": ("Ten times the rows", bulk.scale),
    "index-scale": ("An index at ten times the rows", indexes.index_scale),
    "soak": ("Soak", upkeep.soak),
    "bucket-counts": ("Other numbers of buckets", live.bucket_counts),
}
LONG_SECTIONS = ("scale", "index-scale", "soak", "bucket-counts")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=5_000_000)
    add("--sections", nargs="+", choices=SECTIONS)
    add("--folders", nargs="+", type=Path, default=[],
        help="suites, each of schema.sql, TABLE.csv and queries/*.sql")
    add("--timeout", type=int, default=60, help="seconds that a suite's query may take")
    add("--defaults", action="store_true",
        help="run suites with the server's own work_mem, in en_US.UTF-8 databases")
    add("--keep", type=Path, help="keeps DuckDB's copies of suites for later runs")
    add("--engines", nargs="+", choices=NAMES, default=[HEAP, DUCKDB], help="txtable always runs")
    add("--runs", type=int, default=5, help="timed runs of each query")
    add("--rounds", type=int, default=3, help="runs of each load, batch and pgbench script")
    add("--soak-seconds", type=int, default=600)
    add("--data", type=Path, default=Path(tempfile.gettempdir()) / "txtable-bench-data",
        help="keeps generated files; the server must be able to read it")
    add("--results", type=Path, help="keeps each section's figures (default: build/bench/ROWS)")
    add("--duckdb", default="duckdb", help="DuckDB's command-line program")
    add("--publisher", help="connection string of a second server, for apply and publish")
    add("--release", help="that of a server with release 1.0, for the changes section")
    add("--small-cache", help="that of one with a small txtable.chunk_cache, for random keys")
    add("--large-cache", help="that of one with a large one, for an index at ten times the rows")
    add("--report", action="store_true", help="only write the kept figures into docs/")
    arguments = parser.parse_args()
    if arguments.rows < 10_000 or min(arguments.runs, arguments.rounds, arguments.soak_seconds,
                                      arguments.timeout) < 1:
        parser.error("--rows must be at least 10000, and the other numbers at least 1")
    if not arguments.sections:
        arguments.sections = ([] if arguments.folders else ["pageviews"] if arguments.defaults
                              else [name for name in SECTIONS if name not in LONG_SECTIONS])
    if arguments.defaults and set(arguments.sections) - {"pageviews"}:
        parser.error("--defaults is only for pageviews and folders")
    arguments.results = arguments.results or ROOT / "build" / "bench" / str(arguments.rows)
    return arguments


def plan_sections(arguments: argparse.Namespace) -> list[tuple[Section, Measure]]:
    def section(name: str, title: str, setting: str, is_suite: bool) -> Section:
        if arguments.defaults:
            title += ", at default settings"
        return Section(suites.section_name(name, arguments.defaults) if is_suite else name, title,
                       setting)

    return [
        *((section(suite.name, suite.about.title, "", True), partial(suites.run_suite, suite))
          for suite in map(read_folder, arguments.folders)),
        *((section(name, title, f"`ROWS={arguments.rows}`; ", name == "pageviews"), measure)
          for name, (title, measure) in SECTIONS.items() if name in arguments.sections)]


def run_sections(settings: Settings, plan: list[tuple[Section, Measure]]) -> None:
    with closing(Bench(settings)) as bench:
        orders = Orders(bench)
        for section, measure in plan:
            progress(f"section {section.name}")
            section.setting += bench.describe()
            try:
                measure(orders, section)
                section.save(settings.results)
            except Unavailable as reason:
                section.notes.append(f"Not run: {reason}.")
            print(report.markdown(section), flush=True)
    print(report.summary([section for section, _ in plan]))


def kept_sections(results: Path) -> list[Section]:
    paths = [*sorted(results.glob("suite-*.json"), key=lambda path: path.stem),
             *(results / f"{name}.json" for name in SECTIONS)]
    return [Section.read(path) for path in paths if path.exists()]


def main() -> None:
    arguments = parse_arguments()
    picture = (ROOT / "docs" if arguments.report else arguments.results) / "benchmarks.svg"
    if not arguments.report:
        with tempfile.TemporaryDirectory() as work:
            run_sections(Settings(
                arguments.rows, arguments.runs, arguments.rounds, arguments.soak_seconds,
                arguments.engines, arguments.data.resolve(), Path(work),
                shutil.which(arguments.duckdb), arguments.publisher, arguments.results,
                arguments.timeout, arguments.defaults, arguments.keep, arguments.release,
                arguments.small_cache, arguments.large_cache), plan_sections(arguments))
    sections = kept_sections(arguments.results)
    if not sections:
        raise BenchError(f"there are no figures in {arguments.results}")
    if arguments.report:
        report.update_page(ROOT / "docs" / "benchmarks.md", sections, picture)
    picture.write_text(chart.draw(sections))
    print(f"The figures are in {arguments.results}, and the chart is {picture}.")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
