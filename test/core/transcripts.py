"""Cuts the output of psql and of the isolation tester into pieces that can be compared."""

import re
from dataclasses import dataclass, field
from pathlib import Path

COPY_FROM_STDIN = re.compile(r"\bfrom\s+std(in|out)\b", re.IGNORECASE)
UNENDED_ECHO = re.compile(r"\\echo -n (.*)")


@dataclass
class Piece:
    """What one statement, or one permutation, printed."""

    place: str
    statement: str
    output: list[str] = field(default_factory=list)

    def step_name(self) -> str:
        return self.statement.removeprefix("step ").split(":")[0]


def read_lines(path: Path) -> list[str]:
    return path.read_bytes().decode("utf-8", "surrogateescape").split("\n")


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_bytes("\n".join(lines).encode("utf-8", "surrogateescape"))


def with_copies_ended(script: list[str]) -> list[str]:
    """Ends the data of each COPY that is expected to fail, and so has none.

    Newer minor releases of psql skip to the end of the data even then.  Without this, a suite that
    is older than the server would lose whole runs of statements.
    """
    result: list[str] = []
    has_data = False
    for line in reversed(script):
        if line == "\\.":
            has_data = True
        elif COPY_FROM_STDIN.search(code_of(line)):
            if not has_data and re.fullmatch(r"(?i)copy\b.*;", code_of(line)):
                result.append("\\.")
            has_data = False
        result.append(line)
    return result[::-1]


def silent_lines(script: list[str]) -> set[int]:
    """The lines that psql may not echo: empty ones, COPY's data, and those with ECHO off."""
    silent = {number for number, line in enumerate(script) if not line}
    copy_start = echo_off = None
    for number, line in enumerate(script):
        if line == "\\." and copy_start is not None:
            silent.update(range(copy_start + 1, number + 1))
        elif COPY_FROM_STDIN.search(line):
            copy_start = number
        elif line.startswith("\\set ECHO "):
            if echo_off is not None:
                silent.update(range(echo_off + 1, number + 1))
            echo_off = None if line.endswith("all") else number
    return silent


def outputs_by_line(script: list[str], transcript: list[str]) -> dict[int, list[str]]:
    """What psql printed after echoing each line of the script."""
    silent = silent_lines(script)
    outputs: dict[int, list[str]] = {}
    current = -1
    for line in transcript:
        if current >= 0 and (unended := UNENDED_ECHO.fullmatch(script[current])):
            line = line.removeprefix(unended[1])
        candidate = current + 1
        while candidate in silent and (not line or script[candidate] != line):
            candidate += 1
        if line and candidate < len(script) and script[candidate] == line:
            current = candidate
        elif line:
            outputs.setdefault(current, []).append(line)

    # Once out of step, the rest of the test would pass for the output of one statement.
    unread = {line for line in script[current + 1 :] if line.endswith(";")}
    if unread.intersection(outputs.get(current, [])):
        raise ValueError(f"lost track of the script at line {current + 1}: {script[current]}")
    return outputs


def code_of(line: str) -> str:
    return re.sub(r"(^|\s|(?<=;))--.*", "", line).rstrip()


def statement_ending_at(script: list[str], last: int) -> str:
    """The statement on one line.  Of one with a body in quotes, this may be only the end."""
    first = last
    while first > 0 and not re.search(r";$|^\\|\\g\w*$", code_of(script[first - 1])):
        first -= 1
    return " ".join(" ".join(code_of(line) for line in script[first : last + 1]).split())


def permutations(transcript: list[str]) -> dict[str, list[Piece]]:
    """The steps of each permutation; what precedes them all is under the empty name."""
    steps = [Piece("", "")]
    result = {"": steps}
    name = ""
    for line in transcript:
        if line.startswith("starting permutation: "):
            name = line.split(": ", 1)[1]
            steps = result.setdefault(name, [])
            steps.append(Piece(name, ""))
        elif line.startswith("step "):
            steps.append(Piece(name, line))
        elif line:
            steps[-1].output.append(line)
    return result


def sessions_of_steps(spec: list[str]) -> dict[str, str]:
    sessions = {}
    session = ""
    for line in spec:
        if match := re.match(r'\s*(session|step)\s+"?(\w+)', line):
            if match[1] == "session":
                session = match[2]
            else:
                sessions[match[2]] = session
    return sessions
