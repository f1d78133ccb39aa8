# The four row lock modes against each other and against writers.  Heap prints the same.

setup
{
	SELECT set_config('default_table_access_method',
		coalesce(current_setting('txtable_test.access_method', true), 'txtable'), false);
	CREATE TABLE t (k int PRIMARY KEY, a int);
	INSERT INTO t VALUES (1, 10), (2, 20), (3, 30);
	CREATE FUNCTION free_modes() RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		mode text;
		free text[] := ARRAY[]::text[];
	BEGIN
		FOREACH mode IN ARRAY ARRAY['KEY SHARE', 'SHARE', 'NO KEY UPDATE', 'UPDATE'] LOOP
			BEGIN
				EXECUTE format('SELECT FROM t WHERE k = 1 FOR %s NOWAIT', mode);
				free := free || mode;
			EXCEPTION WHEN lock_not_available THEN
			END;
		END LOOP;
		RETURN array_to_string(free, ', ');
	END $$;
}
teardown { DROP FUNCTION free_modes; DROP TABLE t; }

session s1
setup { BEGIN; SET LOCAL deadlock_timeout = '5min'; }
step key_share1	{ DO 'BEGIN PERFORM FROM t WHERE k = 1 FOR KEY SHARE; END'; }
step share1		{ DO 'BEGIN PERFORM FROM t WHERE k = 1 FOR SHARE; END'; }
step no_key1	{ DO 'BEGIN PERFORM FROM t WHERE k = 1 FOR NO KEY UPDATE; END'; }
step lock1		{ DO 'BEGIN PERFORM FROM t WHERE k = 1 FOR UPDATE; END'; }
step update1	{ UPDATE t SET a = a + 1 WHERE k = 1; }
step same_key1	{ UPDATE t SET k = k WHERE k = 1; }
step move1		{ UPDATE t SET k = 9 WHERE k = 1; }
step delete1	{ DELETE FROM t WHERE k = 1; }
step second1	{ UPDATE t SET a = a + 1 WHERE k = 2; }
step save1		{ SAVEPOINT s; }
step undo1		{ ROLLBACK TO s; }
step release1	{ RELEASE s; }
step c1			{ COMMIT; }

session s2
step free2		{ SELECT free_modes(); }
step b2			{ BEGIN; }
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step skip2		{ SELECT k FROM t ORDER BY k LIMIT 1 FOR UPDATE SKIP LOCKED; }
step nowait2	{ SELECT k FROM t WHERE k = 1 FOR SHARE NOWAIT; }
step key_share2	{ SELECT * FROM t WHERE k = 1 FOR KEY SHARE; }
step share2		{ SELECT * FROM t WHERE k = 1 FOR SHARE; }
step lock2		{ SELECT * FROM t WHERE k = 1 FOR UPDATE; }
step update2	{ UPDATE t SET a = a + 100 WHERE k = 1; }
step second2	{ UPDATE t SET a = a + 100 WHERE k = 2; }
step delete2	{ DELETE FROM t WHERE k = 1; }
step hurried2	{ SET LOCAL lock_timeout = '10ms'; UPDATE t SET a = 0 WHERE k = 1; }
step victim2	{ SET LOCAL deadlock_timeout = '10ms'; UPDATE t SET a = a + 100 WHERE k = 1; }
step c2			{ COMMIT; }

session s3
step waits3		{ SELECT locktype FROM pg_locks JOIN pg_stat_activity USING (pid)
				  WHERE NOT granted AND datname = current_database(); }
step skip3		{ SELECT k FROM t ORDER BY k LIMIT 1 FOR UPDATE SKIP LOCKED; }
step update3	{ UPDATE t SET a = a * 2 WHERE k = 1; }
step cancel3	{ SELECT pg_cancel_backend(pid) FROM pg_stat_activity
				  WHERE wait_event_type = 'Lock' AND datname = current_database(); }
step read3		{ SELECT * FROM t ORDER BY k; }

# What each lock and each kind of write leaves free, as one transaction strengthens its hold.
permutation key_share1 free2 share1 free2 no_key1 free2 lock1 free2 c1 free2
permutation lock1 key_share1 free2 c1
permutation update1 free2 same_key1 free2 c1
permutation move1 free2 c1
permutation delete1 free2 c1

# Savepoints give locks back, or hand them up.
permutation share1 save1 lock1 free2 undo1 free2 c1
permutation save1 update1 release1 free2 c1
permutation save1 update1 update2 undo1 c1 read3

# NOWAIT, SKIP LOCKED, time-outs and cancelling.
permutation update1 nowait2 b2 skip2 skip3 c2 c1
permutation update1 b2 hurried2(*) c2 c1
permutation update1 update2(cancel3) waits3 cancel3 c1 read3

# Sharers: a writer waits for all of them, and a key sharer does not stop an update.
permutation share1 b2 share2 update3 c1 c2 read3
permutation key_share1 update2 delete2 c1 read3
permutation update1 b2 key_share2 c1 c2
permutation share1 b2 share2 update1 c2 c1 read3

# A waiting locker gets the new row, or none; under REPEATABLE READ a mere lock is no conflict.
permutation update1 lock2 c1
permutation delete1 share2 c1
permutation move1 key_share2 c1
permutation rr2 lock1 update2 c1 c2 read3
permutation rr2 update1 c1 share2 c2
permutation rr2 update1 c1 key_share2 c2
permutation rr2 delete1 c1 key_share2 c2

# Deadlock, between two rows and between two sharers of one.
permutation update1 b2 second2 second1(victim2) victim2(*) c1 c2 read3
permutation share1 b2 share2 update1(victim2) victim2(*) c1 c2 read3
