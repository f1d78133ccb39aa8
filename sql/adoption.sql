-- Tables that tools make without USING: options that stray onto heap, and adopt_partitions.
CREATE SCHEMA adoption;
SET search_path = adoption;
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION described(pattern text) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT concat_ws(' ', relname, CASE relkind WHEN 'p' THEN 'parent' ELSE amname END,
		ARRAY(SELECT unnest(reloptions) ORDER BY 1))
	FROM pg_class LEFT JOIN pg_am ON pg_am.oid = relam
	WHERE relnamespace = 'adoption'::regnamespace AND relkind IN ('r', 'm', 'p') AND relname ~ pattern ORDER BY relname
$$;

-- Our options are dropped from a heap table, in any spelling.  PostgreSQL's stay, and are checked.
CREATE TABLE h1 (k int PRIMARY KEY) WITH (merge_engine = first_row, fillfactor = 70, "write.bucket.num" = 2, bucket.key = k);
CREATE TABLE h2 USING heap WITH (buckets = 'many') AS SELECT 1 AS k;
CREATE MATERIALIZED VIEW h3 WITH (retention = '1 day') AS SELECT 1 AS k;
ALTER TABLE h1 SET (buckets = 2, fillfactor = 80), RESET (retention);
ALTER MATERIALIZED VIEW h3 SET (buckets = 2);
CREATE TABLE h4 (k int) USING txtable WITH (buckets = 2);
ALTER TABLE h4 SET ACCESS METHOD heap, SET (buckets = 3);
CREATE TABLE h5 (k int) PARTITION BY LIST (k);
ALTER TABLE h5 SET (adopt_partitions = on);
SELECT described('^h');
CREATE TABLE bad (k int) WITH (buckets = 2, bukets = 2);
CREATE VIEW bad WITH (buckets = 2) AS SELECT 1;

-- A statement that is kept warns each time.
DO $$ BEGIN FOR i IN 1..2 LOOP ALTER TABLE h1 SET (buckets = 2); END LOOP; END $$;

-- Without the option, ATTACH changes nothing, but says so of an empty table.
CREATE TABLE p (d int, k int, "Seen At" int, v int, PRIMARY KEY (d, k)) PARTITION BY LIST (d)
	USING txtable WITH (merge_engine = versioned, version_column = '"Seen At"', buckets = 2, retention = '3 days');
CREATE TABLE p1 (LIKE p);
CREATE TABLE p2 (LIKE p) USING txtable;
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1);
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
SELECT described('^p\d');

-- With it, an empty table takes the parent's options in place of its own, whatever its columns' order.
ALTER TABLE p SET (adopt_partitions = on);
CREATE TABLE p3 (v int, "Seen At" int, k int NOT NULL, d int NOT NULL) WITH (autovacuum_enabled = off);
CREATE INDEX ON p3 (v);
CREATE TABLE "p4 ""quoted""" (LIKE p INCLUDING INDEXES) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'v=sum', buckets = 8, compression_level = 0);
CREATE TABLE p5 (LIKE p);
INSERT INTO p5 VALUES (5, 1);
DELETE FROM p5;
ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3);
ALTER TABLE p ATTACH PARTITION "p4 ""quoted""" FOR VALUES IN (4);
ALTER TABLE p ATTACH PARTITION p5 DEFAULT;
SELECT described('^p[3-5]');
INSERT INTO p SELECT d, 1, seen, seen FROM generate_series(3, 5) d, unnest(ARRAY[2, 3, 1]) seen;
SELECT * FROM p ORDER BY d;
SELECT count(*) FROM txtable.verify('p');

-- A table that has rows stays as it is, and so does any under ONLY, which is how a dump attaches.
CREATE TABLE p6 (LIKE p);
CREATE TABLE p7 (LIKE p);
BEGIN;
INSERT INTO p6 VALUES (6, 1);
ALTER TABLE p ATTACH PARTITION p6 FOR VALUES IN (6);
COMMIT;
ALTER TABLE ONLY p ATTACH PARTITION p7 FOR VALUES IN (7);
SELECT described('^p[67]');

-- A partitioned table is adopted with its empty partitions, and adopts in its turn.
CREATE TABLE p8 (LIKE p) PARTITION BY LIST (k);
CREATE TABLE p8_empty PARTITION OF p8 FOR VALUES IN (1);
CREATE TABLE p8_full PARTITION OF p8 FOR VALUES IN (2);
INSERT INTO p8 VALUES (8, 2);
ALTER TABLE p ATTACH PARTITION p8 FOR VALUES IN (8);
CREATE TABLE p8_later (LIKE p);
ALTER TABLE p8 ATTACH PARTITION p8_later FOR VALUES IN (3);
SELECT described('^p8');

-- What a txtable table cannot have stops the whole statement; a rollback undoes all of it.
CREATE TABLE p9 (LIKE p, UNIQUE (v) DEFERRABLE);
\set VERBOSITY terse
ALTER TABLE p ATTACH PARTITION p9 FOR VALUES IN (9);
\set VERBOSITY default
ALTER TABLE p9 DROP CONSTRAINT p9_v_key;
BEGIN;
ALTER TABLE p ATTACH PARTITION p9 FOR VALUES IN (9);
INSERT INTO p VALUES (9, 1), (9, 1);
ROLLBACK;
SELECT described('^p9'), relispartition FROM pg_class WHERE oid = 'p9'::regclass;

-- A stream, which takes no heap partition, follows an adopted one.  The owner needs no other right.
CREATE ROLE regress_adopter;
GRANT ALL ON SCHEMA adoption TO regress_adopter;
SET ROLE regress_adopter;
CREATE TABLE s (k int PRIMARY KEY) PARTITION BY LIST (k) USING txtable WITH (adopt_partitions);
SELECT FROM txtable.create_stream('s', 'follower');
CREATE TABLE s1 (LIKE s);
ALTER TABLE s ATTACH PARTITION s1 FOR VALUES IN (1);
INSERT INTO s VALUES (1);
SELECT operation, new_row, partition FROM txtable.read_stream(NULL::s, 'follower');
ALTER TABLE s ATTACH PARTITION h1 FOR VALUES IN (2);
RESET ROLE;
SELECT described('^h1');

SET client_min_messages = warning;
DROP SCHEMA adoption CASCADE;
DROP ROLE regress_adopter;
