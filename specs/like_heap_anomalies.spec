# The classic anomalies at each isolation level.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int);
	CREATE TABLE h (k int PRIMARY KEY, a int) USING heap;
	INSERT INTO t VALUES (1, 10), (2, 20);
	INSERT INTO h VALUES (1, 10);
	CREATE VIEW contents AS SELECT string_agg(k || '=' || a, ' ' ORDER BY k) AS rows FROM t;
}
teardown { DROP VIEW contents; DROP TABLE t, h; }

session s1
step rc1		{ BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr1		{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser1		{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step read1		{ TABLE contents; }
step get1		{ SELECT a FROM t WHERE k = 2; }
step absent1	{ SELECT count(*) FROM t WHERE k = 4; }
step sum1		{ SELECT sum(a) FROM t; }
step add1		{ UPDATE t SET a = a + 1 WHERE k = 1; }
step other1		{ UPDATE t SET a = a + 1 WHERE k = 2; }
step insert1	{ INSERT INTO t VALUES (3, 30); }
step delete1	{ DELETE FROM t WHERE k = 1; }
step heap1		{ UPDATE h SET a = a + 1; }
step c1			{ COMMIT; }
step r1			{ ROLLBACK; }

session s2
step rc2		{ BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser2		{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step read2		{ TABLE contents; }
step get2		{ SELECT a FROM t WHERE k = 1; }
step absent2	{ SELECT count(*) FROM t WHERE k = 3; }
step sum2		{ SELECT sum(a) FROM t; }
step heap2		{ SELECT a FROM h; }
step both2		{ SELECT t.a, h.a FROM t JOIN h USING (k); }
step add2		{ UPDATE t SET a = a + 100 WHERE k = 1; }
step other2		{ UPDATE t SET a = a + 100 WHERE k = 2; }
step insert2	{ INSERT INTO t VALUES (4, 40); }
step delete2	{ DELETE FROM t WHERE k = 1; }
step c2			{ COMMIT; }

# Dirty write and lost update: the second writer waits, then adds to the first's row or fails.
permutation rc1 rc2 add1 add2 other1 c1 other2 c2 read2
permutation rr1 rr2 add1 add2 c1 c2 read2
permutation ser1 ser2 add1 add2 c1 c2 read2
permutation rr1 rr2 add1 add2 r1 c2 read2
permutation rr2 get2 add1 add2 c2 read2
permutation rr2 get2 add1 delete2 c2
permutation rr2 get2 delete1 add2 c2
permutation rr2 get2 add1 other2 c2 read2

# Dirty read.
permutation rc1 add1 insert1 read2 r1 read2
permutation rc1 rr2 delete1 read2 c1 c2
permutation ser1 ser2 add1 read2 c1 c2

# Read skew, within one table and with a heap table.
permutation rc2 get2 rc1 add1 other1 c1 read2 c2
permutation rr2 get2 rc1 add1 other1 c1 read2 c2
permutation ser2 get2 ser1 add1 other1 c1 read2 c2
permutation rr2 heap2 rc1 add1 heap1 c1 both2 c2 both2

# Phantom.
permutation rc2 absent2 insert1 absent2 c2
permutation rr2 absent2 insert1 absent2 sum2 c2
permutation ser2 absent2 insert1 absent2 sum2 c2

# Write skew: by key, by scan, on absent keys, and across access methods.
permutation rc1 rc2 get1 get2 add1 other2 c1 c2 read2
permutation rr1 rr2 get1 get2 add1 other2 c1 c2 read2
permutation ser1 ser2 get1 get2 add1 other2 c1 c2 read2
permutation ser1 ser2 sum1 sum2 insert1 insert2 c1 c2 read2
permutation ser1 ser2 insert1 insert2 sum1 sum2 c2 c1 read2
permutation ser1 ser2 absent1 absent2 insert1 insert2 c1 c2 read2
permutation ser1 ser2 read1 heap2 heap1 add2 c1 c2 read2
permutation ser1 ser2 read1 heap2 heap1 add2 c2 c1 read2

# The read comes after the other's commit.
permutation ser1 ser2 heap2 get1 other2 add1 c1 get2 c2 read2

# One dependency alone is no anomaly.
permutation ser1 ser2 sum2 insert1 c1 insert2 c2 read2
