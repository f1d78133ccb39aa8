-- Files: their sizes, their row groups, old files under a new schema, and damage.
CREATE SCHEMA file_format;
SET search_path = file_format;
SET txtable.tail_limit = 0;

-- Hidden, constant and NULL columns take no room in a row group.
CREATE TABLE t (k bigint PRIMARY KEY, same int, nothing text) USING txtable
  WITH (buckets = 1, auto_maintenance = off);
INSERT INTO t VALUES (0, 7);
SELECT bytes < 640 AS one_row_is_small FROM txtable.files('t');
INSERT INTO t SELECT k, 7 FROM generate_series(0, 40959) k;
SELECT txtable.compact('t');
SELECT "rows", bytes < 20 * 250 AS small FROM txtable.files('t') WHERE current;
SELECT attname, encoding, count(*), sum(sum) AS sum, sum(nulls) AS nulls, max(bytes) < 100 AS small
FROM txtable.chunks('t') GROUP BY 1, 2 ORDER BY 1;

-- Bounds are table data, so reading the table is not enough to see them.
CREATE ROLE regress_chunks_reader;
GRANT USAGE ON SCHEMA file_format TO regress_chunks_reader;
GRANT SELECT ON t TO regress_chunks_reader;
SET ROLE regress_chunks_reader;
SELECT count(*) FROM txtable.chunks('t');
RESET ROLE;
DROP TABLE t;

-- Large values end a row group early, and a huge one has a group to itself.
CREATE TABLE t (k int PRIMARY KEY, v text) USING txtable WITH (buckets = 1, auto_maintenance = off);
INSERT INTO t SELECT k, repeat(chr(64 + k), CASE k WHEN 4 THEN 20000000 ELSE 100000 END)
FROM generate_series(1, 7) k;
SELECT row_group, "rows", encoding, compressed FROM txtable.chunks('t') WHERE attname = 'v';
SELECT k, length(v), v = repeat(chr(64 + k), length(v)) AS intact FROM t WHERE k IN (3, 4, 7) ORDER BY k;
DROP TABLE t;

-- A stripe is 64 row groups, with each column's chunks end to end.  A huge value ends it.
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable WITH (buckets = 1, auto_maintenance = off);
CREATE INDEX ON t USING hash (a);
INSERT INTO t SELECT k, hashint4(k), CASE k WHEN 70 * 2048 THEN repeat('x', 9000000) ELSE (k % 7)::text END
FROM generate_series(0, 74 * 2048) k;
SELECT array_agg(row_group ORDER BY row_group) AS first_of_stripe
FROM (SELECT *, lag(file_offset + bytes) OVER (PARTITION BY attnum ORDER BY row_group) AS previous_end
      FROM txtable.chunks('t')) c
WHERE attname = 'b' AND file_offset IS DISTINCT FROM previous_end;
SELECT count(*) FILTER (WHERE a = hashint4(k) AND b = (k % 7)::text) AS intact, max(length(b)),
       (SELECT k FROM t WHERE a = hashint4(140000)) AS by_filter
FROM t;
SELECT count(*) FROM txtable.verify('t');
DROP TABLE t;

-- Keys are found, and no others, with the cache on and off.  In a clustered file the records of
-- a key lie on both sides of the ends of row groups.
CREATE TABLE twin (a int, b text, n int, PRIMARY KEY (a, b));
CREATE TABLE t (LIKE twin INCLUDING ALL) USING txtable WITH (buckets = 1, auto_maintenance = off);
CREATE TABLE by_text (n int, b text PRIMARY KEY) USING txtable
  WITH (buckets = 1, auto_maintenance = off);
CREATE TABLE by_int (a int PRIMARY KEY, n int) USING txtable
  WITH (buckets = 1, auto_maintenance = off, merge_engine = aggregation, aggregates = 'n=sum');
INSERT INTO twin SELECT k / 700, 'a long common prefix ' || k, k FROM generate_series(0, 9000, 2) k;
INSERT INTO t SELECT a, b, -1 FROM twin WHERE n % 3 = 0;
INSERT INTO t SELECT * FROM twin;
INSERT INTO by_text SELECT n, b FROM twin;
INSERT INTO by_int SELECT n, 1 FROM twin;
INSERT INTO by_int SELECT n, 1 FROM twin, generate_series(1, 2) i WHERE n % 3 = 0;
INSERT INTO by_int SELECT 4000, 1 FROM generate_series(1, 5000);
SELECT txtable.cluster('t'), txtable.cluster('by_int');
CREATE VIEW wrong_lookups AS
SELECT count(*) FILTER (WHERE (SELECT n FROM t WHERE a = k / 700 AND b = key) IS DISTINCT FROM live) AS pair,
       count(*) FILTER (WHERE (SELECT n FROM by_text WHERE b = key) IS DISTINCT FROM live) AS text,
       count(*) FILTER (WHERE (SELECT n FROM by_int WHERE a = k) IS DISTINCT FROM
         CASE WHEN live = 4000 THEN 5001 WHEN live % 3 = 0 THEN 3 WHEN live >= 0 THEN 1 END) AS integer
FROM (SELECT k, 'a long common prefix ' || k AS key,
             CASE WHEN k % 2 = 0 AND k BETWEEN 0 AND 9000 THEN k END AS live
      FROM generate_series(-2, 9002) k
      WHERE k % 7 = 0 OR k % 4096 NOT BETWEEN 140 AND 4000 OR k IN (4000, 9000, 9002)) keys;
TABLE wrong_lookups;
SET txtable.read_cache = '8kB';
TABLE wrong_lookups;
RESET txtable.read_cache;
DROP VIEW wrong_lookups;
DROP TABLE t, twin, by_text, by_int;

-- Keys of type "char" go to the same buckets on every platform.
CREATE TABLE t (c "char" PRIMARY KEY) USING txtable WITH (buckets = 4, auto_maintenance = off);
INSERT INTO t SELECT n::"char" FROM generate_series(-128, 127) n;
SELECT bucket, f.rows, max FROM txtable.files('t') f JOIN txtable.chunks('t') USING (path) ORDER BY 1;
SELECT count((SELECT c FROM t WHERE c = n::"char")) AS found FROM generate_series(-128, 127) n;
DROP TABLE t;

-- A column that is relabelled keeps its values, but not its bounds or filters.
CREATE TABLE t (k int PRIMARY KEY, i int, s text COLLATE "C", gone numeric) USING txtable
  WITH (buckets = 1, auto_maintenance = off);
CREATE INDEX ON t USING hash (s);
INSERT INTO t VALUES (1, -1, 'a', 1.5), (2, 5, 'B', 2.5);
CREATE TEMP TABLE before AS SELECT path FROM txtable.files('t');
SELECT attname, min, max, filter_bytes FROM txtable.chunks('t') ORDER BY attnum;
ALTER TABLE t ALTER i TYPE oid, ALTER s TYPE varchar COLLATE "POSIX", DROP gone,
  ADD added text DEFAULT 'old rows', ADD absent float8;
SELECT attname, min, max, path IN (TABLE before) AS same_file FROM txtable.chunks('t') ORDER BY attnum;
SELECT * FROM t WHERE i > 10 AND s = 'a';
INSERT INTO t VALUES (3, 4000000000, 'c', 'new row', 1);
SELECT txtable.compact('t');
SELECT * FROM t ORDER BY k;
SELECT attname, min, max FROM txtable.chunks('t') ORDER BY attnum;
DROP TABLE t;

-- Filters lose no value, and are sized by the distinct ones.
CREATE TABLE t (k int PRIMARY KEY, many bigint, few numeric, nothing text) USING txtable
  WITH (buckets = 1, auto_maintenance = off);
CREATE INDEX ON t USING brin (many, few, nothing);
INSERT INTO t SELECT k, hashint8extended(k, 0), k % 3 * 1.0 FROM generate_series(1, 4096) k;
SELECT DISTINCT attname, filter_bytes FROM txtable.chunks('t') ORDER BY 1;
SELECT sum((SELECT count(*) FROM t WHERE many = hashint8extended(i, 0))) AS found,
       (SELECT count(*) FROM t WHERE few = 2.000) AS of_another_scale
FROM generate_series(3997, 4196) i;
DROP TABLE t;

-- As many columns as a table can have.
DO $$ BEGIN
  EXECUTE (SELECT format('CREATE TABLE t (k int PRIMARY KEY, %s) USING txtable
                          WITH (buckets = 1, auto_maintenance = off)',
                         string_agg(format('c%s %s', i, (ARRAY['int', 'text'])[1 + i % 2]), ', '))
           FROM generate_series(2, 1600) i);
END $$;
CREATE TABLE wide AS SELECT '(' || string_agg(i::text, ',') || ')' AS one FROM generate_series(1, 1600) i;
INSERT INTO t SELECT r.* FROM wide, unnest(ARRAY[one::t]) r;
SELECT bytes < 1600 * 80 AS small FROM txtable.files('t');
INSERT INTO t (k, c1600) SELECT k, -k FROM generate_series(2, 800) k;
SELECT txtable.compact('t');
SELECT count(*), sum(c2), max(c1599), sum(c1600) FROM t;
SELECT count(*) FROM txtable.verify('t');
DROP TABLE t;

-- A bit flipped in any byte of a file, a cut at any length and another file's contents are all
-- noticed.  No query then returns a wrong row.
SET txtable.read_cache = 0;
CREATE TABLE t (k int PRIMARY KEY, v text) USING txtable WITH (buckets = 1, auto_maintenance = off);
INSERT INTO t VALUES (1, 'one'), (2, NULL), (3, 'three');
INSERT INTO t VALUES (4, 'two'), (5, NULL), (6, 'eight');
CREATE TABLE originals AS
SELECT min_version, path, pg_read_binary_file(path) AS contents FROM txtable.files('t');

CREATE FUNCTION outcome(path text, contents bytea, OUT noticed boolean, OUT answer text)
LANGUAGE plpgsql AS $$
DECLARE
  object oid := lo_from_bytea(0, contents);
BEGIN
  PERFORM lo_export(object, path), lo_unlink(object);
  noticed := EXISTS (SELECT FROM txtable.verify('t'));
  BEGIN
    SELECT string_agg(k || coalesce(v, '-'), '' ORDER BY k) INTO answer FROM t;
  EXCEPTION WHEN data_corrupted THEN
    answer := CASE WHEN strpos(SQLERRM, path) > 0 AND strpos(SQLERRM, '"t"') > 0 THEN 'XX001' END;
  END;
END $$;

CREATE VIEW victim AS SELECT * FROM originals ORDER BY min_version LIMIT 1;
SELECT DISTINCT o.* FROM victim, generate_series(0, length(contents) - 1) i,
  outcome(path, set_bit(contents, i * 8 + i % 8, 1 - get_bit(contents, i * 8 + i % 8))) o ORDER BY 2;
SELECT DISTINCT o.* FROM victim, generate_series(0, length(contents) - 1, 37) i,
  outcome(path, substr(contents, 1, i)) o;
SELECT o.* FROM victim, outcome(path, contents || '\x00'::bytea) o;
SELECT o.* FROM victim v, originals other, outcome(v.path, other.contents) o WHERE other.path <> v.path;
SELECT problem FROM txtable.verify('t');
SELECT o.* FROM victim, outcome(path, contents) o;

SET client_min_messages = warning;
DROP SCHEMA file_format CASCADE;
DROP ROLE regress_chunks_reader;
