"""Sorts the differences between txtable and heap in PostgreSQL's own test suites.

    classify.py tests SUITE SOURCE                 lists the suite's tests
    classify.py scripts SUITE SOURCE SCRIPTS       writes the SQL scripts to run
    classify.py control SUITE SOURCE KEPT SCRIPTS  makes the statements that txtable refused fail in
                                                   SCRIPTS, for the run on heap
    classify.py count SUITE SOURCE KEPT            prints the counts, and fails on any difference
                                                   that is of no allowed kind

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
from suites import Suite, find_suite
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
TAP_RESULT = re.compile(r"s\) ((?:not )?ok) (\d+)(.*)")
TAP_PLAN = re.compile(r"s\) 1\.\.\d+")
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


def script_of(suite: Suite, test: str) -> list[str]:
    return with_copies_ended(read_lines(suite.directory / f"sql/{test}.sql"))


def write_scripts(suite: Suite, scripts: Path) -> None:
    for test in suite.tests:
        write_lines(scripts / f"{test}.sql", script_of(suite, test))


def write_control(suite: Suite, kept: Path, scripts: Path) -> None:
    for test in suite.tests:
        script = script_of(suite, test)
        transcript = read_lines(kept / f"{suite.name}-txtable/{test}.out")
        for number, output in outputs_by_line(script, transcript).items():
            if refused_feature(output) is not None:
                script[number] = code_of(script[number]).removesuffix(";") + " 0 0;"
        write_lines(scripts / f"{test}.sql", script)
        write_lines(kept / f"{suite.name}-txtable/{test}.control", script)


def script_pieces(suite: Suite, kept: Path) -> Iterator[Difference]:
    for test in suite.tests:
        script = script_of(suite, test)
        control = read_lines(kept / f"{suite.name}-txtable/{test}.control")
        ours = outputs_by_line(script, read_lines(kept / f"{suite.name}-txtable/{test}.out"))
        heap = outputs_by_line(control, read_lines(kept / f"{suite.name}-heap/{test}.out"))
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


def spec_pieces(suite: Suite, kept: Path) -> Iterator[Difference]:
    for test in suite.tests:
        transcript = read_lines(kept / f"{suite.name}-txtable/{test}.out")
        variants = [read_lines(path) for path in suite.directory.glob(f"expected/{test}_[0-9].out")]
        expected = read_lines(suite.directory / f"expected/{test}.out")
        ours = permutations(transcript)
        heap = permutations(transcript if transcript in variants else expected)
        failed_setup = [line for line in transcript if line.startswith("setup failed:")]
        if failed_setup:
            yield Difference(test, Piece("", "setup", failed_setup), [])
            continue
        sessions = sessions_of_steps(read_lines(suite.directory / f"specs/{test}.spec"))
        for name in ours | heap:
            yield from compare_permutation(test, sessions, ours.get(name, []), heap.get(name, []))


def tap_pieces(suite: Suite, kept: Path) -> Iterator[Difference]:
    """On heap every check passes, and every script runs to its end."""
    for test in suite.tests:
        path = kept / f"{suite.name}-txtable/regress_log_{test}"
        log = read_lines(path) if path.exists() else ["not run, since another test bailed out"]
        for found in filter(None, map(TAP_RESULT.search, log)):
            yield Difference(test, Piece(found[2], found[3], [found[1]]), ["ok"])
        if not any(map(TAP_PLAN.search, log)):
            yield Difference(test, Piece("", "ends early", errors(log) or log[-20:]), [])


PIECES = {"scripts": script_pieces, "specs": spec_pieces, "tap": tap_pieces}


def server_faults(suite: Suite, kept: Path) -> list[str]:
    """Crashes, and internal errors beyond those that the suite provokes on heap as well."""

    def messages(lines: Iterable[str]) -> set[str]:
        return {re.sub(r"\d+", "N", line.split(":  ", 1)[1]) for line in lines}

    log = read_lines(kept / f"{suite.name}-txtable/server.log")
    internal = messages(filter(INTERNAL_ERROR.match, log))
    if suite.form == "scripts":
        heap_log = read_lines(kept / f"{suite.name}-heap/server.log")
        internal -= messages(filter(INTERNAL_ERROR.match, heap_log))
        log += heap_log
    for path in suite.directory.glob("expected/*.out") if suite.form == "specs" else []:
        internal -= messages(errors(read_lines(path)))
    return [*filter(CRASH.search, log), *sorted(internal)]


def show(difference: Difference) -> None:
    print(f"--- {difference.test} @ {difference.ours.place}: {difference.ours.statement}")
    lines = list(difflib.unified_diff(difference.heap, difference.ours.output, lineterm="", n=1))
    print("\n".join(lines[3:40]))


def classify(suite: Suite, kept: Path) -> bool:
    reviewed = read_reviewed(suite.name)
    unused = set(reviewed)
    counts: Counter[str] = Counter()
    for piece in PIECES[suite.form](suite, kept):
        kind = "same" if piece.ours.output == piece.heap else kind_by_rule(piece)
        if kind is None:
            entries = [entry for entry in reviewed if covers(entry, piece)]
            unused.difference_update(entries)
            kind = entries[0].kind if entries else "unexplained"
        if kind == "unexplained":
            show(piece)
        counts[kind] += 1

    faults = server_faults(suite, kept)
    for fault in faults:
        print(f"--- server log: {fault}")
    for entry in sorted(unused, key=reviewed.index):
        print(f"not needed in this run: {entry.test} @ {entry.fragment}")
    kinds = ("same", *KINDS, "unexplained")
    print(f"{suite.name}: " + ", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    print(f"{suite.name}: {len(faults)} crashes and internal errors")
    return not faults and counts["unexplained"] == 0


def main(arguments: list[str]) -> int:
    sys.stdout = open(sys.stdout.fileno(), "w", errors="replace", closefd=False)
    if len(arguments) < 3:
        sys.exit(__doc__)
    command = arguments[0]
    suite = find_suite(arguments[1], Path(arguments[2]))
    paths = [Path(argument) for argument in arguments[3:]]
    if command == "tests":
        print("\n".join(suite.tests))
    elif command == "scripts":
        write_scripts(suite, *paths)
    elif command == "control":
        write_control(suite, *paths)
    elif command == "count":
        return 0 if classify(suite, *paths) else 1
    else:
        sys.exit(__doc__)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
