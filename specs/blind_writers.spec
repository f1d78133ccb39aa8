# Plain INSERTs read nothing and wait for no other INSERT: the later commit wins.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable;
	INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y');
}
teardown { DROP TABLE t; }

session s1
setup { BEGIN; SET LOCAL deadlock_timeout = '5min'; }
step files1		{ SET LOCAL txtable.tail_limit = 0; }
step a1			{ INSERT INTO t (k, a) VALUES (1, 11); }
step second1	{ INSERT INTO t (k, a) VALUES (2, 21); }
step new1		{ INSERT INTO t (k, a) VALUES (3, 31); }
step sink1		{ INSERT INTO t (k, a) VALUES (1, 11) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a; }
step add1		{ UPDATE t SET a = a + 1 WHERE k = 1; }
step read1		{ SELECT * FROM t WHERE k = 1; }
step c1			{ COMMIT; }

session s2
step b2			{ BEGIN; }
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step ser2		{ BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM t; }
step a2			{ INSERT INTO t (k, a) VALUES (1, 12); }
step text2		{ INSERT INTO t (k, b) VALUES (1, 'two'); }
step second2	{ INSERT INTO t (k, a) VALUES (2, 22); }
step new2		{ INSERT INTO t (k, b) VALUES (3, 'new'); }
step sink2		{ INSERT INTO t (k, a) VALUES (1, 12) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a; }
step add2		{ UPDATE t SET a = a + 100 WHERE k = 1; }
step bump2		{ INSERT INTO t (k) VALUES (1) ON CONFLICT (k) DO UPDATE SET a = t.a + 100; }
step lock2		{ SELECT a FROM t WHERE k = 1 FOR UPDATE; }
step delete2	{ DELETE FROM t WHERE k = 1; }
step share2		{ SELECT a FROM t WHERE k = 1 FOR SHARE; }
step compact2	{ DO 'BEGIN PERFORM txtable.compact(''t''); END'; }
step c2			{ COMMIT; }
step r2			{ ROLLBACK; }

session s3
step compact3	{ DO 'BEGIN PERFORM txtable.compact(''t''); END'; }
step read3		{ SELECT string_agg(t::text, ' ' ORDER BY k) AS rows FROM t; }

# Opposite orders neither wait nor deadlock.
permutation b2 a1 second2 second1 a2 c1 c2 read3
permutation b2 a1 second2 second1 a2 c2 c1 read3
permutation b2 sink1 sink2 c2 c1 read3

# Different columns both take effect, on an old key and on a new one.
permutation b2 a1 new1 text2 new2 c2 c1 read3
permutation files1 a1 new1 text2 new2 compact2 read1 c1 read3

# The INSERT comes second, so it waits at its commit for whoever has locked the key.
permutation b2 add2 a1 c1 c2 read3
permutation b2 a1 delete2 c1 c2 read3
permutation b2 share2 files1 a1 c1 r2 read3
permutation b2 add2 second1 c1 c2 read3

# An UPDATE of one's own INSERT must not undo the columns that another has set since.
permutation a1 text2 add1 c1 read3

# Under snapshot isolation the first to commit a key wins.
permutation rr2 a2 a1 c1 c2 read3
permutation rr2 files1 a1 c1 compact3 a2 c2 read3
permutation rr2 new2 new1 c1 c2 read3
permutation ser2 text2 add1 c1 c2 read3
permutation rr2 a1 c1 add2 c2 read3
permutation rr2 a2 second1 c1 c2 read3
permutation rr2 a2 a1 c2 c1 read3

# An own INSERT does not let a later statement build on a commit that the snapshot does not see.
permutation rr2 text2 a1 c1 bump2 c2 read3
permutation rr2 text2 a1 c1 add2 c2 read3
permutation rr2 text2 a1 c1 lock2 c2 read3
