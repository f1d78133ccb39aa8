# READ COMMITTED checks a statement's conditions again on the row that it waited for, also when
# that row has moved to another key.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int, b text);
	CREATE TABLE source (k int PRIMARY KEY, n int);
	CREATE TABLE keyless (a int, b text);
	INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y');
	INSERT INTO source VALUES (1, 100), (2, 200), (3, 300);
	INSERT INTO keyless VALUES (1, 'x'), (1, 'x'), (2, 'y');
}
teardown { DROP TABLE t, source, keyless; }

session s1
setup { BEGIN; }
step add1		{ UPDATE t SET a = a + 1 WHERE k = 1; }
step text1		{ UPDATE t SET b = 'z' WHERE k = 1; }
step delete1	{ DELETE FROM t WHERE k = 1; }
step again1		{ INSERT INTO t VALUES (1, 10, 'again'); }
step move1		{ UPDATE t SET k = 5 WHERE k = 1; }
step onward1	{ UPDATE t SET k = 6, a = a + 1 WHERE k = 5; }
step back1		{ UPDATE t SET k = 1, b = 'back' WHERE k = 5; }
step drop1		{ DELETE FROM t WHERE k = 5; }
step source1	{ UPDATE source SET n = 0; }
step keyless1	{ UPDATE keyless SET a = a + 10 WHERE b = 'x'; }
step c1			{ COMMIT; }
step r1			{ ROLLBACK; }

session s2
step add2		{ UPDATE t SET a = a + 100 WHERE k = 1 RETURNING *; }
step if2		{ UPDATE t SET b = 'hit' WHERE a = 10 RETURNING *; }
step all2		{ UPDATE t SET a = a + 100; }
step delete2	{ DELETE FROM t WHERE a < 15 RETURNING *; }
step stale2		{ DELETE FROM t WHERE a = 10 RETURNING *; }
step join2		{ UPDATE t SET a = a + n FROM source s WHERE s.k = t.k; }
step self2		{ UPDATE t SET a = t.a + o.a FROM t o WHERE o.k = t.k AND t.k = 1 RETURNING t.*; }
step sub2		{ UPDATE t SET a = a + (SELECT n FROM source s WHERE s.k = t.k) WHERE k = 1 RETURNING *; }
step lock2		{ SELECT t.*, s.n FROM t JOIN source s USING (k) ORDER BY k FOR UPDATE OF t; }
step cte2		{ WITH u AS (UPDATE t SET a = a * 2 WHERE k = 1 RETURNING a)
				  UPDATE source SET n = u.a FROM u WHERE k = 3 RETURNING n; }
step merge2		{ MERGE INTO t USING source s ON s.k = t.k
				  WHEN MATCHED AND a = 10 THEN DELETE
				  WHEN MATCHED THEN UPDATE SET a = a + n
				  WHEN NOT MATCHED THEN INSERT VALUES (s.k, n, 'merged'); }
step onto2		{ UPDATE t SET k = 5 WHERE k = 2; }
step vacated2	{ UPDATE t SET k = 1 WHERE k = 2; }
step keyless2	{ UPDATE keyless SET a = a * 2; SELECT * FROM keyless ORDER BY a; }
step read2		{ SELECT * FROM t ORDER BY k; }

permutation text1 add2 c1
permutation add1 add1 if2 c1
permutation add1 if2 r1
permutation add1 delete2 c1
permutation add1 stale2 c1
permutation delete1 add2 c1

# A row inserted after the deletion is another row.
permutation delete1 again1 add2 c1 read2

# Other tables, and other scans of this one, stay as the statement first saw them.
permutation add1 source1 join2 c1 read2
permutation add1 self2 c1
permutation add1 source1 sub2 c1
permutation add1 source1 lock2 c1
permutation add1 cte2 c1
permutation add1 merge2 c1 read2
permutation delete1 merge2 c1 read2
permutation keyless1 keyless2 c1

# The row is followed to its new key.
permutation move1 add2 c1 read2
permutation move1 all2 c1 read2
permutation move1 onward1 delete2 c1
permutation move1 back1 add2 c1
permutation move1 drop1 all2 c1 read2
permutation move1 again1 all2 c1 read2

# Moving onto a key that another transaction is taking, or giving up.
permutation move1 onto2 c1 read2
permutation move1 onto2 r1 read2
permutation delete1 vacated2 c1 read2
permutation delete1 vacated2 r1 read2
