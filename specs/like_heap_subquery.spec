# READ COMMITTED runs a correlated subquery again for the row that it waited for, however much a join
# would have saved.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int, n bigint);
	CREATE TABLE source (k int PRIMARY KEY, a int);
	INSERT INTO t SELECT k, k FROM generate_series(1, 300) k;
	INSERT INTO source SELECT k, sqrt(k) FROM generate_series(1, 5000) k;
	ANALYZE t, source;
}
teardown { DROP TABLE t, source; }

session s1
setup { BEGIN; }
step move	{ UPDATE t SET a = 30 WHERE k IN (2, 290); }
step c1		{ COMMIT; }

session s2
step count	{ UPDATE t SET n = (SELECT count(*) FROM source s WHERE s.a = t.a); }
step lock	{ SELECT k, a FROM t WHERE (SELECT count(*) FROM source s WHERE s.a = t.a) BETWEEN 1 AND 6 ORDER BY k FOR UPDATE; }
step show	{ SELECT * FROM t WHERE k IN (2, 3, 290) ORDER BY k; }

permutation move count c1 show
permutation move lock c1
