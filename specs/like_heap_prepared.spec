# Prepared transactions keep their rows hidden and their locks held.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int);
	INSERT INTO t VALUES (1, 10), (2, 20), (3, 30);
}
teardown { DROP TABLE t; }

session s1
setup { BEGIN; }
step update1	{ UPDATE t SET a = a + 1 WHERE k = 1; }
step insert1	{ INSERT INTO t VALUES (4, 40); }
step share1		{ SELECT a FROM t WHERE k = 1 FOR SHARE; }
step undone1	{ SAVEPOINT s; UPDATE t SET a = 0 WHERE k = 2; ROLLBACK TO s; }
step prepare1	{ PREPARE TRANSACTION 'like_heap'; }
step commit1	{ COMMIT PREPARED 'like_heap'; }
step rollback1	{ ROLLBACK PREPARED 'like_heap'; }

session s2
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step read2		{ SELECT string_agg(k || '=' || a, ' ' ORDER BY k) AS rows FROM t; }
step update2	{ UPDATE t SET a = a + 100 WHERE k = 1; }
step other2		{ UPDATE t SET a = a + 100 WHERE k = 2; }
step count2		{ INSERT INTO t VALUES (4, 1) ON CONFLICT (k) DO UPDATE SET a = t.a + 1; }
step share2		{ SELECT a FROM t WHERE k = 1 FOR SHARE NOWAIT; }
step skip2		{ SELECT k FROM t ORDER BY k FOR UPDATE SKIP LOCKED; }
step c2			{ COMMIT; }

# The tester cannot see a wait for a prepared transaction, so those steps are marked.
permutation update1 undone1 prepare1 other2 read2 skip2 update2(*) commit1 read2
permutation update1 prepare1 share2 update2(*) rollback1 read2
permutation insert1 prepare1 count2(*) commit1 read2
permutation share1 prepare1 share2 update2(*) commit1 read2
permutation update1 prepare1 other2 rr2 read2 commit1 read2 update2 c2 read2
