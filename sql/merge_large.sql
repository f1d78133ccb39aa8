-- The merge over many row groups, many files, long histories and large values.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/random_writes.sql
\set ECHO all

-- Whole rows go by marks alone; partial ones are folded.
CALL random_writes('k bigint', 'n * 3', 'buckets = 1', keys => 19000, batch => 3000, transactions => 5, partial => 0, seed => 0.1);
CALL random_writes('k int', 'hashint4(n)', 'buckets = 2', keys => 9000, batch => 3000, transactions => 5, seed => 0.2);
CALL random_writes('k text COLLATE "C", l int', $$'customer' || n / 3, n % 3$$, 'buckets = 1', keys => 6000, batch => 2500,
	transactions => 4, partial => 0.3, seed => 0.3);

-- A map is built once for each segment, and a filter never revives an old row.
SET txtable.tail_limit = 0;
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable WITH (buckets = 1, auto_maintenance = off);
INSERT INTO t SELECT generate_series(1, 300000), 10;
SELECT FROM txtable.compact('t');
INSERT INTO t SELECT generate_series(1, 300000, 100), 99, 'new';
SELECT txtable.latest_version('t') AS older \gset
SELECT measured('SELECT sum(a) FROM t', 'Survivor Maps Built') AS built,
	measured('SELECT b FROM t', 'Survivor Maps Reused') AS reused;
DELETE FROM t WHERE k % 1000 < 2;
SELECT a, count(*) FROM t GROUP BY a ORDER BY a;
SELECT count(*) FROM t WHERE a = 10;
SELECT FROM txtable.cluster('t');
SELECT a, count(*) FROM t GROUP BY a ORDER BY a;
SELECT a, count(*) FROM txtable.version_as_of(NULL::t, :older) GROUP BY a ORDER BY a;

-- An incremental read of a few partial rows does not read the table.
SELECT txtable.latest_version('t') AS before \gset
INSERT INTO t (k, b) VALUES (1, 'was deleted'), (2, 'kept'), (250101, 'kept');
SELECT txtable.latest_version('t') AS after \gset
SELECT * FROM txtable.version_between(NULL::t, :before, :after) ORDER BY k;
SELECT measured(format('SELECT * FROM txtable.version_between(NULL::t, %s, %s)', :before, :after), 'Row Groups Read') AS groups;
DROP TABLE t;

-- One key's records span row groups and files.
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable
	WITH (buckets = 1, auto_maintenance = off, merge_engine = aggregation, aggregates = 'a=max');
CREATE VIEW every_way AS
	SELECT (SELECT t::text FROM t WHERE k = 5) AS looked_up, (SELECT t::text FROM t WHERE k + 0 = 5) AS scanned,
		ARRAY(SELECT a FROM t ORDER BY k) AS forward, ARRAY(SELECT a FROM t ORDER BY k DESC) AS backward;
BEGIN;
SET LOCAL txtable.write_buffer = '1MB';
INSERT INTO t VALUES (4, 4, 'before'), (6, 6, 'after');
INSERT INTO t SELECT 5, g % 20000, nullif(g, 30000) FROM generate_series(1, 30000) g;
TABLE every_way;
COMMIT;
TABLE every_way;
SELECT FROM txtable.cluster('t');
TABLE every_way;
DROP VIEW every_way;
DROP TABLE t;

-- More deltas than a lookup keeps open, all with the same key.
CREATE TEMPORARY TABLE t (k int PRIMARY KEY, a int, b text) USING txtable WITH (buckets = 1, auto_maintenance = off);
DO $$ BEGIN
	INSERT INTO t VALUES (0, 0, 'first');
	FOR i IN 1 .. 1100 LOOP
		INSERT INTO t (k, a) VALUES (0, i), (i, i);
		COMMIT;
	END LOOP;
END $$;
SELECT count(*), sum(a), max(b) FROM t;
SELECT * FROM t WHERE k = 0;
SELECT * FROM t ORDER BY k DESC LIMIT 1;
DROP TABLE t;

-- Each new row group takes a few rows from every one of many deltas, which share some keys.
CREATE TABLE t (k int PRIMARY KEY, a numeric(9, 2), b text) USING txtable WITH (buckets = 1, auto_maintenance = off);
CREATE TEMPORARY TABLE written AS
	SELECT i, g * 67 + i AS k, nullif(g % 1000, i)::numeric(9, 2) AS a, nullif(g % (i + 2), 1)::text AS b
	FROM generate_series(1, 70) i, generate_series(1, 8200) g ORDER BY i;
CREATE INDEX ON written USING brin (i);
DO $$ BEGIN
	FOR n IN 1 .. 70 LOOP
		INSERT INTO t SELECT k, a, b FROM written WHERE i = n;
		COMMIT;
	END LOOP;
END $$;
SELECT count(*) AS deltas FROM txtable.files('t') WHERE current;
SELECT FROM txtable.compact('t');
SELECT count(*), count(*) FILTER (WHERE (t.k, t.a, t.b) IS DISTINCT FROM (w.k, w.a, w.b)) AS wrong
FROM t FULL JOIN (SELECT DISTINCT ON (k) k, a, b FROM written ORDER BY k, i DESC) w USING (k);
DROP TABLE t, written;
RESET txtable.tail_limit;

-- A cursor keeps its place while later reads sort newer records in among its own.
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable WITH (buckets = 1);
DO $$
DECLARE
	seen int[];
	r record;
BEGIN
	INSERT INTO t SELECT generate_series(2, 600, 2);
	FOR r IN SELECT k FROM t LOOP
		seen := seen || r.k;
		INSERT INTO t VALUES (r.k - 1), (601 - r.k);
		PERFORM count(*) FROM t WHERE k > 590;
	END LOOP;
	ASSERT ARRAY(SELECT unnest(seen) ORDER BY 1) = ARRAY(SELECT generate_series(2, 600, 2));
END $$;
TRUNCATE t;

-- Folded rows of a megabyte each do not pile up in memory.
INSERT INTO t SELECT g, 0, repeat(md5(g::text), 32768) FROM generate_series(1, 48) g;
INSERT INTO t (k, a) SELECT g, g FROM generate_series(1, 48) g;
CREATE FUNCTION merge_memory(text) RETURNS numeric LANGUAGE sql AS
	$$ SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name IN ('txtable batch', 'txtable fold') $$;
SELECT sum(a), sum(length(b)), max(merge_memory(b)) BETWEEN 1e6 AND 24e6 AS bounded FROM t;

CALL drop_twins();
