# After waiting for a concurrent update, a statement tests the new row against all of its
# conditions, whichever stage of the scan had applied them.

setup
{
  CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable;
  CREATE TABLE other (k int PRIMARY KEY, bonus int) USING txtable;
  INSERT INTO t VALUES (1, 1, 'x'), (2, 1, 'x'), (3, 1, 'x'), (4, 1, 'x');
  INSERT INTO other SELECT k, k * 100 FROM generate_series(1, 20) k;
}

teardown { DROP TABLE t, other; }

session first
step change
{
  BEGIN;
  UPDATE t SET a = 2 WHERE k = 1;
  UPDATE t SET b = 'y' WHERE k = 2;
  UPDATE t SET k = 13 WHERE k = 3;
  UPDATE t SET b = 'X' WHERE k = 4;
}
step commit { COMMIT; }

session second
step filters { UPDATE t SET a = a + 10 WHERE k < 10 AND a = 1 AND lower(b) = 'x' RETURNING *; }
step lookups { SELECT * FROM t WHERE k IN (1, 3) ORDER BY k FOR UPDATE; }
step joined
{
  WITH changed AS (
    UPDATE t SET a = a + bonus FROM other WHERE other.k = t.k AND bonus < 300 RETURNING t.*)
  SELECT * FROM changed ORDER BY k;
}

permutation change filters commit
permutation change lookups commit
permutation change joined commit
