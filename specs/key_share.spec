# A key-share lock passes an update in flight, so its ctid must not claim to follow that update.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable;
	INSERT INTO t VALUES (1, 10);
}
teardown { DROP TABLE t; }

session s1
step declare1	{ BEGIN; DECLARE c CURSOR FOR SELECT a FROM t FOR KEY SHARE; }
step fetch1		{ MOVE c; }
step update1	{ UPDATE t SET a = a + 100 WHERE CURRENT OF c; }
step commit1	{ COMMIT; }

session s2
step move2		{ UPDATE t SET k = 2; }
step prepare2	{ BEGIN; UPDATE t SET a = a + 1; PREPARE TRANSACTION 'key_share'; }
step commit2	{ COMMIT PREPARED 'key_share'; }
step read2		{ SELECT * FROM t; }

# The cursor follows the row to its new key.  The tester cannot see a wait for a prepared transaction.
permutation declare1 move2 prepare2 fetch1 update1(*) commit2 commit1 read2
