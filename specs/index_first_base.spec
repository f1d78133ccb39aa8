# A concurrent build's base has entries that no delta has, so it outlasts the snapshots that need it.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (auto_maintenance = off, retention = '0');
	INSERT INTO t VALUES (1, 10), (2, 20);
}
teardown { DROP TABLE t; }

# It holds expiry back, but not the build.
session idler
step idle		{ BEGIN; SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }
teardown { COMMIT; }

session first
step lock1		{ BEGIN; LOCK t IN ROW EXCLUSIVE MODE; }
step unlock1	{ COMMIT; }

session second
step lock2		{ BEGIN; LOCK t IN ROW EXCLUSIVE MODE; }
step unlock2	{ COMMIT; }

session builder
step build		{ CREATE INDEX CONCURRENTLY ON t (a); }
step built		{ }

session writer
step early		{ INSERT INTO t VALUES (3, 30); }
step meanwhile	{ INSERT INTO t VALUES (4, 40); }
step late		{ INSERT INTO t VALUES (5, 50); }
step compact	{ SELECT FROM txtable.compact('t'); }
step expire		{ SELECT FROM txtable.expire('t'); }

session reader
setup { SET enable_seqscan = off; }
step begin		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step explain	{ EXPLAIN (COSTS OFF) SELECT k FROM t WHERE a > 0 ORDER BY a; }
step read		{ SELECT k FROM t WHERE a > 0 ORDER BY a; }
teardown { COMMIT; }

# The build waits for the second lock once writers keep the index up, and before it reads the table.
permutation idle lock1 build lock2 unlock1 early unlock2 built begin late compact expire explain read

# The index has a base from before the build's, which expiry could take for a start.
permutation lock1 build lock2 unlock1 early compact idle meanwhile unlock2 built begin late compact expire read
