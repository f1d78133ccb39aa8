"""Where PostgreSQL keeps each of its suites, and which tests they have."""

import re
from dataclasses import dataclass
from pathlib import Path

from transcripts import read_lines


@dataclass
class Suite:
    name: str
    form: str  # scripts, specs or tap
    directory: Path
    tests: list[str]


def scheduled(schedule: Path) -> list[str]:
    lines = [line for line in read_lines(schedule) if line.startswith("test:")]
    return [test for line in lines for test in line.split()[1:]]


def listed(makefile: Path, variable: str) -> list[str]:
    text = makefile.read_text().replace("\\\n", " ")
    words = re.findall(rf"^{variable} = (.*)", text, re.M)[0].split()
    return [word for word in words if not word.startswith("$")]


def find_suite(name: str, source: Path) -> Suite:
    if name.startswith("decoding"):
        directory = source / "contrib/test_decoding"
        form, variable = ("scripts", "REGRESS") if name == "decoding" else ("specs", "ISOLATION")
        return Suite(name, form, directory, listed(directory / "Makefile", variable))
    directory = source / "src/test" / name
    if name == "regress":
        return Suite(name, "scripts", directory, scheduled(directory / "parallel_schedule"))
    if name == "isolation":
        return Suite(name, "specs", directory, scheduled(directory / "isolation_schedule"))
    return Suite(name, "tap", directory, sorted(path.stem for path in directory.glob("t/*.pl")))
