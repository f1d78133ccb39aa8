"""Runs sections of the benchmark on the server that the PG* variables name, or reports on them.

The server must be on this machine.  Its database txtable_bench is replaced.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from . import bulk, chart, datasets, mirror, preload, report, small, upkeep
from .engines import DUCKDB, HEAP, BenchError
from .figures import NAMES, Section
from .harness import Bench, Settings, Unavailable, progress
from .orders import Orders

ROOT = Path(__file__).resolve().parent.parent

# In the order in which they run, which lets them share the orders table.
SECTIONS: dict[str, tuple[str, Callable[[Orders, Section], None]]] = {
    "scans": ("Scans", bulk.scans),
    "writes": ("Loads, batch upserts and size", bulk.writes),
    "buckets": ("Bucket-local queries, with work_mem at 4 MB", bulk.buckets),
    "transactions": ("Small transactions", small.transactions),
    "commits": ("A long history", small.commits),
    "incremental": ("Incremental queries", upkeep.incremental),
    "workers": ("Background workers", upkeep.workers),
    "flights": ("Real data: US flights", datasets.flights),
    "joins": ("Joins", datasets.joins),
    "apply": ("As a logical subscriber", mirror.apply),
    "preload": ("Heap tables on a server that preloads txtable", preload.preload),
    "scale": ("Ten times the rows", bulk.scale),
    "soak": ("Soak", upkeep.soak),
}
LONG_SECTIONS = ("scale", "soak")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=5_000_000)
    add("--sections", nargs="+", choices=SECTIONS,
        default=[name for name in SECTIONS if name not in LONG_SECTIONS])
    add("--engines", nargs="+", choices=NAMES, default=[HEAP, DUCKDB], help="txtable always runs")
    add("--runs", type=int, default=5, help="timed runs of each query")
    add("--rounds", type=int, default=3, help="runs of each load, batch and pgbench script")
    add("--soak-seconds", type=int, default=600)
    add("--data", type=Path, default=Path(tempfile.gettempdir()) / "txtable-bench-data",
        help="keeps generated files; the server must be able to read it")
    add("--results", type=Path, help="keeps each section's figures (default: build/bench/ROWS)")
    add("--duckdb", default="duckdb", help="DuckDB's command-line program")
    add("--publisher", help="connection string of a second server, for the apply section")
    add("--report", action="store_true", help="only write the kept figures into docs/")
    arguments = parser.parse_args()
    if arguments.rows < 10_000 or min(arguments.runs, arguments.rounds, arguments.soak_seconds) < 1:
        parser.error("--rows must be at least 10000, and the other numbers at least 1")
    arguments.results = arguments.results or ROOT / "build" / "bench" / str(arguments.rows)
    return arguments


def run_sections(settings: Settings, names: list[str], results: Path) -> None:
    with closing(Bench(settings)) as bench:
        orders = Orders(bench)
        sections = [Section(name, title, bench.describe())
                    for name, (title, _) in SECTIONS.items() if name in names]
        for section in sections:
            progress(f"section {section.name}")
            try:
                SECTIONS[section.name][1](orders, section)
                section.save(results)
            except Unavailable as reason:
                section.notes.append(f"Not run: {reason}.")
            print(report.markdown(section), flush=True)
    print(report.summary(sections))


def kept_sections(results: Path) -> list[Section]:
    return [Section.read(path) for name in SECTIONS if (path := results / f"{name}.json").exists()]


def main() -> None:
    arguments = parse_arguments()
    picture = (ROOT / "docs" if arguments.report else arguments.results) / "benchmarks.svg"
    if not arguments.report:
        with tempfile.TemporaryDirectory() as work:
            run_sections(Settings(
                arguments.rows, arguments.runs, arguments.rounds, arguments.soak_seconds,
                arguments.engines, arguments.data.resolve(), Path(work),
                shutil.which(arguments.duckdb), arguments.publisher),
                arguments.sections, arguments.results)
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
