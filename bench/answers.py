"""Decides whether two engines gave the same answer, as far as SQL settles it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable

from .sqltext import expose_keys

Row = list[str]
Rows = list[Row]

INTEGER = re.compile(r"-?\d+")
FRACTION = re.compile(r"-?\d+(\.\d+|(\.\d+)?e[-+]?\d+)")
SPELLINGS = {"true": "t", "false": "f"}


def plain(value: str) -> str:
    """Only PostgreSQL pads char(n), and the two spell booleans differently."""
    return SPELLINGS.get(value) or value.rstrip(" ")


def same_value(left: str, right: str) -> bool:
    """Integers and text must be equal; fractions may differ by the order of summing."""
    if plain(left) == plain(right):
        return True
    if not FRACTION.fullmatch(left) and not FRACTION.fullmatch(right):
        return False
    try:
        return math.isclose(float(left), float(right), rel_tol=1e-11, abs_tol=1e-15)
    except ValueError:
        return False


def same_row(left: Row, right: Row) -> bool:
    return len(left) == len(right) and all(map(same_value, left, right))


def first_difference(rows: Rows, expected: Rows) -> str | None:
    if len(rows) != len(expected):
        return f"{len(rows)} rows instead of {len(expected)}"
    return next((f"{row} instead of {wanted}" for row, wanted in zip(rows, expected)
                 if not same_row(row, wanted)), None)


def columns_where(rows: Rows, test: Callable[[str], object]) -> list[int]:
    return [index for index, column in enumerate(zip(*rows)) if all(map(test, column))]


def first_missing(rows: Rows, candidates: Rows) -> Row | None:
    """A row that is not among the candidates, each of which counts once."""
    exact = columns_where(rows + candidates, lambda value: not FRACTION.fullmatch(value))
    unused: dict[tuple[str, ...], Rows] = defaultdict(list)
    for row in candidates:
        unused[tuple(plain(row[index]) for index in exact)].append(row)
    for row in rows:
        alike = unused[tuple(plain(row[index]) for index in exact)]
        match = next((index for index, other in enumerate(alike) if same_row(row, other)), None)
        if match is None:
            return row
        del alike[match]
    return None


def narrowed(sql: str, rows: Rows, expected: Rows) -> str:
    """Leaves out most of the query's rows that cannot be among `rows`: there may be millions."""
    names = ", ".join(f"c{index}" for index in range(len(rows[0])))
    tests = [f"CAST(c{index} AS text) IN ({', '.join({repr(row[index]) for row in rows})})"
             for index in columns_where(rows + expected, INTEGER.fullmatch)]
    return (f"WITH uncut({names}) AS ({sql}) "
            f"SELECT * FROM uncut WHERE {' AND '.join(tests) or 'true'}")


def fault(sql: str, rows: Rows, expected: Rows, ask: Callable[[str], Rows]) -> str | None:
    """What is wrong with `rows`, given the `expected` answer of the engine that `ask` queries.

    Rows that sort alike may come in any order, and a LIMIT may keep any of them.  So each row must
    have the sort keys that belong in its place, and be one that the query gives without its LIMIT.
    """
    difference = first_difference(rows, expected)
    if not difference or len(rows) != len(expected) or len(rows[0]) != len(expected[0]):
        return difference
    query = expose_keys(sql)
    if not query:
        return difference
    places = expected if query.whole == sql else ask(query.whole)
    keyed = [row + place[len(row):] for row, place in zip(rows, places)]
    for row, place in zip(keyed, places):
        if not all(same_value(row[key], place[key]) for key in query.keys):
            return f"{row} instead of {place}"
    candidates = ask(narrowed(query.uncut, keyed, places)) if query.uncut else places
    missing = first_missing(keyed, candidates)
    return f"{missing}, which is not a row of the answer" if missing else None
