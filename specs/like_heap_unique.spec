# Unique indexes against concurrent writers.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, u int UNIQUE, a int);
	CREATE TABLE child (k int PRIMARY KEY, u int REFERENCES t (u));
	CREATE INDEX ON t (a);
	INSERT INTO t VALUES (1, 10, 0), (2, 20, 0);
}
teardown { DROP TABLE child, t; }

session s1
setup { SET enable_seqscan = off; BEGIN; }
step ser1		{ SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; }
step look1		{ SELECT k FROM t WHERE u = 30; }
step range1		{ SELECT k FROM t WHERE a = 5; }
step insert1	{ INSERT INTO t VALUES (3, 30, 6); }
step change1	{ UPDATE t SET u = 11 WHERE k = 1; }
step touch1		{ UPDATE t SET a = 1 WHERE k = 1; }
step delete1	{ DELETE FROM t WHERE u = 10; }
step adopt1		{ INSERT INTO child VALUES (1, 10); }
step index1		{ REINDEX INDEX t_u_key; }
step save1		{ SAVEPOINT s; }
step undo1		{ ROLLBACK TO s; }
step prepare1	{ PREPARE TRANSACTION 'unique'; }
step finish1	{ COMMIT PREPARED 'unique'; }
step c1			{ COMMIT; }
step r1			{ ROLLBACK; }

session s2
setup { SET enable_seqscan = off; }
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step snapshot2	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step ser2		{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step look2		{ SELECT k FROM t WHERE u = 30; }
step old2		{ SELECT k FROM t WHERE u = 10; }
step range2		{ SELECT k FROM t WHERE a = 6; }
step insert2	{ INSERT INTO t VALUES (4, 30); }
step other2		{ INSERT INTO t VALUES (4, 40, 5); }
step take2		{ UPDATE t SET u = 10 WHERE k = 2; }
step nothing2	{ INSERT INTO t VALUES (4, 30) ON CONFLICT DO NOTHING RETURNING *; }
step upsert2	{ INSERT INTO t VALUES (4, 30) ON CONFLICT (u) DO UPDATE SET a = t.a + 1 RETURNING *; }
step upsert_old2	{ INSERT INTO t VALUES (4, 10) ON CONFLICT (u) DO UPDATE SET a = t.a + 1 RETURNING *; }
step update2	{ UPDATE t SET a = a + 1 WHERE u = 10 RETURNING *; }
step by_a2		{ SELECT * FROM t WHERE a = 0 ORDER BY k FOR UPDATE; }
step change2	{ UPDATE t SET u = 11 WHERE k = 1; }
step touch2		{ UPDATE t SET a = 2 WHERE k = 1; }
step adopt2		{ INSERT INTO child VALUES (1, 10); }
step index2		{ REINDEX INDEX t_u_key; }
step keep2		{ PREPARE kept AS SELECT k FROM t WHERE u = 10; EXECUTE kept; }
step kept2		{ EXECUTE kept; DEALLOCATE kept; }
step c2			{ COMMIT; }

# One value for two rows: the second waits.
permutation insert1 insert2 c1
permutation insert1 insert2 r1
permutation save1 insert1 insert2 undo1 c1
permutation insert1 prepare1 insert2(*) finish1
permutation insert1 other2 c1

# A value that its row gives up.
permutation change1 take2 c1
permutation change1 take2 r1
permutation delete1 take2 c1
permutation delete1 take2 r1
permutation touch1 take2 c1

permutation insert1 nothing2 c1
permutation insert1 nothing2 r1
permutation insert1 upsert2 c1
permutation insert1 upsert2 r1
permutation touch1 upsert_old2 c1
permutation change1 upsert_old2 c1
permutation delete1 upsert_old2 c1

# A row that was found through an index is tested again.
permutation change1 update2 c1
permutation touch1 update2 c1
permutation touch1 by_a2 c1

# Old snapshots read old entries, and still may not take a value.
permutation rr2 change1 insert1 c1 old2 look2 insert2 c2
permutation rr2 insert1 c1 nothing2 c2
permutation rr2 insert1 upsert2 c1 c2
permutation rr2 change1 c1 take2 c2

# Nor does an index that they build themselves show them the present.
permutation rr2 change1 insert1 c1 index2 old2 look2 c2

# Nor one that another builds.  But a kept plan that waits for the build has missed nothing.
permutation snapshot2 change1 insert1 c1 index1 old2 look2 c2
permutation keep2 index1 kept2 c1

# Write skew through indexes.
permutation ser1 ser2 look1 look2 insert1 insert2 c1 c2
permutation ser1 ser2 range1 range2 insert1 other2 c1 c2

# A new child stops a change of the value that it references, but no other.
permutation adopt1 touch2 change2 c1
permutation change1 adopt2 c1
permutation change1 adopt2 r1
permutation touch1 adopt2 c1
permutation rr2 change1 c1 adopt2 c2
