-- ANALYZE samples by rows, and as many as it is asked to.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

-- Samples are random, so each share must only be within a tenth of the table of the truth.
CREATE FUNCTION twin.check_parent(parent regclass) RETURNS TABLE (v int, share numeric, estimated bool)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('ANALYZE %s', parent);
	RETURN QUERY EXECUTE format($q$
		SELECT v, round(share, 2), abs(coalesce(frequency, 0) - share) < 0.1
		FROM (SELECT v, count(*) / sum(count(*)) OVER () AS share FROM %s GROUP BY v) truth
			LEFT JOIN (SELECT unnest(most_common_vals::text::int[]) AS v, unnest(most_common_freqs) AS frequency
				FROM pg_stats WHERE schemaname = 'tx' AND tablename = %1$L AND attname = 'v' AND inherited) s USING (v)
		ORDER BY v$q$, parent);
END $$;

-- A bulk load leaves the main fork tiny, and small commits make it large.
CREATE TABLE p (k int PRIMARY KEY, v int, w int, note text) PARTITION BY RANGE (k)
	USING txtable WITH (auto_maintenance = off);
CREATE TABLE p_loaded PARTITION OF p FOR VALUES FROM (0) TO (100000) WITH (autovacuum_enabled = off);
CREATE TABLE p_trickled PARTITION OF p FOR VALUES FROM (100000) TO (200000) WITH (autovacuum_enabled = off);
CREATE TABLE p_empty PARTITION OF p FOR VALUES FROM (900000) TO (999999) WITH (autovacuum_enabled = off);
CREATE STATISTICS p_pairs (mcv) ON v, w FROM p;
INSERT INTO p SELECT k, 1, 1 FROM generate_series(1, 49000) k;
SET txtable.tail_limit = '16MB';
INSERT INTO p SELECT k, 2, 2, repeat('x', 300) FROM generate_series(100001, 101000) k;
SELECT pg_relation_size('p_loaded') AS loaded_size \gset
SELECT :loaded_size * 5 < pg_relation_size('p_trickled') AS misleading;
SELECT * FROM check_parent('p');
SELECT most_common_vals[1:1], most_common_freqs[1] > 0.9 AS most FROM pg_stats_ext WHERE statistics_name = 'p_pairs';
SELECT relname, reltuples, relpages * current_setting('block_size')::int = pg_relation_size(oid) AS true_pages
FROM pg_class WHERE relname ~ '^p(_loaded|_trickled|_empty)?$' ORDER BY relname;
SELECT pg_relation_size('p_loaded') = :loaded_size AS same_size;

-- Replaced and deleted rows weigh nothing.
SET txtable.tail_limit = 0;
INSERT INTO p (k, v) SELECT 100001 + k % 1000, 2 FROM generate_series(1, 60000) k;
DELETE FROM p WHERE k BETWEEN 4001 AND 49000;
SELECT * FROM check_parent('p');

-- Beside a heap partition of wide rows, which was never analyzed; and one level down.
CREATE TABLE p_lower PARTITION OF p FOR VALUES FROM (200000) TO (400000) PARTITION BY RANGE (k);
CREATE TABLE p_heap PARTITION OF p_lower FOR VALUES FROM (200000) TO (300000)
	USING heap WITH (autovacuum_enabled = off);
CREATE TABLE p_more PARTITION OF p_lower FOR VALUES FROM (300000) TO (400000) WITH (autovacuum_enabled = off);
INSERT INTO p SELECT k, 3, 3, repeat('x', 500) FROM generate_series(200001, 215000) k;
INSERT INTO p SELECT k, 4, 4 FROM generate_series(300001, 330000) k;
SELECT * FROM check_parent('p');
SELECT * FROM check_parent('p_lower');
SELECT reltuples FROM pg_class WHERE oid = 'p'::regclass;

-- An inheritance parent with rows of its own, and a foreign child.
CREATE TABLE elder (k int, v int) USING txtable WITH (autovacuum_enabled = off);
CREATE TABLE younger () INHERITS (elder) USING heap WITH (autovacuum_enabled = off);
CREATE EXTENSION file_fdw SCHEMA twin;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
\getenv builddir PG_ABS_BUILDDIR
\set file :builddir '/results/analyze.data'
COPY (SELECT k, 3 FROM generate_series(1, 20000) k) TO :'file';
CREATE FOREIGN TABLE abroad () INHERITS (elder) SERVER files OPTIONS (filename :'file');
INSERT INTO elder SELECT k, 1 FROM generate_series(1, 60000) k;
ANALYZE abroad;
SELECT * FROM check_parent('elder');
ALTER FOREIGN TABLE abroad NO INHERIT elder;
INSERT INTO younger SELECT k, 2 FROM generate_series(1, 40000) k;
SELECT * FROM check_parent('elder');
SELECT reltuples FROM pg_class WHERE oid = 'elder'::regclass;

-- A statistics expression is computed equally often for each row of the sample, which lets us count them.
CREATE SEQUENCE calls;
CREATE FUNCTION twin.counted(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql
	AS $$ BEGIN PERFORM nextval('tx.calls'); RETURN k; END $$;
CREATE FUNCTION twin.calls_in(name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	before bigint := nextval('tx.calls');
BEGIN
	EXECUTE format('ANALYZE %s', name);
	RETURN nextval('tx.calls') - before - 1;
END $$;
CREATE TABLE single USING heap AS SELECT 1 AS k;
CREATE STATISTICS of_single ON (counted(k)) FROM single;
CREATE FUNCTION twin.sample_size(name text) RETURNS bigint LANGUAGE sql
	AS $$ SELECT twin.calls_in(name) / twin.calls_in('single') $$;
CREATE TABLE large (k int PRIMARY KEY) PARTITION BY HASH (k) USING txtable WITH (auto_maintenance = off);
CREATE TABLE whole PARTITION OF large FOR VALUES WITH (MODULUS 1, REMAINDER 0) WITH (autovacuum_enabled = off);
INSERT INTO large SELECT generate_series(1, 160000);
CREATE STATISTICS of_whole ON (counted(k)) FROM whole;
SELECT sample_size('whole');
ALTER TABLE whole ALTER k SET STATISTICS 500;
SELECT sample_size('whole');
ALTER TABLE whole ALTER k SET STATISTICS -1;
ALTER STATISTICS of_whole SET STATISTICS 450;
SELECT sample_size('whole');
DROP STATISTICS of_whole;
CREATE STATISTICS of_large ON (counted(k)) FROM large;
ALTER TABLE ONLY large ALTER k SET STATISTICS 420;
SELECT sample_size('large');

-- Records that were replaced take no places in it.
CREATE TABLE busy (k int PRIMARY KEY) USING txtable WITH (auto_maintenance = off, autovacuum_enabled = off);
CREATE STATISTICS of_busy ON (counted(k)) FROM busy;
DO $$ BEGIN FOR i IN 1 .. 10 LOOP INSERT INTO busy SELECT generate_series(1, 20000); COMMIT; END LOOP; END $$;
SELECT sample_size('busy');
CALL drop_twins();
