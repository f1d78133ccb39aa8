"""Sorts the differences between txtable and heap in PostgreSQL's own test suites.

    classify.py scripts SOURCE SCRIPTS         writes the regression scripts to run
    classify.py control SOURCE KEPT SCRIPTS    makes the statements that txtable refused fail in
                                               SCRIPTS, for the run on heap
    classify.py regress|isolation SOURCE KEPT  prints the counts, and fails on any difference that
                                               is of no allowed kind

A difference is recognized by one of the rules in rules.py, or is listed with its reason in
reviewed-SUITE.txt.
"""

import difflib
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Optional

from rules import (
    Difference,
    errors,
    kind_by_rule,
    refused_feature,
    serialization_victims,
    without_notices,
)
from transcripts import (
    Piece,
    code_of,
    outputs_by_line,
    permutations,
    read_lines,
    sessions_of_steps,
    statement_ending_at,
    with_copies_ended,
    write_lines,
)

KINDS = ("row order", "plan text", "physical", "notice", "stated", "refusal")
HERE = Path(__file__).parent
INTERNAL_ERROR = re.compile(r"XX0.. [^ ]*: (ERROR|FATAL):  ")
TABLE_FRAME = re.compile(r"[-+]+|\(\d+ rows?\)")
CRASH = re.compile(r"terminated by signal|TRAP:|PANIC:")


@dataclass(frozen=True)
class Reviewed:
    kind: str
    test: str
    fragment: str
    pattern: Optional[str]


def read_reviewed(suite: str) -> list[Reviewed]:
    """Reads lines "kind: reason", each followed by indented lines "test @ fragment [@ pattern]"."""
    entries = []
    kind = ""
    for line in read_lines(HERE / f"reviewed-{suite}.txt"):
        if line.startswith("\t"):
            test, fragment, *pattern = line.strip().split(" @ ")
            entries.append(Reviewed(kind, test, fragment, pattern[0] if pattern else None))
        elif line and not line.startswith(("#", " ")):
            kind = line.split(":")[0]
            if kind not in KINDS:
                sys.exit(f"reviewed-{suite}.txt: no kind {kind!r}")
    return entries


def covers(entry: Reviewed, difference: Difference) -> bool:
    """With a pattern, each new line must match it.  Without one, none may be an error."""
    heap = {" ".join(line.split()) for line in difference.heap}
    added = [" ".join(line.split()) for line in without_notices(difference.ours.output)]
    added = [line for line in added if line not in heap and not TABLE_FRAME.fullmatch(line)]
    if entry.test != difference.test:
        return False
    if entry.fragment not in f"{difference.ours.place}: {difference.ours.statement}":
        return False
    if entry.pattern is None:
        return not errors(added)
    return all(re.search(entry.pattern, line) for line in added)


def regress_tests(source: Path) -> list[str]:
    return scheduled(source / "src/test/regress/parallel_schedule")


def scheduled(schedule: Path) -> list[str]:
    lines = [line for line in read_lines(schedule) if line.startswith("test:")]
    return [test for line in lines for test in line.split()[1:]]


def script_of(source: Path, test: str) -> list[str]:
    return with_copies_ended(read_lines(source / f"src/test/regress/sql/{test}.sql"))


def write_scripts(source: Path, scripts: Path) -> None:
    for test in regress_tests(source):
        write_lines(scripts / f"{test}.sql", script_of(source, test))


def write_control(source: Path, kept: Path, scripts: Path) -> None:
    for test in regress_tests(source):
        script = script_of(source, test)
        transcript = read_lines(kept / f"regress-txtable/{test}.out")
        for number, output in outputs_by_line(script, transcript).items():
            if refused_feature(output) is not None:
                script[number] = code_of(script[number]).removesuffix(";") + " 0 0;"
        write_lines(scripts / f"{test}.sql", script)
        write_lines(kept / f"regress-txtable/{test}.control", script)


def regress_pieces(source: Path, kept: Path) -> Iterator[Difference]:
    for test in regress_tests(source):
        script = script_of(source, test)
        control = read_lines(kept / f"regress-txtable/{test}.control")
        ours = outputs_by_line(script, read_lines(kept / f"regress-txtable/{test}.out"))
        heap = outputs_by_line(control, read_lines(kept / f"regress-heap/{test}.out"))
        for number, line in enumerate(script):
            if number in ours or number in heap or code_of(line).endswith(";"):
                statement = statement_ending_at(script, number)
                piece = Piece(f"line {number + 1}", statement, ours.get(number, []))
                yield Difference(test, piece, heap.get(number, []))


def flatten(steps: list[Piece]) -> list[str]:
    return [line for step in steps for line in (step.statement, *step.output) if line]


def compare_permutation(
    test: str, sessions: dict[str, str], ours: list[Piece], heap: list[Piece]
) -> Iterator[Difference]:
    """Step by step if both ran the same steps with the same waits; otherwise as a whole."""
    whole = Difference(test, Piece((ours or heap)[0].place, "", flatten(ours)), flatten(heap))
    if (
        [step.statement for step in ours] != [step.statement for step in heap]
        or refused_feature(whole.ours.output) is not None
        or any(" NOTICE:" in line for line in whole.ours.output)
    ):
        yield whole
        return
    victims = serialization_victims(sessions, ours)
    if not victims >= serialization_victims(sessions, heap):
        victims = set()
    for step, twin in zip(ours, heap):
        yield Difference(test, step, twin.output, sessions.get(step.step_name()) in victims)


def isolation_pieces(source: Path, kept: Path) -> Iterator[Difference]:
    suite = source / "src/test/isolation"
    for test in scheduled(suite / "isolation_schedule"):
        transcript = read_lines(kept / f"isolation-txtable/{test}.out")
        variants = [read_lines(path) for path in sorted(suite.glob(f"expected/{test}_[0-9].out"))]
        expected = read_lines(suite / f"expected/{test}.out")
        ours = permutations(transcript)
        heap = permutations(transcript if transcript in variants else expected)
        failed_setup = [line for line in transcript if line.startswith("setup failed:")]
        if failed_setup:
            yield Difference(test, Piece("", "setup", failed_setup), [])
            continue
        sessions = sessions_of_steps(read_lines(suite / f"specs/{test}.spec"))
        for name in ours | heap:
            yield from compare_permutation(test, sessions, ours.get(name, []), heap.get(name, []))


def server_faults(suite: str, source: Path, kept: Path) -> list[str]:
    """Crashes, and internal errors beyond those that the suite provokes on heap as well."""

    def messages(lines: Iterable[str]) -> set[str]:
        return {re.sub(r"\d+", "N", line.split(":  ", 1)[1]) for line in lines}

    log = read_lines(kept / f"{suite}-txtable/server.log")
    internal = messages(filter(INTERNAL_ERROR.match, log))
    if suite == "regress":
        heap_log = read_lines(kept / "regress-heap/server.log")
        internal -= messages(filter(INTERNAL_ERROR.match, heap_log))
        log += heap_log
    else:
        for path in source.glob("src/test/isolation/expected/*.out"):
            internal -= messages(errors(read_lines(path)))
    return [*filter(CRASH.search, log), *sorted(internal)]


def show(difference: Difference) -> None:
    print(f"--- {difference.test} @ {difference.ours.place}: {difference.ours.statement}")
    lines = list(difflib.unified_diff(difference.heap, difference.ours.output, lineterm="", n=1))
    print("\n".join(lines[3:40]))


def classify(suite: str, source: Path, kept: Path) -> bool:
    reviewed = read_reviewed(suite)
    unused = set(reviewed)
    counts: Counter[str] = Counter()
    for piece in (regress_pieces if suite == "regress" else isolation_pieces)(source, kept):
        kind = "same" if piece.ours.output == piece.heap else kind_by_rule(piece)
        if kind is None:
            entries = [entry for entry in reviewed if covers(entry, piece)]
            unused.difference_update(entries)
            kind = entries[0].kind if entries else "unexplained"
        if kind == "unexplained":
            show(piece)
        counts[kind] += 1

    faults = server_faults(suite, source, kept)
    for fault in faults:
        print(f"--- server log: {fault}")
    for entry in sorted(unused, key=reviewed.index):
        print(f"not needed in this run: {entry.test} @ {entry.fragment}")
    print(f"{suite}: " + ", ".join(f"{counts[k]} {k}" for k in ("same", *KINDS, "unexplained")))
    print(f"{suite}: {len(faults)} crashes and internal errors")
    return not faults and counts["unexplained"] == 0


def main(arguments: list[str]) -> int:
    sys.stdout = open(sys.stdout.fileno(), "w", errors="replace", closefd=False)
    paths = [Path(argument) for argument in arguments[1:]]
    if arguments[:1] == ["scripts"] and len(paths) == 2:
        write_scripts(*paths)
        return 0
    if arguments[:1] == ["control"] and len(paths) == 3:
        write_control(*paths)
        return 0
    if arguments[:1] in (["regress"], ["isolation"]) and len(paths) == 2:
        return 0 if classify(arguments[0], *paths) else 1
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
