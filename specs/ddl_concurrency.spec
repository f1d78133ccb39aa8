# DDL beside open transactions.

setup
{
	CREATE TABLE t (k int, v int) USING txtable;
	INSERT INTO t VALUES (1, 1), (2, 2);
}
teardown { DROP TABLE t; }

session writer
step begin		{ BEGIN; }
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step write_new	{ INSERT INTO t VALUES (3, 3); }
step write_old	{ INSERT INTO t VALUES (1, 10); }
step read		{ SELECT * FROM t ORDER BY k, v; }
step commit		{ COMMIT; }

session owner
step start		{ BEGIN; }
step add_key	{ ALTER TABLE t ADD PRIMARY KEY (k); }
step buckets	{ ALTER TABLE t SET (buckets = 2); }
step retention	{ ALTER TABLE t SET (retention = '1 hour'); }
step index		{ CREATE INDEX CONCURRENTLY ON t (v); }
step finish		{ COMMIT; }
step undo		{ ROLLBACK; }

# A rewrite waits for writers, and includes their rows.
permutation begin write_new buckets commit read
permutation begin write_old add_key commit read

# A writer that waited for the key upserts if it came, and appends if it did not.
permutation start add_key write_old finish read
permutation start add_key write_old undo read

# An older snapshot must not find the table empty, where heap would not have rewritten it.
permutation snapshot add_key read commit read

# Other options hold no one up.
permutation begin write_new start retention read commit write_old finish

permutation begin write_new index commit read
