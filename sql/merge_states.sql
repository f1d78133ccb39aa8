-- Reads of every kind agree with heap in every storage state, on tables that reach each merge path.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;

-- Reads a pair in each way, with `near` as a short range of keys and `far` as a long one.  Says how
-- many rows there are, and what the plain scan used.
CREATE FUNCTION read_all_ways(name text, key text, near text, far text) RETURNS text LANGUAGE plpgsql
SET enable_sort = off SET txtable.enable_custom_scan = on AS $$
DECLARE
	whole text := 'SELECT * FROM ' || name;
	backward text := regexp_replace(key, '\w+', '\& DESC', 'g');
	clauses text;
	result text;
BEGIN
	FOREACH clauses IN ARRAY ARRAY['WHERE a = 3', 'WHERE ' || near, 'WHERE ' || far,
		'ORDER BY ' || key, 'ORDER BY ' || backward, format('WHERE %s ORDER BY %s LIMIT 2500', far, backward),
		format('WHERE (%s) IN (SELECT %1$s FROM %s_pool WHERE twin_n %% 1000 = 0)', key, name)]
	LOOP
		CALL on_both(whole || ' ' || clauses);
	END LOOP;
	CALL on_both('SELECT count(*), sum(a), max(b) FROM ' || name);
	SELECT concat_ws(' ', same(whole),
		CASE WHEN (s->'Survivor Maps Built')::int + (s->'Survivor Maps Reused')::int > 0 THEN 'mapped' END,
		CASE WHEN (s->'Rows Folded')::int > 0 THEN 'folded' END)
	INTO result FROM scans(whole, 'ANALYZE') s;
	SET LOCAL txtable.enable_custom_scan = off;
	CALL on_both(whole);
	RETURN result;
END $$;

-- The states are as the harness says.
CREATE FUNCTION stored(name regclass) RETURNS text LANGUAGE sql AS $$
	SELECT concat_ws(' ',
		CASE WHEN count(*) FILTER (WHERE kind = 'base' AND rows > 2 * 2048) > 1 THEN 'bases' END,
		count(*) FILTER (WHERE kind = 'delta' AND current) || ' deltas',
		(SELECT 'spilled' FROM pg_ls_dir(regexp_replace(min(path), '/[^/]*$', '')) file
			WHERE file <> ALL (SELECT regexp_replace(path, '.*/', '') FROM txtable.files(name)) LIMIT 1))
	FROM txtable.files(name)
$$;

CALL create_both('t', 'k int PRIMARY KEY, a int, b text', 'buckets = 1');
CALL on_both($$INSERT INTO t SELECT k, k % 10, md5(k::text) FROM generate_series(1, 20000) k$$);
CALL in_every_state('t', $$SELECT stored('t'),
	read_all_ways('t', 'k', 'k BETWEEN 2040 AND 2060', 'k BETWEEN 1000 AND 19500')$$);

-- A key that its first eight bytes do not settle, in several buckets.
CALL create_both('c', 'x text COLLATE "C", a int, y int, b text, n numeric, PRIMARY KEY (x, y)', 'buckets = 2');
CALL on_both($$INSERT INTO c SELECT 'customer ' || k / 5, k % 10, k % 5, k, k / 8.0 FROM generate_series(1, 10000) k$$);
CALL in_every_state('c', $$SELECT read_all_ways('c', 'x, y', 'x = ''customer 77''', 'x > ''customer 3''')$$);

-- Incremental reads: of a few keys by lookups, and of many by merging the whole table.
CREATE TABLE heap.written AS SELECT k FROM heap.t LIMIT 0;
CREATE FUNCTION twin.note() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN INSERT INTO heap.written VALUES (NEW.k); RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT OR UPDATE ON heap.t FOR EACH ROW EXECUTE FUNCTION note();
CREATE FUNCTION since(version bigint, rest text) RETURNS text LANGUAGE sql AS $$
	SELECT same(format('SELECT * FROM txtable.version_between(NULL::t, %s, %s) %s', version, txtable.latest_version('t'), rest),
		'SELECT * FROM (SELECT * FROM t WHERE k IN (TABLE written)) t ' || rest)
$$;
SELECT txtable.latest_version('t') AS start \gset
\set read_changes 'SELECT since(:start, ''''), since(:start, ''WHERE a < 5 ORDER BY k DESC''), since(:start, ''WHERE k IN (1, 997, 1994)'')'
CALL on_both('INSERT INTO t (k, a) SELECT generate_series(997, 21000, 997), 0 /*upsert a*/');
:read_changes;
CALL add_layer('t', 'partial');
CALL add_layer('t', 'tail');
:read_changes;
CALL add_layer('t', 'compacted');
:read_changes;
DROP TRIGGER note ON heap.t;

-- Maps follow the tail and the own writes, also when those are taken back.
CALL on_both('INSERT INTO t SELECT generate_series(1, 30000), 1, 1 /*upsert a, b*/');
CALL add_layer('t', 'compacted');
CALL add_layer('t', 'deltas');
CALL on_both('INSERT INTO t VALUES (40000, 1, 1)');
CREATE FUNCTION mapped(query text) RETURNS text LANGUAGE sql AS $$
	SELECT same(query) || CASE WHEN measured(query, 'Survivor Maps Reused') > 0 THEN ' mapped' ELSE '' END
$$;
BEGIN;
CALL on_both('DELETE FROM t WHERE k = 40000');
SAVEPOINT undone;
CALL on_both('INSERT INTO t SELECT generate_series(100, 105), 2, 2 /*upsert a, b*/');
SELECT mapped('SELECT * FROM t WHERE k < 35000');
ROLLBACK TO undone;
SELECT mapped('SELECT * FROM t WHERE k < 35000'), mapped('TABLE t');
-- Nor do the undone records reach a short range, or a file.
SELECT same('SELECT t.* FROM generate_series(90, 110, 4) g, LATERAL (SELECT * FROM t WHERE k BETWEEN g AND g + 3 OFFSET 0) t');
CALL add_layer('t', 'spilled');
COMMIT;
SELECT same('TABLE t');

-- Prepared transactions hide versions in the midst of visible ones, until they commit.
CALL add_layer('t', 'compacted');
CALL add_layer('t', 'deltas');
\set read_all 'SELECT read_all_ways(''t'', ''k'', ''k BETWEEN 1 AND 20'', ''k > 5'')'
BEGIN;
CALL on_both('INSERT INTO t SELECT generate_series(1, 30000, 1000), 3, 3 /*upsert a, b*/');
PREPARE TRANSACTION 'merge_states_tail';
CALL on_both('INSERT INTO t SELECT generate_series(2, 30000, 1000), 4, 4 /*upsert a, b*/');
BEGIN;
SET LOCAL txtable.tail_limit = 0;
CALL on_both('INSERT INTO t (k, a) SELECT generate_series(3, 30000, 10), 5 /*upsert a*/');
PREPARE TRANSACTION 'merge_states_files';
CALL on_both('DELETE FROM t WHERE k % 1000 = 4');
:read_all;
COMMIT PREPARED 'merge_states_files';
:read_all;
ROLLBACK PREPARED 'merge_states_tail';
:read_all;

-- Very many deltas, and then one that holds all of their versions.
CALL add_layer('t', 'compacted');
SET txtable.tail_limit = 0;
DO $$ BEGIN
	FOR i IN 1 .. 130 LOOP
		CALL on_both(format('INSERT INTO t SELECT generate_series(%s, 30000, 3000), 6, 6 /*upsert a, b*/', i));
		COMMIT;
	END LOOP;
END $$;
SELECT mapped('TABLE t');
CALL add_layer('t', 'clustered');
SELECT mapped('TABLE t');

-- With no base, the oldest source may have many versions, though each key only once.
CALL create_both('young', 'k int PRIMARY KEY, a int', 'buckets = 1');
CALL on_both('INSERT INTO young SELECT generate_series(1, 5000, 2), 1');
CALL on_both('INSERT INTO young SELECT generate_series(2, 5000, 2), 2');
CALL add_layer('young', 'clustered');
CALL on_both('UPDATE young SET a = 3 WHERE k % 7 = 0');
SELECT same('TABLE young');
RESET txtable.tail_limit;

-- A number and its negative hash alike, and are still two keys.
CALL play($$
CREATE TABLE t (k numeric PRIMARY KEY, a int, b int);
INSERT INTO t VALUES (1, 1, 1), (-1, 2, 2);
INSERT INTO t (k, a) VALUES (-1, 3) /*upsert a*/;
UPDATE t SET b = a + b WHERE k = 1 RETURNING *;
DELETE FROM t WHERE k = -1 RETURNING *;
SELECT * FROM t WHERE k IN (1, -1);
$$);

-- A partial record's mask ends with the last column that it names.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b int, c int, d int, e int, f int, g int, h int, i int DEFAULT 0);
INSERT INTO t VALUES (1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
INSERT INTO t (k, a) VALUES (1, 2), (2, 2) /*upsert a*/;
INSERT INTO t (k, h) VALUES (1, 3), (2, 3) /*upsert h*/;
SELECT i FROM t;
TABLE t;
$$);

-- A table without a key is merged by its row numbers.
CALL create_both('keyless', 'k int, a int', 'buckets = 1');
CALL on_both('INSERT INTO keyless SELECT k / 2, k % 10 FROM generate_series(1, 20000) k');
CALL add_layer('keyless', 'compacted');
CALL on_both('UPDATE keyless SET a = -a WHERE k % 50 = 0');
CALL on_both('DELETE FROM keyless WHERE k % 50 = 1');
SELECT mapped('TABLE keyless');
CALL add_layer('keyless', 'clustered');
SELECT mapped('TABLE keyless');
BEGIN;
CALL on_both('UPDATE keyless SET a = 0 WHERE k % 50 < 3');
SELECT same('TABLE keyless');
COMMIT;
VACUUM FULL keyless;
SELECT same('TABLE keyless');

SELECT problem FROM tables_in('tx'), txtable.verify(name) WHERE method = 'txtable';
CALL drop_twins();
