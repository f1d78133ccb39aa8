-- Partitioned tables, with heap and txtable partitions mixed.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CALL play_ddl($$
	CREATE TABLE p (k int PRIMARY KEY, a int, b text DEFAULT 'default') PARTITION BY RANGE (k);
	CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (100);
	CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (100) TO (200) USING heap;
	CREATE TABLE p3 (b text, gone int, a int, k int NOT NULL); ALTER TABLE p3 DROP gone;
	INSERT INTO p3 VALUES ('one', 1, 250), ('two', 2, 250), ('far', 3, 999);
	ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (200) TO (1000);
	DELETE FROM p3 WHERE a = 2;
	ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (200) TO (300);
	DELETE FROM p3 WHERE a = 3;
	ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (200) TO (300);
	CREATE TABLE rest PARTITION OF p DEFAULT PARTITION BY HASH (k);
	CREATE TABLE rest0 PARTITION OF rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	INSERT INTO p SELECT i, i FROM generate_series(1, 400, 7) i;
	CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (300) TO (400);
	INSERT INTO p VALUES (250, 0);
	INSERT INTO p VALUES (250, 5), (8, 5), (106, 5) ON CONFLICT (k) DO UPDATE SET a = p.a + excluded.a RETURNING *;
	UPDATE p SET k = k + 101 WHERE k IN (1, 106, 204) RETURNING tableoid::regclass, *;
	UPDATE p SET k = 250 WHERE k = 8;
	MERGE INTO p USING (VALUES (15), (16), (211)) s (k) ON p.k = s.k
		WHEN MATCHED THEN UPDATE SET b = 'merged' WHEN NOT MATCHED THEN INSERT VALUES (s.k);
	ALTER TABLE p ALTER a TYPE bigint, ADD c int DEFAULT 4;
	CREATE INDEX ON p (a);
	ALTER TABLE p DROP CONSTRAINT p_pkey;
	INSERT INTO p VALUES (250, 0);
	ALTER TABLE p ADD PRIMARY KEY (k);
	ALTER TABLE p ADD PRIMARY KEY (a, k);
	DELETE FROM p WHERE a IS NULL;
	ALTER TABLE p ADD PRIMARY KEY (a, k);
	ALTER TABLE p DETACH PARTITION p3;
	INSERT INTO p3 (a, k) VALUES (0, 250);
	SELECT tableoid::regclass, count(*) FROM p GROUP BY 1;
	TRUNCATE p;
$$);

-- USING and options on a parent reach new partitions, unless those say otherwise.
CREATE TABLE p (k int PRIMARY KEY, a int, b text) PARTITION BY RANGE (k) USING txtable WITH (buckets = 2);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) USING heap;
ALTER TABLE p SET (merge_engine = aggregation, aggregates = 'A=sum');
ALTER TABLE p SET (bucket_key = a);
CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30) PARTITION BY LIST (k) WITH (retention = '1 day');
CREATE TABLE p31 PARTITION OF p3 DEFAULT WITH (buckets = 5);
ALTER TABLE p RENAME a TO total;
ALTER TABLE p DROP total;
ALTER TABLE p SET ACCESS METHOD heap;
CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (30) TO (40);
ALTER TABLE p SET ACCESS METHOD txtable;
CREATE TABLE p5 PARTITION OF p FOR VALUES FROM (40) TO (50);
SELECT relname, CASE relkind WHEN 'r' THEN amname END AS method, reloptions
FROM pg_partition_tree('p') JOIN pg_class c ON c.oid = relid LEFT JOIN pg_am ON pg_am.oid = relam ORDER BY 1;
SELECT pg_describe_object(refclassid, refobjid, 0) FROM pg_depend
WHERE objid = 'p'::regclass AND refclassid = 'pg_am'::regclass;

-- Partial upserts through the parent find their columns by name.
CREATE TABLE p6 (b text, total int, k int PRIMARY KEY) USING txtable;
ALTER TABLE p ATTACH PARTITION p6 FOR VALUES FROM (50) TO (60);
INSERT INTO p VALUES (1, 1, 'kept'), (21, 1, 'kept'), (51, 1, 'kept');
SELECT clock_timestamp() AS earlier \gset
INSERT INTO p (total, k) VALUES (2, 1), (2, 21), (2, 51);
COPY p (k, total) FROM stdin;
21	4
51	4
\.
SELECT * FROM p ORDER BY k;
DROP TABLE p2, p4;
SELECT * FROM txtable.timestamp_as_of(NULL::p, :'earlier') ORDER BY k;
DROP TABLE p;

-- A thousand partitions share one write buffer. Temporary ones spare the test its syncs.
CREATE TEMP TABLE many (k int PRIMARY KEY, v text) PARTITION BY RANGE (k) USING txtable
	WITH (buckets = 1, auto_maintenance = off);
DO $$ BEGIN FOR i IN 0..999 LOOP
	EXECUTE format('CREATE TEMP TABLE many%s PARTITION OF many FOR VALUES FROM (%s) TO (%s)', i, i * 40, i * 40 + 40);
END LOOP; END $$;
CREATE FUNCTION memory_used() RETURNS numeric LANGUAGE sql
	RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
SET txtable.write_buffer = '8MB';
BEGIN;
INSERT INTO many SELECT i * 40, '' FROM generate_series(0, 999) i;
SELECT memory_used() AS before \gset
INSERT INTO many SELECT i % 1000 * 40 + i / 1000, repeat('v', 800) FROM generate_series(0, 39999) i;
SELECT memory_used() - :before < 16 * 1024 * 1024 AS bounded;
COMMIT;
SELECT count(*), sum(length(v)) FROM many;
DROP TABLE many;

CALL drop_twins();
