# The log is trimmed under a reader that has seen the metapage, and is about to replay the entries.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, b text) USING txtable WITH (auto_maintenance = off);
	CREATE VIEW log AS
		SELECT tail_bytes, 5 * (current_setting('block_size')::int - 40) AS five_pages
		FROM txtable.tables WHERE relid = 't'::regclass;
	INSERT INTO t VALUES (1, repeat('x', 1000));
}
teardown { DROP VIEW log; DROP TABLE t; }

session control
step hold		{ DO $$ BEGIN PERFORM pg_advisory_lock(hashtext('log_before_replay')); END $$; }
step release	{ DO $$ BEGIN PERFORM pg_advisory_unlock_all(); END $$; }
step fill		{ INSERT INTO t SELECT 2, repeat('x', 1000 + five_pages - 2 * tail_bytes::int) FROM log; }
step overfill	{ INSERT INTO t VALUES (3, 'x'); }
step aligned	{ SELECT tail_bytes = five_pages AS at_page_boundary FROM log; }
step flush		{ DO $$ BEGIN PERFORM txtable.flush('t'); END $$; }

session writer
step prepare	{ BEGIN; INSERT INTO t VALUES (4, 'x'); PREPARE TRANSACTION 'log_trimming'; }
step commit		{ COMMIT PREPARED 'log_trimming'; }

session reader
setup { SET txtable.enable_wait_points = on; }
step read		{ SELECT array_agg(k ORDER BY k) FROM t; }

# The prepared entry becomes the log's head.  If it starts a page, the link to it is redirected.
permutation fill aligned prepare hold read flush release commit read
permutation fill overfill aligned prepare hold read flush release commit read
