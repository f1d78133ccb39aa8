"""The comparison of answers must accept what SQL leaves open, and nothing else."""

import sqlite3
import unittest
from contextlib import closing

from .answers import Rows, fault, same_value

TABLE = """CREATE TABLE t (name text, n int);
           INSERT INTO t VALUES ('a', 3), ('b', 2), ('c', 2), ('d', 2), ('e', 1)"""


def accepts(sql: str, answer: str) -> bool:
    """The answer's rows are separated by spaces, and their values by commas."""
    with closing(sqlite3.connect(":memory:")) as database:
        def ask(query: str) -> Rows:
            return [list(map(str, row)) for row in database.execute(query)]

        database.executescript(TABLE)
        return not fault(sql, [row.split(",") for row in answer.split()], ask(sql), ask)


class Answers(unittest.TestCase):
    def check(self, sql: str, right: list[str], wrong: list[str]) -> None:
        self.assertEqual([answer for answer in right + wrong if accepts(sql, answer)], right)

    def test_values(self) -> None:
        for pair in ("0.1", "0.10000000000000002"), ("5", "5.0"), ("ab  ", "ab"), ("t", "true"):
            self.assertTrue(same_value(*pair), pair)
        for pair in ("0.1", "0.1000001"), (str(10 ** 18), str(10 ** 18 + 1)), (" a", "a"):
            self.assertFalse(same_value(*pair), pair)

    def test_ties_under_a_limit(self) -> None:
        self.check("SELECT name, n FROM t ORDER BY n DESC LIMIT 3",
                   ["a,3 b,2 c,2", "a,3 d,2 b,2"],
                   ["a,3 b,2", "a,3 b,2 b,2", "b,2 a,3 c,2", "a,3 b,2 e,1", "a,3 b,2 e,2"])

    def test_a_key_that_is_not_returned(self) -> None:
        self.check("SELECT name FROM t ORDER BY abs(n) DESC LIMIT 2 OFFSET 3",
                   ["b e", "d e"], ["a e", "e b", "b c"])

    def test_no_order(self) -> None:
        self.check("SELECT n FROM t", ["1 2 3 2 2"], ["1 2 3 3 2"])
        self.check("SELECT n FROM t LIMIT 2", ["1 3", "2 2"], ["1 1", "1 4"])

    def test_only_the_outer_order_counts(self) -> None:
        self.check("WITH s AS (SELECT * FROM t ORDER BY name LIMIT 3) "
                   "SELECT name, -n AS n FROM s ORDER BY n",
                   ["a,-3 c,-2 b,-2"], ["a,-3 d,-2 b,-2", "c,-2 b,-2 a,-3"])
