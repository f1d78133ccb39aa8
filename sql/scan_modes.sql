-- Cursors, system columns, parallel scans, partitions and historical reads.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET txtable.enable_vector_agg = off;
CALL create_both('t', 'k int PRIMARY KEY, gone int, a int, b text, n numeric(8, 2)');
CALL on_both($$ALTER TABLE t DROP gone; INSERT INTO t
  SELECT k, k % 10, 'b' || k, k / 100.0 FROM generate_series(1, 30000) k$$);
SELECT FROM txtable.compact('t');
SELECT txtable.latest_version('t') AS first \gset
CREATE TABLE heap.before AS TABLE heap.t;
INSERT INTO t (k, a) SELECT k, -1 FROM generate_series(3, 30000, 1000) k;
UPDATE heap.t SET a = -1 WHERE k % 1000 = 3;
SELECT txtable.latest_version('t') AS second \gset

-- Any walk of a cursor gives the rows that it gives when read straight through.
CREATE FUNCTION walks(options text, query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  c refcursor := 'walker';
  r record;
  straight text[] := '{}';
  place int := 0;
  step int;
BEGIN
  FOR r IN EXECUTE query LOOP straight := straight || r::text; END LOOP;
  EXECUTE format('DECLARE walker %s CURSOR FOR %s', options, query);
  FOREACH step IN ARRAY '{3,-1,1,1,-2,0,2500,-7,100000,-1,-2,1,100000,-100000,2,-1,-1,-1,1}'::int[] LOOP
    FETCH RELATIVE step FROM c INTO r;
    place := least(greatest(place + step, 0), cardinality(straight) + 1);
    IF (CASE WHEN FOUND THEN r::text END) IS DISTINCT FROM straight[place] THEN RETURN false; END IF;
  END LOOP;
  CLOSE c;
  RETURN true;
END $$;
SET work_mem = '64kB';
SELECT query, walks('SCROLL', query) AS scroll, walks('', query) AS plain FROM unnest(ARRAY[
  'SELECT * FROM t WHERE a < 2', 'SELECT k, n + 1 FROM t WHERE k < 4000 AND k % 7 > 0 ORDER BY k DESC',
  'SELECT * FROM t WHERE k IN (3, 1, 2)', 'SELECT FROM t WHERE k = 0']) query;
RESET work_mem;

BEGIN;
DECLARE c CURSOR FOR SELECT k, a FROM t WHERE k < 10 ORDER BY k;
FETCH 3 FROM c;
UPDATE t SET b = 'third' WHERE CURRENT OF c RETURNING *;
FETCH PRIOR FROM c;
DELETE FROM t WHERE CURRENT OF c RETURNING *;
DECLARE past CURSOR FOR SELECT k FROM txtable.version_as_of(NULL::t, :first);
MOVE past;
DELETE FROM t WHERE CURRENT OF past;
ROLLBACK;

SELECT t, tableoid::regclass FROM t WHERE k = 3;
SELECT * FROM t WHERE ctid = (SELECT ctid FROM t WHERE b = 'b3');
SELECT * FROM t WHERE ctid >= '(0,0)' AND ctid < '(100,0)';
SELECT count(*) FROM t x JOIN t y ON x.ctid = y.ctid WHERE x.a = -1 AND y.k < 5000;
SELECT item, how(item) FROM unnest(ARRAY['UPDATE t SET a = 1 WHERE k = 1', 'DELETE FROM t WHERE a = 1',
  'SELECT FROM t WHERE k < 5 FOR UPDATE', 'SELECT FROM t TABLESAMPLE SYSTEM (1)']) item;

-- Scans and lookups show in the cumulative statistics.
SELECT FROM pg_stat_force_next_flush();
BEGIN;
SELECT (SELECT count(*) FROM t WHERE a = 1), (SELECT b FROM t WHERE k = 1);
SELECT seq_scan, seq_tup_read, idx_scan, idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 't'::regclass;
COMMIT;

-- The past has every kind of scan, and follows its argument.
CREATE VIEW tx.before AS SELECT * FROM txtable.version_as_of(NULL::t, :first);
SELECT * FROM compare('SELECT * FROM before %s', 'WHERE k = 3', 'WHERE a = 3', 'ORDER BY k DESC LIMIT 3');
CREATE VIEW tx.changed AS SELECT * FROM txtable.version_between(NULL::t, :first, :second);
CREATE VIEW heap.changed AS SELECT * FROM heap.t WHERE a = -1;
SELECT * FROM compare('SELECT * FROM changed %s', 'WHERE k IN (2, 3)', 'WHERE k BETWEEN 1 AND 9',
  'WHERE n > 100', 'WHERE k > 5 ORDER BY k LIMIT 3');
SELECT v = :first AS at_first, a
FROM unnest(ARRAY[:first, :second, :second, :first]) v, txtable.version_as_of(NULL::t, v) WHERE k = 3;

-- Today's constraints do not rule out old rows, even those that an inlined function reads.
CREATE TABLE checked (k int PRIMARY KEY, a int) USING txtable;
INSERT INTO checked VALUES (1, 1);
UPDATE checked SET a = 200;
ALTER TABLE checked ADD CHECK (a > 100);
CREATE FUNCTION checked_at(bigint) RETURNS SETOF checked STABLE LANGUAGE sql
  AS 'SELECT * FROM txtable.version_as_of(NULL::checked, $1)';
SELECT * FROM (TABLE checked UNION ALL SELECT * FROM checked_at(1)) u WHERE a < 5;
SET constraint_exclusion = on;
SELECT *, current_setting('constraint_exclusion') FROM checked_at(1) WHERE a < 5;
RESET constraint_exclusion;

CREATE TABLE heap.p (k int PRIMARY KEY, a int) PARTITION BY RANGE (k);
CREATE TABLE tx.p (k int PRIMARY KEY, a int) PARTITION BY RANGE (k);
CALL create_both('p1', 'k int PRIMARY KEY, a int');
CALL create_both('p2', 'a int, k int PRIMARY KEY', 'buckets = 1');
CALL on_both($$ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10000);
  ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (10000) TO (MAXVALUE);
  INSERT INTO p SELECT k, k % 10 FROM generate_series(1, 30000) k$$);
SELECT FROM txtable.compact('p1'), txtable.compact('p2') p2;
SELECT * FROM compare('SELECT p FROM p %s', 'WHERE k = (SELECT 10001)', 'WHERE a = 1',
  'ORDER BY k DESC LIMIT 3', 'JOIN (VALUES (5), (20000), (-1)) v (k) USING (k)');

-- Every partition is read at one time, however that is written.
CREATE SEQUENCE ticks;
SELECT count(*), currval('ticks')
FROM p TABLESAMPLE txtable.timestamp_as_of(now() + nextval('ticks') * interval '1 s');

-- A hash join has the scans below it drop rows, if it would drop them itself.
CALL on_both($$CREATE TABLE few USING heap AS SELECT g * 7::bigint AS k, g % 3 AS part
  FROM generate_series(-10, 4000) g UNION ALL VALUES (NULL, 0), (1e18::bigint, 1); ANALYZE few$$);
SET enable_nestloop = off;
SET enable_mergejoin = off;
RESET txtable.enable_vector_agg;
SET join_collapse_limit = 1;
CREATE VIEW joins AS SELECT left(item, 70), result,
  (SELECT sum((s->'Rows Removed by Hash Join')::int) > 0
   FROM scans('SELECT * FROM ' || item, 'ANALYZE') s) AS dropped
FROM compare('SELECT * FROM %s', 't JOIN few USING (k)', 't JOIN few USING (k) WHERE part = 2',
  't LEFT JOIN few USING (k)', 't RIGHT JOIN few USING (k)', 'p JOIN few USING (k)',
  't WHERE k IN (SELECT k FROM few)', 't WHERE NOT EXISTS (SELECT FROM few WHERE k = t.k)',
  't WHERE k < 100 AND NOT EXISTS (SELECT FROM p WHERE p.k = t.a)',
  't LEFT JOIN p ON p.k = t.a WHERE t.k < 100', 't FULL JOIN p ON p.k = t.a',
  't JOIN few USING (k) JOIN (VALUES (1), (4)) v (a) USING (a)',
  'generate_series(0, 2) g, LATERAL (SELECT sum(t.k) FROM t JOIN few USING (k) WHERE part = g) s',
  'generate_series(0, 2) g, LATERAL (SELECT sum(t.a) FROM t JOIN p2 USING (k)
   JOIN few ON few.k = p2.a WHERE part = g AND few.k < 20) s');
TABLE joins;
RESET enable_nestloop;

-- Workers share buckets and key ranges, and their reads are counted.
SELECT * FROM reads('SELECT * FROM %s WHERE a = 1', 't', 'p2');
CALL use_workers(true);
SET parallel_leader_participation = off;
SELECT * FROM reads('SELECT * FROM %s WHERE a = 1', 't', 'p2');
SELECT * FROM compare('SELECT * FROM %s', 't', 't WHERE k BETWEEN 5 AND 25000 AND a < 1',
  'p2 WHERE k > 12000', 'p WHERE a = 1', 'before WHERE a = 3', 't JOIN p USING (k, a)');
SELECT lookups FROM reads('SELECT * FROM t JOIN p1 ON p1.k = t.k %s', $$WHERE b IN ('b1', 'b2', 'b3')$$);
SET enable_nestloop = off;
SELECT bool_and(result ~ '^\d+ rows$'), count(*) FILTER (WHERE dropped) >= 5 AS dropped FROM joins;
RESET enable_nestloop;
SET enable_material = off;
SELECT * FROM compare('SELECT * FROM (VALUES (1), (2)) v LEFT JOIN (%s) s ON true',
  'SELECT sum(k) FROM t WHERE a = 1');

BEGIN;
SELECT FROM pg_settings, set_config(name, 'on', true) WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT (s->'Actual Rows')::int AS rows, s->'Key Lookups' AS lookups
FROM scans('SELECT * FROM t WHERE k IN (7, 8)', 'ANALYZE') s;
COMMIT;

-- A TID holds in one process only.
SELECT how('SELECT ctid FROM t'), how($$SELECT k FROM t WHERE ctid::text <> ''$$);
SET txtable.enable_custom_scan = off;
EXPLAIN (COSTS OFF) SELECT ctid FROM t;

CALL drop_twins();
