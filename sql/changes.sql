-- txtable.changes() agrees with a journal of a heap twin, and gives its first rows before it makes the rest.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;

CALL create_both('t', 'k int PRIMARY KEY, a int, gone int, b text, c numeric', 'buckets = 2');
CALL on_both($$INSERT INTO t SELECT k, k % 10, 0, nullif(md5(k::text), 'c'), k / 100.0 FROM generate_series(1, 12000) k$$);
CALL on_both('ALTER TABLE t DROP gone');
CALL add_layer('t', 'compacted');
CREATE TABLE twin.before USING heap AS SELECT k, t::text AS row FROM heap.t;
CREATE TABLE twin.journal (version bigint, old_row text, new_row text) USING heap;

-- Every write here changes its rows, so that comparing the table with itself finds them.
CREATE PROCEDURE twin.write(rounds int, sizes text[]) LANGUAGE plpgsql AS $$
DECLARE
	keys text;
BEGIN
	FOR round IN 1 .. rounds LOOP
		FOR statement IN 0 .. pick(2) LOOP
			keys := format('SELECT DISTINCT (g * 7 + %s) %% 13000 AS k FROM generate_series(1, %s) g',
				one_of('1', pick(13000)::text), one_of(VARIADIC sizes));
			CALL on_both(format(one_of(
				'INSERT INTO t SELECT k, %2$s, NULL, k FROM (%1$s) keys /*upsert a, b, c*/',
				'INSERT INTO t (k, a) SELECT k, %2$s FROM (%1$s) keys /*upsert a*/',
				'DELETE FROM t WHERE k IN (%1$s) AND k %% 3 = 0'), keys, 100 + nextval('twin.rounds')));
		END LOOP;
		COMMIT;
		WITH changed AS (
			SELECT k, before.row AS old_row, after.row AS new_row
			FROM twin.before FULL JOIN (SELECT k, t::text AS row FROM heap.t) after USING (k)
			WHERE before.row IS DISTINCT FROM after.row
		), forgotten AS (DELETE FROM twin.before WHERE k IN (SELECT k FROM changed)
		), remembered AS (INSERT INTO twin.before SELECT k, new_row FROM changed WHERE new_row IS NOT NULL)
		INSERT INTO twin.journal SELECT txtable.latest_version('tx.t'), old_row, new_row FROM changed;
		IF pick(8) = 0 THEN CALL add_layer('t', one_of('clustered', 'clustered', 'compacted')); END IF;
		COMMIT;
	END LOOP;
END $$;
SELECT FROM setseed(0.5);
CALL write(25, '{1, 1, 5, 60, 1500}');
CALL write(10, '{1, 3}');

CREATE FUNCTION twin.agrees(after bigint, upto bigint) RETURNS text LANGUAGE sql AS $$
	SELECT twin.same(
		format('SELECT version, old_row::text, new_row::text FROM txtable.changes(NULL::t, %s, %s)', after, upto),
		format('SELECT * FROM twin.journal WHERE version > %s AND version <= %s', after, upto))
$$;
SELECT txtable.latest_version('t') AS latest \gset
SELECT count(*) FILTER (WHERE agrees(after, least(after + span, :latest)) LIKE '% rows'), count(*)
FROM generate_series(1, :latest, 3) after, unnest('{0, 1, 4, 40}'::int[]) span;
SET work_mem = '64kB';
SELECT agrees(1, :latest);
RESET work_mem;
SELECT bool_and(version >= previous) FROM (
	SELECT version, lag(version) OVER () AS previous FROM txtable.changes(NULL::t, 0, :latest)) c;

-- The call runs in a select list, and keeps its rows wherever they may be wanted again.
CREATE FUNCTION twin.rows_made(query text) RETURNS text LANGUAGE sql AS $$
	SELECT concat_ws(' ', node->>'Actual Loops', 'loops of', (node->>'Actual Rows')::numeric::int, node->>'Subplan Name')
	FROM twin.plan_nodes(query, 'ANALYZE') node WHERE node->>'Node Type' = 'ProjectSet'
$$;
CREATE VIEW twin.feed AS SELECT * FROM txtable.changes(NULL::t, upto => 1, after => 0);
SELECT rows_made(query), query FROM unnest(ARRAY[
	'SELECT * FROM txtable.changes(NULL::t, 0, 1) LIMIT 3',
	'SELECT (new_row).b FROM feed LIMIT 3',
	'SELECT * FROM txtable.changes(NULL::t, 0, (SELECT 1)) c (v) LIMIT 3',
	'SELECT (SELECT version FROM feed WHERE g > 0 AND version <= g LIMIT 1) FROM generate_series(1, 5) g',
	'SELECT * FROM generate_series(0, 1) g, LATERAL (SELECT c FROM txtable.changes(NULL::t, 0, g + 1) c LIMIT 2) l']) query;
SELECT g, count(c), count(c.version) FROM generate_series(0, 1) g LEFT JOIN txtable.changes(NULL::t, 0, g) c ON true GROUP BY g ORDER BY g;
SELECT count(*), max(ordinality) FROM txtable.changes(NULL::t, 0, 1) WITH ORDINALITY;
SELECT row_to_json(c)::jsonb - 'committed_at' - 'new_row' FROM txtable.changes(NULL::t, 0, 1) c (v) LIMIT 1;

-- A cursor holds its table, outlasts maintenance, and may move backward.
BEGIN;
DECLARE both_ways CURSOR FOR SELECT version, operation FROM txtable.changes(NULL::t, 0, :latest);
DECLARE onward NO SCROLL CURSOR FOR SELECT version FROM txtable.changes(NULL::t, 0, :latest);
FETCH 2 both_ways;
FETCH BACKWARD 1 both_ways;
FETCH onward;
SAVEPOINT before;
TRUNCATE t;
ROLLBACK TO before;
SELECT FROM txtable.compact('t');
MOVE ALL onward;
SELECT :ROW_COUNT + 1 = 12000 + count(*) FROM journal;
COMMIT;

-- Old rows that are decoded together: sparse and dense, with NULLs, constants and added columns.
CALL create_both('wide', 'k text PRIMARY KEY, a int, same int, absent text, rare text, word text, code text, n numeric, u uuid, f float8, c "char"', 'buckets = 1');
CALL on_both($$INSERT INTO wide SELECT lpad(k::text, 5, '0'), k, 7, NULL, CASE WHEN k % 101 = 0 THEN md5(k::text) END,
	nullif('w' || k % 9, 'w4'), CASE WHEN k % 50 = 0 THEN 'odd' ELSE k % 7 || '-' || md5(k::text) END, nullif(k % 11, 3) * k / 8.0,
	md5(k::text)::uuid, nullif(k % 5, 0) / 3.0, chr(65 + k % 26)::"char" FROM generate_series(1, 5000) k$$);
CALL add_layer('wide', 'compacted');
CALL on_both($$ALTER TABLE wide ADD later text DEFAULT 'default', ADD empty int$$);
CREATE TABLE twin.old_rows USING heap AS SELECT wide::text AS row FROM heap.wide
WHERE a <= 1500 OR a % 60 = 0 OR a BETWEEN 3000 AND 4000 AND a % 3 = 0;
SELECT txtable.latest_version('tx.wide') AS before \gset
CALL on_both('UPDATE wide SET same = 8 WHERE a <= 1500 OR a % 60 = 0 OR a BETWEEN 3000 AND 4000 AND a % 3 = 0');
SELECT twin.same(format('SELECT old_row::text FROM txtable.changes(NULL::tx.wide, %s, %s)', :before, :before + 1), 'TABLE twin.old_rows');
CALL drop_twins();
