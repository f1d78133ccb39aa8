# A snapshot may see a later version and not an earlier one.  Once both are clustered into one file,
# scans, lookups and survivor maps must still tell that snapshot from one that sees both.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 1, auto_maintenance = off);
	INSERT INTO t SELECT generate_series(1, 20000), 0;
}
setup { SELECT count(*) FROM txtable.compact('t'); }
teardown { DROP TABLE t; }

session writer
setup { SET txtable.tail_limit = 0; }
step prepare_first { BEGIN; INSERT INTO t SELECT generate_series(2, 20000, 2), 1; PREPARE TRANSACTION 'merge_visibility'; }
step commit_second { INSERT INTO t SELECT generate_series(1, 20000, 4), 2; }
step commit_first { COMMIT PREPARED 'merge_visibility'; }
step commit_third { DELETE FROM t WHERE k % 10 = 0; }
step cluster { SELECT count(*) FROM txtable.cluster('t'); }
step count_deltas { SELECT count(*) FROM txtable.files('t') WHERE current AND kind = 'delta'; }

session early
step early_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS begun; }
step early_read { SELECT a, count(*), (SELECT a FROM t WHERE k = 10) AS ten FROM t GROUP BY a ORDER BY a; }
teardown { COMMIT; }

session late
step late_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS begun; }
step late_read { SELECT a, count(*), (SELECT a FROM t WHERE k = 10) AS ten FROM t GROUP BY a ORDER BY a; }
teardown { COMMIT; }

permutation prepare_first commit_second early_begin commit_first late_begin commit_third cluster count_deltas
	early_read late_read early_read
