# ON CONFLICT, MERGE and foreign keys against concurrent writers.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int);
	CREATE TABLE child (k int PRIMARY KEY, parent int REFERENCES t);
	CREATE TABLE counter (k int PRIMARY KEY, a int);
	INSERT INTO t VALUES (1, 10);
	INSERT INTO counter VALUES (1, 10);
}
teardown { DROP TABLE child, t, counter; }

session s1
setup { BEGIN; }
step count1		{ INSERT INTO counter AS c VALUES (2, 1) ON CONFLICT (k) DO UPDATE SET a = c.a + 1; }
step merge1		{ MERGE INTO counter USING (VALUES (2)) s (id) ON k = id
				  WHEN NOT MATCHED THEN INSERT VALUES (id, 1); }
step update1	{ UPDATE counter SET a = a + 1 WHERE k = 1; }
step delete1	{ DELETE FROM counter WHERE k = 1; }
step adopt1		{ INSERT INTO child VALUES (1, 1); }
step orphan1	{ DELETE FROM t WHERE k = 1; }
step c1			{ COMMIT; }
step r1			{ ROLLBACK; }

session s2
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM counter; }
step count2		{ INSERT INTO counter AS c VALUES (2, 1) ON CONFLICT (k) DO UPDATE SET a = c.a + 1
				  RETURNING *; }
step old2		{ INSERT INTO counter AS c VALUES (1, 1) ON CONFLICT (k) DO UPDATE SET a = c.a + 1
				  RETURNING *; }
step nothing2	{ INSERT INTO counter VALUES (2, 99) ON CONFLICT DO NOTHING RETURNING *; }
step merge2		{ MERGE INTO counter USING (VALUES (2)) s (id) ON k = id
				  WHEN NOT MATCHED THEN INSERT VALUES (id, 2); }
step parent2	{ UPDATE t SET a = a + 1 RETURNING *; }
step orphan2	{ DELETE FROM t WHERE k = 1; }
step adopt2		{ INSERT INTO child VALUES (1, 1); }
step c2			{ COMMIT; }

permutation count1 count2 c1
permutation count1 count2 r1
permutation count1 nothing2 c1
permutation count1 nothing2 r1
permutation update1 old2 c1
permutation delete1 old2 c1
permutation merge1 merge2 c1
permutation merge1 count2 c1
permutation rr2 count1 count2 c1 c2
permutation rr2 count1 c1 nothing2 c2
permutation rr2 update1 c1 old2 c2
permutation rr2 count1 c1 merge2 c2

# A new child stops its parent's deletion, but not an update.
permutation adopt1 parent2 orphan2 c1
permutation orphan1 adopt2 c1
permutation orphan1 adopt2 r1
permutation rr2 adopt1 c1 orphan2 c2
permutation rr2 orphan1 c1 adopt2 c2
