-- What pg_stat_user_tables counts.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
CREATE FUNCTION twin.counts() RETURNS TABLE (live bigint, dead bigint, ins bigint, upd bigint, del bigint, changed bigint)
LANGUAGE sql AS $$
	SELECT n_live_tup, n_dead_tup, n_tup_ins, n_tup_upd, n_tup_del, n_mod_since_analyze
	FROM pg_stat_user_tables WHERE schemaname = 'tx' AND relname = 't'
$$;
\set counts 'SELECT FROM pg_stat_force_next_flush() \\gset \\\\ SELECT (SELECT count(*) FROM t), * FROM counts();'

-- A first load is all new rows, and overwrites add none.
CALL create_both('t', 'k int PRIMARY KEY, v int');
INSERT INTO t SELECT k, 0 FROM generate_series(1, 1000) k;
:counts
INSERT INTO t SELECT k % 1000 + 1, k FROM generate_series(1, 5000) k;
INSERT INTO t VALUES (1, 1) ON CONFLICT (k) DO UPDATE SET v = EXCLUDED.v;
:counts

-- New keys among the upserts show with maintenance.
INSERT INTO t SELECT k, 0 FROM generate_series(901, 1500) k;
SELECT FROM txtable.compact('t');
:counts

-- Writes that read the row count as on heap, and compaction removes the dead.
UPDATE t SET v = 1 WHERE k <= 100;
DELETE FROM t WHERE k > 1300;
INSERT INTO t SELECT k, 0 FROM generate_series(1291, 1310) k ON CONFLICT DO NOTHING;
:counts
SELECT FROM txtable.flush('t');
:counts
SELECT FROM txtable.compact('t');
:counts

-- A rollback adds no live rows.  Counts that were lost come back.
BEGIN;
INSERT INTO t SELECT k, 0 FROM generate_series(2001, 2100) k;
ROLLBACK;
:counts
SELECT FROM pg_stat_reset_single_table_counters('t'::regclass);
INSERT INTO t VALUES (1, 1);
SELECT FROM txtable.flush('t');
:counts

-- Maintenance after a TRUNCATE that is rolled back leaves them alone.
BEGIN;
TRUNCATE t;
SELECT FROM txtable.compact('t');
ROLLBACK;
:counts

-- A first load that repeats its keys is mended too, before the session has reported it.
DO $$
BEGIN
	TRUNCATE t;
	INSERT INTO t SELECT k % 50, k FROM generate_series(1, 200) k;
	COMMIT;
	PERFORM txtable.compact('t');
END $$;
:counts

-- Neither a row that deletes nor one that loses to it is live, before or after compaction.
DROP TABLE tx.t, heap.t;
CALL create_both('t', 'k int PRIMARY KEY, v int, gone bool',
	'merge_engine = versioned, version_column = v, delete_column = gone');
INSERT INTO t SELECT k, 5, k % 100 > 0 FROM generate_series(1, 1000) k;
:counts
SELECT FROM txtable.flush('t');
INSERT INTO t SELECT k, 4 FROM generate_series(1, 1000) k;
SELECT FROM txtable.flush('t');
:counts
SELECT FROM txtable.compact('t');
INSERT INTO t SELECT k, 4 FROM generate_series(1, 1000) k;
SELECT FROM txtable.flush('t');
:counts
CALL drop_twins();
