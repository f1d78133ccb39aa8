-- Rows that take their columns from several records, among row groups whose live rows have been
-- packed: every consumer gets the right values, under each engine that only chooses among them.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;

-- Upserts some columns of every `step`-th key.  `takes` says whether the engine takes a record.
CREATE PROCEDURE twin.patch(columns text, step int, takes text) LANGUAGE plpgsql AS $$
DECLARE
	statement text := format($s$
		INSERT INTO t (k, %1$s) SELECT k, %1$s FROM (
			SELECT k, nullif((k * %2$s) %% 11, 0) v, nullif(k %% 9, 0) - %2$s a,
				nullif(k %% 13, 0) * %3$s price, 'new ' || nullif(k %% 5, 0) tag,
				'patched xyz ' || k note, -k seen
			FROM generate_series(%4$s, 21000, %5$s) k) s $s$,
		columns, pick(100), one_of('0.25', '0.25', '0.125', $n$'NaN'::numeric$n$), 1 + pick(2), step);
BEGIN
	-- A plain INSERT counts the rows that its engine ignores, so the sides' counts are not compared.
	EXECUTE statement;
	PERFORM run_on('heap', statement || format('ON CONFLICT (k) DO UPDATE SET (%s) = ROW(%s) WHERE %s',
		columns, regexp_replace(columns, '(\w+)', 'EXCLUDED.\1', 'g'), takes));
END $$;

CREATE PROCEDURE twin.read_all() LANGUAGE plpgsql AS $$
DECLARE
	query text;
BEGIN
	FOREACH query IN ARRAY ARRAY[
		'TABLE t',
		'SELECT * FROM t ORDER BY k',
		'SELECT k, a, price FROM t ORDER BY k DESC',
		'SELECT tag, count(a), sum(a * k), sum(price), max(note) FROM t GROUP BY tag',
		'SELECT sum(k * a), sum(price), count(tag) FROM t WHERE note LIKE ''%77%''',
		'SELECT sum(k * a) FILTER (WHERE note NOT LIKE ''%xyz%''), min(tag) FROM t',
		'SELECT sum(k), max(note), sum(price) FROM t WHERE a = 3',
		'SELECT sum(k), max(tag), sum(a) FROM t WHERE seen BETWEEN 3000 AND 3500',
		'SELECT sum(k), max(tag), sum(a) FROM t WHERE seen < 0',
		'SELECT * FROM t ORDER BY seen DESC, k LIMIT 300',
		'SELECT * FROM t ORDER BY seen, k LIMIT 30',
		'SELECT * FROM t ORDER BY price DESC NULLS LAST, k LIMIT 30',
		'SELECT sum(x.a * y.k), max(x.tag) FROM t x JOIN t y ON x.seen = -y.k WHERE y.k < 900',
		'SELECT * FROM t WHERE a < 2 FOR UPDATE']
	LOOP
		CALL on_both(query);
	END LOOP;
END $$;

CREATE PROCEDURE twin.trial(options text, takes text, seed float8) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM setseed(seed);
	CALL create_both('t', 'k int PRIMARY KEY, v int, a int, price numeric, tag text, note text, seen int',
		'buckets = 2, ' || options);
	CALL on_both($i$INSERT INTO t SELECT k, 4, nullif(k % 7, 0), k * 0.25, 'old ' || k % 3, md5(k::text), k
		FROM generate_series(1, 20000) k$i$);
	COMMIT;
	CALL add_layer('t', 'compacted');
	ANALYZE tx.t;
	FOR round IN 1 .. 7 LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '0', '16MB'), true);
		CALL on_both(format('DELETE FROM t WHERE k %% 150 = %s', pick(150)));
		FOR statement IN 1 .. 2 LOOP
			CALL patch(one_of('v, a', 'v, a', 'v, price', 'v, tag, seen', 'v, note'), one_of('30', '45')::int, takes);
		END LOOP;
		IF round % 3 = 0 THEN CALL read_all(); END IF;
		COMMIT;
		IF round % 3 = 1 THEN CALL read_all(); END IF;
		COMMIT;
	END LOOP;
	RAISE NOTICE 'folded: %', measured('TABLE t', 'Rows Folded') > 100;
	CALL add_layer('t', 'compacted');
	CALL on_both('TABLE t');
	DROP TABLE tx.t, heap.t;
END $$;

CALL trial('merge_engine = last_row', 'true', 0.1);
CALL trial('merge_engine = versioned, version_column = v', 't.v IS NULL OR EXCLUDED.v >= t.v', 0.2);
CALL trial('merge_engine = first_row', 'false', 0.3);

-- An overwrite lowers the version, and the next record hides all of it.  That one still counts when
-- the row gets too many layers, and is folded.  An UPDATE beside a large value is an overwrite too.
CALL create_both('t', 'k int PRIMARY KEY, v int, a int, b int, doc text',
	'buckets = 1, merge_engine = versioned, version_column = v');
CALL on_both($$INSERT INTO t SELECT k, 10, 0, 0, repeat('x', 3000) FROM generate_series(1, 2) k$$);
CALL on_both('UPDATE t SET v = 1 WHERE k = 1');
CALL on_both('INSERT INTO t (k, v, a, b) VALUES (2, 1, 1, 1)
	ON CONFLICT (k) DO UPDATE SET k = EXCLUDED.k, v = EXCLUDED.v, a = EXCLUDED.a, b = EXCLUDED.b');
CALL on_both('INSERT INTO t (k, v, a, b) SELECT generate_series(1, 2), 2, 2, 2 /*upsert v, a, b*/');
CALL on_both('INSERT INTO t (k, v, a) SELECT generate_series(1, 2), 3, 3 /*upsert v, a*/');
CALL on_both('INSERT INTO t (k, v) SELECT generate_series(1, 2), 4 /*upsert v*/');
CALL on_both('INSERT INTO t (k, v, a) SELECT generate_series(1, 2), 5, 5 /*upsert v, a*/');
SELECT same('TABLE t');
CALL add_layer('t', 'compacted');
SELECT same('TABLE t');
DROP TABLE tx.t, heap.t;

-- A filter rules out a group's patched rows with the group, unless a patch names its column.
CALL create_both('t', 'k int PRIMARY KEY, a int, b int, seen int', 'buckets = 1');
CALL on_both('INSERT INTO t SELECT k, k, k, k FROM generate_series(1, 20480) k');
CALL add_layer('t', 'compacted');
CALL on_both('INSERT INTO t (k, a) SELECT generate_series(1, 20480, 64), -1 /*upsert a*/');
CALL on_both('INSERT INTO t (k, seen) VALUES (20000, 5) /*upsert seen*/');
SELECT same(query), measured(query, 'Rows Folded') AS folded
FROM (VALUES ('SELECT a, b FROM t'), ('SELECT a, b FROM t WHERE seen < 100'), ('SELECT b FROM t WHERE a < 0')) q (query);

-- So does a join's filter, also in a scan that merges only keys and then looks its rows up.
CALL create_both('wide', 'k int PRIMARY KEY, a int, b int, c text', 'buckets = 16');
CALL create_both('few', 'a int PRIMARY KEY');
CALL on_both($$INSERT INTO wide SELECT k, k, k, repeat(md5(k::text), 8) FROM generate_series(1, 40000) k$$);
CALL on_both('INSERT INTO few VALUES (-1), (-2)');
CALL add_layer('wide', 'compacted');
ANALYZE wide, few;
CALL on_both('INSERT INTO wide (k, a) VALUES (5, -1) /*upsert a*/');
SET work_mem = '64kB';
SET enable_sort = off;
SET txtable.enable_vector_sort = off;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT same_via(query), EXISTS (SELECT FROM plan_nodes(query) n WHERE n ? 'Rows Looked Up') AS by_key
FROM (VALUES ('SELECT * FROM (SELECT * FROM wide WHERE b > 0 ORDER BY k) s JOIN few USING (a)')) q (query);

CALL drop_twins();
