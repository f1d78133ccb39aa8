-- A top-N visits the best row groups ahead of the rest.  Each row comes once, although the two
-- merges may take it from different records of its key.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;
SET txtable.tail_limit = 0;

CREATE PROCEDURE twin.start(options text) LANGUAGE plpgsql AS $$
BEGIN
	SET LOCAL client_min_messages = warning;
	DROP TABLE IF EXISTS tx.t, heap.t;
	CALL create_both('t', 'k int PRIMARY KEY, v int, a int, gone bool DEFAULT false, ' ||
		'b0 int, b1 int, b2 int, b3 int, b4 int, b5 int', 'buckets = 1, ' || options);
	CALL on_both('INSERT INTO t SELECT 2 * n, 5, n * 7919 % 30011 FROM generate_series(1, 30000) n');
	COMMIT;
	CALL add_layer('t', 'compacted');
END $$;

-- NULLS LAST keeps the first two from reading in key order.
CREATE FUNCTION twin.tops() RETURNS TABLE (query text, result text) LANGUAGE sql AS $$
	SELECT query, same_via(query) FROM unnest(ARRAY[
		'SELECT k FROM t ORDER BY k DESC NULLS LAST LIMIT 20',
		'SELECT k FROM t WHERE k BETWEEN 5001 AND 50000 ORDER BY k DESC NULLS LAST LIMIT 3000',
		'SELECT a FROM t ORDER BY a LIMIT 100',
		'SELECT k, a FROM t ORDER BY a DESC, k LIMIT 3']) query
$$;

-- Events that lose, and new keys within the groups, between them and past them
CALL start('merge_engine = first_row');
\set losers 'INSERT INTO t SELECT k, 1, k % 30011 FROM generate_series(0, 60003, 3) k'
:losers;
SELECT run_on('heap', :'losers' || ' ON CONFLICT DO NOTHING');
SELECT * FROM tops();
CALL start('merge_engine = versioned, version_column = v');
:losers;
SELECT run_on('heap', :'losers' || ' ON CONFLICT DO NOTHING');
SELECT * FROM tops();
CALL start('merge_engine = versioned, version_column = v, delete_column = gone');
:losers;
SELECT run_on('heap', :'losers' || ' ON CONFLICT DO NOTHING');
SELECT * FROM tops();

-- Events that win, and change only the version of what is read
CALL start('merge_engine = versioned, version_column = v');
CALL on_both('INSERT INTO t (k, v, b0) SELECT k, 9, 1 FROM generate_series(2, 60000, 6) k /*upsert v, b0*/');
SELECT * FROM tops();

-- Events that lose, with more lists of columns than a merge keeps track of
CALL start('merge_engine = versioned, version_column = v');
DO $$
BEGIN
	FOR list IN 1 .. 63 LOOP
		EXECUTE format('INSERT INTO t (k, v, a, %s) SELECT k, 1, 0, %s FROM generate_series(%s, %3$s + 900, 2) k',
			string_agg('b' || bit, ', '), string_agg('0', ', '), list * 902)
		FROM generate_series(0, 5) bit WHERE list >> bit & 1 = 1;
	END LOOP;
END $$;
SELECT * FROM tops();

-- Several buckets with unflushed rows, a filter that narrows the read, and workers
CALL create_both('u', 'k int PRIMARY KEY, v int, a int, b int', 'buckets = 2, merge_engine = versioned, version_column = v');
CALL on_both('INSERT INTO u SELECT 2 * n, 5, n, n / 1000 FROM generate_series(1, 80000) n');
CALL add_layer('u', 'compacted');
CALL on_both('INSERT INTO u (k, v) SELECT k, 6 FROM generate_series(2, 160000, 14) k /*upsert v*/');
RESET txtable.tail_limit;
CALL on_both('INSERT INTO u SELECT k, 7, k / 2, k / 2000 FROM generate_series(1, 170000, 101) k /*upsert v, a, b*/');
\set filters 'SELECT * FROM compare(''SELECT a FROM u WHERE %s ORDER BY a DESC NULLS LAST LIMIT 1500'', ''true'', ''b = 30'', ''b IN (3, 70)'', ''k < 99999'')'
:filters;
CALL use_workers(true);
:filters;

CALL drop_twins();
