# Rewrites that keep history, beside other transactions.

setup
{
	CREATE TABLE t (k smallint PRIMARY KEY, v int) USING txtable WITH (buckets = 1, auto_maintenance = off);
	CREATE INDEX ON t (v);
	SELECT txtable.create_stream('t', 's');
	INSERT INTO t VALUES (1, 1), (2, 2);
}
teardown { DROP TABLE t; }

session reader
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step read		{ SELECT * FROM t ORDER BY k; }
step by_index	{ SET LOCAL enable_seqscan = off; SELECT k FROM t WHERE v = 1; }
step overwrite	{ INSERT INTO t VALUES (1, 0); }
step update		{ UPDATE t SET v = 0 WHERE k = 2; }
step stream		{ SELECT version, old_row, new_row FROM txtable.read_stream(NULL::t, 's') ORDER BY 1, 2, 3; }
step own_change	{ INSERT INTO t VALUES (7, 7); ALTER TABLE t SET (buckets = 3), ALTER k TYPE bigint; }
step done		{ COMMIT; }

# Its statement has a snapshot, but no lock on the table, while it waits.
session latecomer
setup
{
	CREATE FUNCTION pg_temp.gate() RETURNS bool LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(16) IS NOT NULL';
	CREATE FUNCTION pg_temp.rows_seen() RETURNS text LANGUAGE plpgsql STABLE AS
		'BEGIN RETURN (SELECT string_agg(t::text, '' '' ORDER BY k) FROM t); END';
}
step old_query	{ SELECT CASE WHEN pg_temp.gate() THEN pg_temp.rows_seen() END AS rows; }
teardown { DISCARD TEMP; }

session writer
step begin		{ BEGIN; }
step write		{ INSERT INTO t VALUES (1, 10), (3, 3); }
step delete		{ DELETE FROM t WHERE k = 2; }
step move		{ UPDATE t SET k = -2 WHERE k = 2; }
step flush		{ SELECT FROM txtable.flush('t'); }
step tag		{ SELECT txtable.create_tag('t', 'waited for'); }
step commit		{ COMMIT; }

session owner
step start		{ BEGIN; }
step buckets	{ ALTER TABLE t SET (buckets = 2); }
step widen		{ ALTER TABLE t ALTER k TYPE bigint, ALTER v TYPE bigint; }
step tags		{ SELECT name, version FROM txtable.tags('t'); }
step close_gate	{ SELECT FROM pg_advisory_lock(16); }
step open_gate	{ SELECT FROM pg_advisory_unlock(16); }
step finish		{ COMMIT; }
step undo		{ ROLLBACK; }

# An old snapshot goes on seeing what it saw, and still conflicts with what it has missed.
permutation snapshot write delete buckets read by_index stream done stream
permutation snapshot write delete widen read by_index overwrite done
permutation snapshot move widen update done
permutation snapshot move flush widen update done
permutation close_gate old_query write widen buckets open_gate

# So does that of the transaction which makes the change.
permutation snapshot write own_change read done read stream

# The change waits for writers and taggers, and keeps their work.
permutation begin write tag buckets commit tags stream

# Writers and readers of a stream wait for it, and go on whether it commits or not.
permutation start buckets widen write finish stream
permutation start buckets widen stream undo write stream
