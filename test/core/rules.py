"""The differences from heap that can be recognized without reading them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from transcripts import Piece

LIMITS = Path(__file__).parent / "../../docs/limits.md"
REFUSAL = re.compile(r"ERROR:  (.*?) is not supported on txtable table")
NOTICE = re.compile(
    r'WARNING:  index ".*" has no effect on txtable table'
    r'|WARNING:  tablespace ".*" will not hold the files of txtable table'
    r'|WARNING:  publication ".*" will not carry changes of txtable table'
    r"|HINT:  The options of a txtable table are"
)
SERIALIZATION_FAILURE = "could not serialize access due to read/write dependencies"
ROW_COUNTS = r"Tuples( Inserted)?:|Conflicting Tuples:"
NO_NOTICE = r"^(?!(\w+: )?NOTICE:)"


@dataclass
class Difference:
    test: str
    ours: Piece
    heap: list[str]

    # The step's transaction fails to serialize on txtable, as do all that fail on heap.
    in_victim: bool = False


def refused_feature(output: list[str]) -> Optional[str]:
    return next((match[1] for match in map(REFUSAL.search, output) if match), None)


def is_listed(feature: str) -> bool:
    """Whether docs/limits.md has the refusal, less any name or type at its end."""
    words = re.sub(r'( of type .*| ".*)', "", feature)
    return words.lower() in LIMITS.read_text().lower()


def without_notices(output: list[str]) -> list[str]:
    kept = []
    in_notice = False
    for line in output:
        in_notice = bool(NOTICE.search(line)) or in_notice and line.startswith(("DETAIL:", "HINT:"))
        if not in_notice:
            kept.append(line)
    return kept


def without_default_engine(output: list[str]) -> list[str]:
    """psql's description of a table, less the option that every txtable table has."""
    lines = [re.sub(r"^(Options:.*?),? merge_engine=strict$", r"\1", line) for line in output]
    return [line for line in lines if line != "Options:"]


def errors(output: list[str]) -> list[str]:
    return lines_like("ERROR:  ", output)


def is_plan(output: list[str]) -> bool:
    """From EXPLAIN, or from one of the suite's functions that filter its output."""
    return bool(lines_like(r"^ *(QUERY PLAN|explain_\w+) *$", output)) and not errors(output)


def lines_like(pattern: str, output: list[str]) -> list[str]:
    return [line.strip() for line in output if re.search(pattern, line)]


def orders_its_result(statement: str) -> bool:
    count = 1
    while count:
        statement, count = re.subn(r"\([^()]*\)", " ", statement)
    return re.search(r"\border\s+by\b", statement, re.IGNORECASE) is not None


def without_ctids(output: list[str]) -> list[str]:
    """The rows in any order, less their ctids and the padding that depends on those."""
    return sorted(re.sub(r"\(\d+,\d+\)| |^[-+]+$", "", line) for line in output)


def fails_to_serialize(output: list[str]) -> bool:
    return bool(lines_like(SERIALIZATION_FAILURE, output))


def serialization_victims(sessions: dict[str, str], steps: list[Piece]) -> set[str]:
    return {sessions[step.step_name()] for step in steps if fails_to_serialize(step.output)}


def kind_by_rule(difference: Difference) -> Optional[str]:
    feature = refused_feature(difference.ours.output)
    ours = without_notices(difference.ours.output)
    heap = difference.heap
    if feature is not None:
        return "refusal" if is_listed(feature) else None
    if ours == heap:
        return "notice"
    if without_default_engine(ours) == heap:
        return "stated"
    if difference.in_victim and (fails_to_serialize(ours) or fails_to_serialize(heap)):
        return "stated"
    if is_plan(ours) and is_plan(heap):
        return "plan text" if lines_like(ROW_COUNTS, ours) == lines_like(ROW_COUNTS, heap) else None
    if sorted(ours) == sorted(heap) and (
        not orders_its_result(difference.ours.statement)
        or lines_like(NO_NOTICE, ours) == lines_like(NO_NOTICE, heap)
    ):
        return "row order"
    if "ctid" in difference.ours.statement and without_ctids(ours) == without_ctids(heap):
        return "physical"
    return None
