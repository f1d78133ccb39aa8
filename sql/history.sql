-- Versions, historical and incremental reads, changes, tags and txtable.as_of.
CREATE SCHEMA history;
SET search_path = history, txtable;
\pset format unaligned
\pset tuples_only on
CREATE TABLE t (gone int, k int PRIMARY KEY, a int, b text) USING txtable
	WITH (buckets = 2, auto_maintenance = off);
ALTER TABLE t DROP gone;
SELECT latest_version('t'), latest_timestamp('t'), (SELECT count(*) FROM history('t'));

INSERT INTO t VALUES (1, 10, 'one'), (2, 20, 'two'), (3, 30, 'three');
SET txtable.tail_limit = 0;
INSERT INTO t (k, a) VALUES (1, 11), (4, 40);
RESET txtable.tail_limit;
SELECT FROM compact('t');
BEGIN;
INSERT INTO t VALUES (9, 90, 'aborted');
PREPARE TRANSACTION 'history';
ROLLBACK PREPARED 'history';
BEGIN;
DELETE FROM t WHERE k IN (2, 3, 77);
INSERT INTO t VALUES (3, 33), (5, 50);
UPDATE t SET k = 6 WHERE k = 5;
SELECT latest_version('t'), count(*) FROM timestamp_as_of(NULL::t, 'infinity');
COMMIT;
SELECT version, upserted, deleted FROM history('t');
SELECT n, latest_version('t', n) FROM generate_series(1, 4) n;
SELECT latest_timestamp('t', 3) AS first, latest_timestamp('t', 2) AS second,
	latest_timestamp('t') AS last \gset

-- The same answers from the tail and deltas, after all maintenance, and without the custom scan.
CREATE VIEW answers AS
SELECT v::text AS what, (SELECT string_agg(p::text, ' ' ORDER BY k) FROM version_as_of(NULL::t, v) p)
FROM generate_series(0, 4) v
UNION ALL
SELECT v.a || '..' || v.b, (SELECT string_agg(p::text, ' ' ORDER BY k) FROM version_between(NULL::t, v.a, v.b) p)
FROM (VALUES (0, 2), (1, 2), (1, 4), (2, 3), (4, 4)) v (a, b)
UNION ALL
SELECT 'at ' || what, (SELECT string_agg(p::text, ' ' ORDER BY k) FROM timestamp_as_of(NULL::t, ts) p)
FROM (VALUES ('second', :'second'::timestamptz), ('just before', :'second'::timestamptz - '1 us'::interval),
	('epoch', 'epoch')) v (what, ts)
UNION ALL
SELECT 'first..second', string_agg(p::text, ' ' ORDER BY k) FROM timestamp_between(NULL::t, :'first', :'second') p
UNION ALL
(SELECT concat_ws(' ', version, operation), concat(old_row, '>', new_row)
FROM changes(NULL::t, 0, 4) JOIN history('t') USING (version, committed_at)
ORDER BY version, coalesce((new_row).k, (old_row).k));
TABLE answers;
CREATE TABLE expected AS TABLE answers;
CREATE VIEW surprises AS (TABLE answers EXCEPT TABLE expected) UNION (TABLE expected EXCEPT TABLE answers);
SELECT FROM cluster('t');
TABLE surprises;
SELECT FROM compact('t'), expire('t');
TABLE surprises;
VACUUM FULL t;
SET txtable.enable_custom_scan = off;
TABLE surprises;
RESET txtable.enable_custom_scan;
DROP VIEW answers CASCADE;

-- Arguments of any kind, and calls in any place.
SELECT a FROM version_as_of(version => (SELECT min(version) FROM history('t')), relation => NULL::t) WHERE k = 1;
SELECT version, p.a FROM history('t') LEFT JOIN version_as_of(NULL::t, version) p ON k = 2 ORDER BY 1;
SELECT x, y FROM version_as_of(NULL::t, 1) p (x, y) JOIN t ON k = x AND a <> y ORDER BY 1;
SELECT k FROM t WHERE k NOT IN (SELECT k FROM version_as_of(NULL::t, 1)) ORDER BY 1;
WITH old AS MATERIALIZED (SELECT * FROM version_as_of(NULL::t, 1)) SELECT sum(a) FROM old;
SELECT version_as_of(NULL::t, 1) ORDER BY 1;
SELECT k, ordinality > 0 FROM version_between(NULL::t, 1, 2) WITH ORDINALITY ORDER BY k;
SELECT count(*) FROM ROWS FROM (timestamp_as_of(NULL::t, :'second'), generate_series(1, 2));
CREATE FUNCTION story(key int) RETURNS TABLE (version bigint, a int) STABLE LANGUAGE sql
	AS 'SELECT h.version, a FROM history(''t'') h, version_as_of(NULL::t, h.version) WHERE k = key';
SELECT * FROM story(3);
PREPARE total (bigint) AS SELECT sum(a) FROM version_as_of(NULL::t, $1);
SET plan_cache_mode = force_generic_plan;
EXECUTE total(1);
EXECUTE total(2);
CREATE MATERIALIZED VIEW frozen AS SELECT sum(a) FROM version_as_of(NULL::t, 2);
REFRESH MATERIALIZED VIEW frozen;
TABLE frozen;

-- An argument is evaluated once, however often the scan is repeated.
CREATE SEQUENCE calls;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SELECT sum(a) FROM generate_series(1, 3) g LEFT JOIN version_as_of(NULL::t, nextval('calls')) ON k = g;
SELECT currval('calls');
RESET enable_hashjoin;
RESET enable_mergejoin;
RESET enable_material;

-- They are scans of the table, and views of them can be dumped and restored.
CREATE FUNCTION scans_table(query text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
	RETURN plan @? '$.** ? (@."Relation Name" == "t" && @."Node Type" == "Custom Scan")';
END $$;
CREATE VIEW plain AS SELECT k, a FROM version_as_of(NULL::t, latest_version('t', 3));
CREATE VIEW sideways AS SELECT v, p FROM generate_series(1, 2) v JOIN version_as_of(NULL::t, v) p ON k = 1;
SELECT format('CREATE OR REPLACE VIEW %s AS %s', v, pg_get_viewdef(v)) AS restored
FROM CAST('plain' AS regclass) v \gset
:restored
SELECT format('CREATE OR REPLACE VIEW %s AS %s', v, pg_get_viewdef(v)) AS restored
FROM CAST('sideways' AS regclass) v \gset
:restored
SELECT sum(a) FROM plain;
TABLE sideways;
SELECT scans_table(q) FROM unnest(ARRAY['TABLE plain', 'TABLE sideways', 'SELECT * FROM story(1)',
	'EXECUTE total(1)', 'SELECT EXISTS (SELECT FROM timestamp_as_of(NULL::t, now()))']) q;

-- The past is a source for writes, but cannot be locked.
BEGIN;
UPDATE t SET b = p.b FROM version_as_of(NULL::t, 1) p WHERE p.k = t.k AND t.b IS NULL RETURNING t.*;
ROLLBACK;
SELECT * FROM plain FOR UPDATE;
DROP VIEW plain, sideways;
DROP MATERIALIZED VIEW frozen;

-- History has today's columns, but not today's constraints.
ALTER TABLE t ADD c int DEFAULT 7;
UPDATE t SET b = 'filled', a = a + 100;
ALTER TABLE t ALTER b SET NOT NULL, ADD CHECK (a > 100);
SET constraint_exclusion = on;
SELECT * FROM version_as_of(NULL::t, 2) WHERE b IS NULL AND a < 100;
SELECT count(b), count(c) FROM version_as_of(NULL::t, 2);
SELECT old_row, new_row FROM changes(NULL::t, 1, 2) WHERE operation = 'update';

-- The setting applies to cached plans too, and refuses every kind of write.
CREATE TABLE parent (k int PRIMARY KEY) USING heap;
INSERT INTO parent SELECT k FROM t;
ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES parent;
PREPARE odd AS SELECT count(*) FROM t WHERE b IS NULL AND a < 100;
EXECUTE odd;
SET txtable.as_of = :'second';
EXECUTE odd;
COPY t (k) TO PROGRAM 'test $(wc -l) = 4';
SELECT a FROM t WHERE k = 2;
INSERT INTO t VALUES (8, 800, 'no');
\set VERBOSITY sqlstate
UPDATE t SET a = 200 WHERE k = 6;
DELETE FROM t;
DELETE FROM parent WHERE k = 6;
SELECT FROM t FOR UPDATE;
TRUNCATE t;
ALTER TABLE t ALTER c TYPE bigint;
ALTER TABLE t SET ACCESS METHOD heap;
ALTER TABLE t ADD CHECK (k < 6);
SELECT restore('t', 1);
\set VERBOSITY default
SET txtable.as_of = 'last tuesday';
SET txtable.as_of = '2020-01-01 12:00+02';
SELECT current_setting('txtable.as_of')::timestamptz = '2020-01-01 10:00Z', count(*) FROM t;
RESET txtable.as_of;
RESET constraint_exclusion;

-- Tags keep a version past the retention, and roll back.
SELECT create_tag('t', 'second', 2), create_tag('t', 'a "newest" one');
SELECT create_tag('t', 'second');
SELECT create_tag('t', repeat('x', 64));
BEGIN;
SELECT create_tag('t', 'undone', 1), drop_tag('t', 'second'), create_tag('t', 'second', 2);
SAVEPOINT s;
SELECT drop_tag('t', 'second');
SELECT name FROM tags('t') ORDER BY 1;
ROLLBACK TO s;
SELECT tag_version('t', 'second');
ROLLBACK;
SELECT name, version, committed_at = :'second' FROM tags('t') ORDER BY 1;
ALTER TABLE t SET (retention = '0');
SELECT FROM compact('t');
SELECT FROM expire('t');
SELECT version FROM history('t');
SELECT k, a FROM version_as_of(NULL::t, tag_version('t', 'second')) ORDER BY k;
SELECT * FROM changes(NULL::t, 2, 5);
SELECT drop_tag('t', 'second');
SELECT tag_version('t', 'second');

-- What cannot be read says what can.
SELECT * FROM version_as_of(NULL::t, 2);
SELECT * FROM version_between(NULL::t, 5, 6);
SELECT latest_version('t', 2);
\set VERBOSITY terse
SELECT * FROM timestamp_as_of(NULL::t, '2020-01-01Z');
SELECT * FROM version_as_of(NULL::t, -1);
SELECT * FROM version_as_of(NULL::t, NULL);
SELECT * FROM timestamp_between(NULL::t, 'infinity', '-infinity');
SELECT * FROM version_as_of(NULL::expected, 1);
SELECT * FROM version_as_of('t'::regclass, 1);
SELECT * FROM changes(NULL::t, NULL, 1);
SELECT latest_version('t', 0);
\set VERBOSITY default

-- TRUNCATE starts afresh with the next number.
ALTER TABLE t RESET (retention);
BEGIN;
TRUNCATE t;
SELECT * FROM version_as_of(NULL::t, 5);
ROLLBACK;
TRUNCATE t;
INSERT INTO t VALUES (1, 101, 'again');
SELECT version, upserted, (SELECT count(*) FROM version_as_of(NULL::t, version)) FROM history('t');
SELECT * FROM changes(NULL::t, 5, 7);
SELECT * FROM changes(NULL::t, 7, 6);
SELECT oldest_version, latest_version FROM table_status('t');
SELECT count(*) FROM tags('t');

-- Changes are what the merge engine made of each record.
CREATE TABLE clicks (k int PRIMARY KEY, n int) USING txtable WITH (merge_engine = aggregation, aggregates = 'n=sum');
CREATE TABLE firsts (k int PRIMARY KEY, n int) USING txtable WITH (merge_engine = first_row);
INSERT INTO clicks VALUES (1, 1), (1, 2);
INSERT INTO clicks VALUES (1, 4);
INSERT INTO firsts VALUES (1, 1), (1, 2);
INSERT INTO firsts VALUES (1, 4), (2, 4);
SELECT version, old_row, new_row FROM changes(NULL::clicks, 0, 2);
SELECT version, old_row, new_row FROM changes(NULL::firsts, 0, 2);

-- Parallel workers read the same past, and a join of past and present keeps the two apart.
CREATE TABLE big (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 4);
INSERT INTO big SELECT g, 1 FROM generate_series(1, 50000) g;
UPDATE big SET a = 2 WHERE k % 10 = 0;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(*), sum(a) FROM version_as_of(NULL::big, latest_version('big', 2));
SELECT count(*), sum(a) FROM timestamp_between(NULL::big, latest_timestamp('big', 2), clock_timestamp());
SELECT count(*), sum(big.a - p.a) FROM big JOIN version_as_of(NULL::big, 1) p USING (k);
SELECT FROM set_config('txtable.as_of', latest_timestamp('big', 2)::text, false);
SELECT sum(a) FROM big;
RESET txtable.as_of;

-- Times span partitions; versions do not.
CREATE TABLE parted (k int PRIMARY KEY, a int) PARTITION BY RANGE (k);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10) USING txtable;
CREATE TABLE high (a int, k int NOT NULL) USING txtable;
ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
INSERT INTO parted VALUES (1, 1), (2, 2), (11, 11);
SELECT latest_timestamp('parted') AS loaded \gset
UPDATE parted SET k = 12 WHERE k = 2;
SELECT * FROM timestamp_as_of(NULL::parted, :'loaded') ORDER BY k;
SELECT timestamp_between(NULL::parted, :'loaded', latest_timestamp('parted'));
SELECT * FROM version_as_of(NULL::parted, 1);
CREATE TABLE heap_part PARTITION OF parted FOR VALUES FROM (20) TO (30) USING heap;
SELECT * FROM timestamp_as_of(NULL::parted, :'loaded');
SELECT * FROM timestamp_as_of(NULL::parted, :'loaded') WHERE k = 11;

SET client_min_messages = warning;
DROP SCHEMA history CASCADE;
