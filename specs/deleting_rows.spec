# Rows that delete their key, against locks and against each other.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, v int, a int, gone bool) USING txtable
		WITH (merge_engine = versioned, version_column = v, delete_column = gone);
	INSERT INTO t VALUES (1, 5, 10);
}
teardown { DROP TABLE t; }

session s1
setup			{ BEGIN; }
step delete1	{ INSERT INTO t VALUES (1, 7, NULL, true); }
step stale1		{ INSERT INTO t VALUES (1, 4, NULL, true); }
step share1		{ SELECT k FROM t FOR KEY SHARE; }
step prepare1	{ PREPARE TRANSACTION 'deleting_rows'; }
step commit1	{ COMMIT; }

session s2
step begin2		{ BEGIN; }
step snapshot2	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT k FROM t; }
step share2		{ SELECT k FROM t FOR KEY SHARE; }
step late2		{ INSERT INTO t VALUES (1, 6, 60); }
step newer2		{ INSERT INTO t VALUES (1, 8, 80); }
step update2	{ UPDATE t SET a = a + 1 RETURNING a; }
step lower2		{ UPDATE t SET v = 3; }
step commit2	{ COMMIT; }

session s3
step index3		{ CREATE INDEX ON t (a); }
step finish3	{ COMMIT PREPARED 'deleting_rows'; }
step compact3	{ DO $$ BEGIN PERFORM txtable.compact('t'); END $$; }
step read3		{ SELECT * FROM t; SELECT * FROM txtable.verify('t'); }

# Neither waits, and the order of their commits does not matter.
permutation delete1 begin2 late2 commit1 compact3 commit2 read3
permutation delete1 late2 compact3 commit1 read3
permutation index3 delete1 begin2 late2 commit1 commit2 read3
permutation delete1 prepare1 late2 compact3 finish3 read3 compact3 late2 read3

# Unlike an upsert, a delete waits for a key-share lock.
permutation begin2 share2 delete1 commit1 commit2 read3
permutation index3 begin2 share2 delete1 commit1 commit2 read3

# An UPDATE that waited goes on only if the delete lost.
permutation delete1 prepare1 update2(*) finish3 read3
permutation stale1 prepare1 update2(*) finish3 read3
permutation snapshot2 delete1 commit1 share2 commit2

# The lock that a foreign key takes finds no row, unless an own upsert outranks the delete.
permutation delete1 prepare1 begin2 late2 share2(*) finish3 commit2 read3
permutation delete1 prepare1 begin2 newer2 share2(*) finish3 commit2 read3

# An own delete that lost would win if the version were lowered, so the lock keeps that away too.
permutation stale1 begin2 lower2 share1 commit2 commit1 read3
permutation stale1 share1 lower2 commit1 read3
