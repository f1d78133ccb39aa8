"""As much reading of SQL as it takes to find a query's ORDER BY and LIMIT."""

import re
from typing import NamedTuple

QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.S)


class Keyed(NamedTuple):
    """A query that also returns, as its last columns, any sort keys that it did not."""
    whole: str
    uncut: str  # without ORDER BY and LIMIT; empty if there is no LIMIT
    keys: list[int]  # the sort keys' positions in a row


def outline(sql: str) -> str:
    """The same positions in lower case, with what is in quotes or parentheses masked."""
    depth, characters = 0, []
    for character in QUOTED_OR_COMMENT.sub(lambda found: "_" * len(found[0]), sql):
        depth += character == "("
        characters.append("_" if depth or not character.isascii() else character.lower())
        depth -= character == ")"
    return "".join(characters)


def split_outside(sql: str, separator: str) -> list[str]:
    """Splits at the separators that are outside quotes and parentheses."""
    cuts = [-1, *(found.start() for found in re.finditer(separator, outline(sql))), len(sql)]
    parts = (sql[start + 1:end].strip() for start, end in zip(cuts, cuts[1:]))
    return [part for part in parts if part]


def statements(script: str) -> list[str]:
    plain = QUOTED_OR_COMMENT.sub(lambda found: found[0] if found[0][0] in "'\"" else " ", script)
    return split_outside(plain, ";")


def find_column(key: str, columns: list[str]) -> int | None:
    """The position of the output column that a sort key names."""
    if key.isdigit():
        return int(key) - 1
    if not re.fullmatch(r'\w+|"[^"]*"', key):
        return None
    for position, column in enumerate(columns):
        if column.endswith("*"):
            break
        if re.search(rf"""(^|^\w+\.|[\w)"']\s+|\)){re.escape(key)}$""", column, re.I):
            return position
    return None


def expose_keys(sql: str) -> Keyed | None:
    """None if the statement, which has no comments, is of a form that is not understood."""
    shape = outline(sql)
    select = re.search(r"\bselect\b(?:\s+distinct\b)?(.*?)\bfrom\b", shape, re.S)
    if not select:
        return None
    order = re.search(r"\border\s+by\b", shape)
    limit = re.search(r"\b(limit|offset|fetch)\s+(\d|first|next)", shape)
    cut = limit.start() if limit else len(sql)
    columns = split_outside(sql[select.start(1):select.end(1)], ",")
    keys, added = [], []
    for item in split_outside(sql[order.end():cut], ",") if order else []:
        key = re.sub(r"(\s+(asc|desc))?(\s+nulls\s+(first|last))?$", "", item, flags=re.I)
        if (position := find_column(key, columns)) is None:
            added.append(key)
        else:
            keys.append(position)
    if added and re.search(r"\b(union|intersect|except)\b", shape):
        return None
    head = sql[:select.end(1)] + "".join(
        f", {key} AS sort_key_{index} " for index, key in enumerate(added))
    uncut = head + sql[select.end(1):order.start() if order else cut] if limit else ""
    return Keyed(head + sql[select.end(1):], uncut, keys + list(range(-len(added), 0)))
