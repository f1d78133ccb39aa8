# A statement that changes many rows in key order still meets what others did to a late one, whether
# they committed before it came there or while it waited.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int);
	DO $$ BEGIN
		IF current_setting('default_table_access_method') = 'txtable' THEN ALTER TABLE t SET (buckets = 1); END IF;
	END $$;
	INSERT INTO t SELECT generate_series(1, 3000), 0;
}
teardown { DROP TABLE t; }

session s1
step begin1		{ BEGIN; }
step lock1		{ SELECT count(*) FROM (SELECT FROM t WHERE k = 100 FOR UPDATE) locked; }
step update1	{ UPDATE t SET a = 1 WHERE k % 1000 = 0; }
step delete1	{ DELETE FROM t WHERE k = 2500; }
step c1			{ COMMIT; }

session s2
step delete2	{ WITH gone AS (DELETE FROM t WHERE a = 0 RETURNING k) SELECT count(*) FROM gone; }
step update2	{ UPDATE t SET a = a + 10; }
step show2		{ SELECT a, count(*) FROM t GROUP BY a ORDER BY a; }

permutation begin1 update1 delete1 delete2 c1 show2
permutation begin1 lock1 delete2 update1 delete1 c1 show2
permutation begin1 lock1 update2 update1 delete1 c1 show2
