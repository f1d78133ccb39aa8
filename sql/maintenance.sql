-- Flushing, clustering, compaction and expiry: what they do to files, and that no answer changes.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/outwait.sql
\set ECHO all
CREATE TABLE m (k int PRIMARY KEY, a int, b text) USING txtable
	WITH (buckets = 2, auto_maintenance = off, autovacuum_enabled = off);
CREATE TABLE m_past (version bigint, LIKE m);
CREATE PROCEDURE m_remember() LANGUAGE sql AS $$
	INSERT INTO m_past SELECT txtable.latest_version('m'), * FROM m
$$;
-- How many rows differ, over the present and every remembered version, plus problems in files.
CREATE FUNCTION m_faults() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	v bigint;
	faults bigint := (SELECT count(*) FROM txtable.verify('m'));
BEGIN
	FOR v IN SELECT DISTINCT version FROM m_past LOOP
		faults := faults + count(*) FROM txtable.version_as_of(NULL::m, v) n
			FULL JOIN (SELECT * FROM m_past WHERE version = v) p USING (k)
			WHERE (n.k, n.a, n.b) IS DISTINCT FROM (p.k, p.a, p.b);
	END LOOP;
	RETURN faults + count(*) FROM m n
		FULL JOIN (SELECT * FROM m_past WHERE version = (SELECT max(version) FROM m_past)) p USING (k)
		WHERE (n.k, n.a, n.b) IS DISTINCT FROM (p.k, p.a, p.b);
END $$;
CREATE FUNCTION m_files(OUT kind text, OUT "current" bool, OUT files bigint, OUT "rows" numeric)
RETURNS SETOF record LANGUAGE sql AS $$
	SELECT kind, "current", count(*), sum("rows") FROM txtable.files('m') GROUP BY 1, 2 ORDER BY 2 DESC, 1
$$;
CREATE PROCEDURE m_restart() LANGUAGE plpgsql AS $$ BEGIN TRUNCATE m, m_past; END $$;

-- An empty table has nothing to do.
SELECT txtable.flush('m'), txtable.cluster('m'), txtable.compact('m'), txtable.expire('m');
SELECT * FROM m_files();

-- Small commits become one delta for each bucket.
INSERT INTO m SELECT g, g, 'one' FROM generate_series(1, 100) g;
CALL m_remember();
INSERT INTO m (k, a) SELECT g, -g FROM generate_series(91, 110) g;
CALL m_remember();
SELECT tail_bytes > 0 AS has_tail, unflushed_commits, status FROM txtable.tables WHERE relid = 'm'::regclass;
SELECT txtable.flush('m');
SELECT * FROM m_files();
SELECT tail_bytes, unflushed_commits FROM txtable.tables WHERE relid = 'm'::regclass;

-- Clustering keeps every record; compaction keeps one for each key, and the deltas as history.
DELETE FROM m WHERE k <= 10;
CALL m_remember();
SELECT txtable.cluster('m');
SELECT *, m_faults() FROM m_files();
SELECT txtable.compact('m');
SELECT *, m_faults() FROM m_files();

-- A delete survives clustering, which leaves history's deltas apart from the current ones.
DELETE FROM m WHERE k BETWEEN 11 AND 20;
CALL m_remember();
SELECT txtable.flush('m');
INSERT INTO m (k, b) SELECT g, 'two' FROM generate_series(16, 30) g;
CALL m_remember();
SELECT txtable.cluster('m');
SELECT *, m_faults() FROM m_files();

-- Nothing expires within the retention, but a base that spares little reading goes.
SELECT txtable.compact('m');
SELECT txtable.expire('m');
SELECT *, m_faults() FROM m_files();

-- A tag keeps just what its version needs.
SELECT FROM txtable.create_tag('m', 'kept');
UPDATE m SET a = 0;
SELECT txtable.compact('m');
UPDATE m SET a = 1;
ALTER TABLE m SET (retention = '0');
DELETE FROM m_past WHERE version <> txtable.tag_version('m', 'kept');
CALL m_remember();
SELECT txtable.compact('m');
CALL pg_temp.outwait_others();
SELECT txtable.expire('m');
SELECT *, m_faults() FROM m_files();
SELECT oldest_version = latest_version AS expired FROM txtable.tables WHERE relid = 'm'::regclass;
BEGIN;
SELECT FROM txtable.drop_tag('m', 'kept');
CALL pg_temp.outwait_others();
SELECT txtable.expire('m');
ROLLBACK;
SELECT m_faults();
SELECT FROM txtable.drop_tag('m', 'kept');
CALL pg_temp.outwait_others();
SELECT txtable.expire('m');
SELECT * FROM m_files();
SELECT txtable.table_size('m') = pg_relation_size('m') + sum((pg_stat_file(path)).size) AS all_counted,
	bool_and(bytes = (pg_stat_file(path)).size) AS sizes_right
FROM txtable.files('m');

-- A base can be empty.
DELETE FROM m;
CALL pg_temp.outwait_others();
SELECT txtable.compact('m'), txtable.expire('m');
SELECT * FROM m_files();
ALTER TABLE m RESET (retention);

-- A first load is stored once: a lone delta becomes the base as it is.
CALL m_restart();
SET txtable.tail_limit = 0;
INSERT INTO m SELECT g, g, 'one' FROM generate_series(1, 1000) g;
CALL m_remember();
SELECT array_agg(path ORDER BY path) AS before FROM txtable.files('m') \gset
SELECT txtable.compact('m');
SELECT array_agg(path ORDER BY path) = :'before' AS same_files FROM txtable.files('m');
SELECT *, m_faults() FROM m_files();

-- So is one in several commits, with their versions, even where a commit repeats a key.
CALL m_restart();
INSERT INTO m SELECT g, g, 'one' FROM generate_series(1, 1000, 3) g;
CALL m_remember();
RESET txtable.tail_limit;
BEGIN;
INSERT INTO m SELECT g, g, 'two' FROM generate_series(2, 100, 3) g;
INSERT INTO m (k, a) SELECT g, -g FROM generate_series(2, 50, 3) g;
COMMIT;
CALL m_remember();
INSERT INTO m SELECT g, g, 'three' FROM generate_series(3, 100, 3) g;
CALL m_remember();
SELECT txtable.compact('m');
SELECT *, m_faults() FROM m_files();
SELECT b, count(*) FROM txtable.version_between(NULL::m, txtable.latest_version('m', 3),
	txtable.latest_version('m', 2)) GROUP BY b;

-- More runs than one merge can read, whose order within a transaction matters.
CALL m_restart();
SET txtable.write_buffer = '1MB';
SET maintenance_work_mem = '1MB';
INSERT INTO m SELECT g % 997, g, repeat('x', 1000) FROM generate_series(1, 12000) g;
CALL m_remember();
INSERT INTO m VALUES (1, 1, 'between');
CALL m_remember();
INSERT INTO m SELECT g % 499, -g, repeat('y', 1000) FROM generate_series(1, 12000) g;
CALL m_remember();
SELECT count(*) > 2 * 2 * 8 AS many_runs FROM txtable.files('m');
SELECT txtable.compact('m');
SELECT m_faults();
RESET txtable.write_buffer;
RESET maintenance_work_mem;

-- Only the files of changed key ranges are rewritten.
CALL m_restart();
SET txtable.base_file_size = '16kB';
INSERT INTO m SELECT g, g, md5(g::text) FROM generate_series(1, 40000) g;
UPDATE m SET a = 0 WHERE k % 1000 < 10;
SELECT txtable.compact('m');
CALL m_remember();
CREATE TABLE m_before AS SELECT path FROM txtable.files('m') WHERE "current";
UPDATE m SET a = -1 WHERE k = 20000;
SELECT txtable.compact('m');
CALL m_remember();
SELECT count(*) > 10 AS split, count(*) FILTER (WHERE path NOT IN (TABLE m_before)) BETWEEN 1 AND 2 AS few_new
FROM txtable.files('m') WHERE "current";
DELETE FROM m WHERE k BETWEEN 5000 AND 15000;
INSERT INTO m VALUES (0, 0, 'first'), (50000, 0, 'last');
SELECT txtable.compact('m');
CALL m_remember();
INSERT INTO m SELECT g, g, md5(g::text) FROM generate_series(60001, 64000) g;
SELECT txtable.compact('m');
CALL m_remember();
SELECT m_faults();
RESET txtable.base_file_size;

-- Space levels off under updates, half of them rolled back.
CALL m_restart();
ALTER TABLE m SET (retention = '0');
INSERT INTO m SELECT g, g, md5(g::text) FROM generate_series(1, 500) g;
CREATE TABLE m_sizes (round int, bytes bigint);
DO $$ BEGIN
	FOR i IN 1 .. 50 LOOP
		UPDATE m SET a = a + 1;
		IF i % 2 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
		CALL pg_temp.outwait_others();
		COMMIT;
		PERFORM txtable.compact('m'), txtable.expire('m');
		INSERT INTO m_sizes VALUES (i, txtable.table_size('m'));
		COMMIT;
	END LOOP;
END $$;
SELECT max(bytes) <= 1.5 * max(bytes) FILTER (WHERE round <= 10) AS level FROM m_sizes;
SELECT count(*) FROM m WHERE a = k + 25;

-- Maintenance is not undone by a rollback, so it must not write what a rollback would unmake.
INSERT INTO m VALUES (1, 1, 'kept');
BEGIN;
ALTER TABLE m DROP COLUMN b;
SELECT txtable.compact('m');
ROLLBACK;
BEGIN;
INSERT INTO m VALUES (1, 2, 'undone');
SELECT txtable.compact('m');
ROLLBACK;
SELECT * FROM m WHERE k = 1;
BEGIN;
TRUNCATE m;
ALTER TABLE m ADD c int;
SELECT txtable.compact('m');
ROLLBACK;

-- A table without a key, and a temporary one, which its own commits maintain.
CREATE TABLE m_keyless (a int) USING txtable WITH (auto_maintenance = off);
INSERT INTO m_keyless SELECT g % 10 FROM generate_series(1, 100) g;
SELECT txtable.flush('m_keyless');
DELETE FROM m_keyless WHERE a = 3;
SELECT txtable.cluster('m_keyless'), txtable.compact('m_keyless');
UPDATE m_keyless SET a = 0 WHERE a = 9;
SELECT count(*), sum(a) FROM m_keyless;
CREATE TEMP TABLE m_temp (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 1, retention = '0');
SET txtable.tail_limit = 0;
DO $$ BEGIN
	FOR i IN 1 .. 60 LOOP
		INSERT INTO m_temp VALUES (i % 20, i);
		COMMIT;
	END LOOP;
END $$;
RESET txtable.tail_limit;
SELECT count(*), sum(a), (SELECT count(*) < 12 FROM txtable.files('m_temp')) AS few_files FROM m_temp;

DROP TABLE m, m_past, m_before, m_sizes, m_keyless, m_temp;
DROP ROUTINE m_remember, m_faults, m_files, m_restart;
