# Old snapshots keep their rows while the table is compacted and its history expires.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable
		WITH (buckets = 2, retention = '0', auto_maintenance = off);
	INSERT INTO t SELECT g, 1 FROM generate_series(1, 10000) g;
}
teardown { DROP TABLE t; }

session reader
step rr			{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step sum		{ SELECT count(*), sum(a) FROM t; }
step get		{ SELECT a FROM t WHERE k = 10; }
step open		{ BEGIN; DECLARE c CURSOR FOR SELECT a FROM t; MOVE 10 IN c; }
step open_past	{ BEGIN; DECLARE c CURSOR FOR
				  SELECT a FROM txtable.version_as_of(NULL::t, txtable.latest_version('t')); MOVE 10 IN c; }
step drain		{ DO $$
				  DECLARE c refcursor := 'c'; a int; total int := 0;
				  BEGIN
					LOOP FETCH c INTO a; EXIT WHEN NOT FOUND; total := total + a; END LOOP;
					RAISE NOTICE 'the other rows add up to %', total;
				  END $$; }
step done		{ COMMIT; }

session writer
step change		{ UPDATE t SET a = a + 1; DELETE FROM t WHERE k % 10 = 0; }
step compact	{ DO $$ BEGIN PERFORM txtable.compact('t'); END $$; }
step expire		{ DO $$ BEGIN PERFORM txtable.expire('t'); END $$; }
step rewrite	{ VACUUM FULL t; }
step now		{ SELECT count(*), sum(a) FROM t; }

session slow
step early		{ BEGIN; INSERT INTO t VALUES (10, 500); PREPARE TRANSACTION 'long_readers'; }
step late		{ COMMIT PREPARED 'long_readers'; }
step more		{ INSERT INTO t VALUES (20, 7000); }

permutation rr sum change compact expire change compact expire sum get now done

# The snapshot is older than the transaction's first look at the table.
permutation compact rr change compact expire sum get done
permutation rr change rewrite sum get done
permutation compact open change compact expire drain done
permutation compact open_past change compact expire drain done

# The snapshot sees a later version, but not an earlier one.
permutation early more rr late compact expire sum get now done
