# Streams among concurrent readers, writers, expiry and DDL.

setup
{
	CREATE TABLE p (k int PRIMARY KEY) PARTITION BY LIST (k);
	CREATE TABLE t PARTITION OF p DEFAULT USING txtable WITH (retention = '0', auto_maintenance = off);
	CREATE TABLE loose (k int PRIMARY KEY) USING txtable;
	SELECT txtable.create_stream('p', 's');
	INSERT INTO t VALUES (1);
	INSERT INTO loose VALUES (9);
}
teardown { DROP TABLE p, loose; }

session s1
setup { BEGIN; }
step read1		{ SELECT new_row FROM txtable.read_stream(NULL::p, 's'); }
step write1		{ INSERT INTO t VALUES (3); }
step create1	{ SELECT txtable.create_stream('p', 'new'); }
step prepare1	{ PREPARE TRANSACTION 'one'; }
step finish1	{ COMMIT PREPARED 'one'; }
step c1			{ COMMIT; }
step r1			{ ROLLBACK; }

session s2
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step read2		{ SELECT new_row FROM txtable.read_stream(NULL::p, 's'); }
step peek2		{ SELECT new_row FROM txtable.peek_stream(NULL::p, 's'); }
step new2		{ SELECT new_row FROM txtable.read_stream(NULL::p, 'new'); }
step write2		{ INSERT INTO t VALUES (2); }
step expire2	{ SELECT txtable.compact('t'), txtable.expire('t'); }
step drop2		{ SELECT txtable.drop_stream('p', 's'); }
step attach2	{ ALTER TABLE p ATTACH PARTITION loose FOR VALUES IN (9); }
step c2			{ COMMIT; }

# A second reader waits, and then takes what the first has left.  A peek does not wait.
permutation read1 write2 peek2 read2 c1 read2
permutation read1 write2 expire2 read2 r1 read2
permutation read1 rr2 read2 c1 c2
permutation read1 drop2 c1

# A version waits for those before it.
permutation write1 prepare1 write2 read2 finish1 read2

# A stream that is not yet committed keeps its history, and misses no partition.
permutation drop2 create1 write2 expire2 c1 new2
permutation create1 attach2 c1 new2
