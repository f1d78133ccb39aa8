-- The vector aggregate gives heap's answers and errors.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

CALL create_both('t', 'k int PRIMARY KEY, g int, s smallint, a int, big bigint,
  n numeric(12,2), odd numeric, f float8, r float4, b text, d date, ts timestamptz, i interval,
  ok bool', 'buckets = 2');
CALL on_both($$INSERT INTO t SELECT k, nullif(k % 7, 0), k % 300, nullif(k % 1000, 3) - 200,
  hashint8extended(k, 0), nullif(k % 977, 5) * 0.25,
  CASE WHEN k > 9000 THEN round(k / 7.0, k % 5) WHEN k > 6000 THEN k * 1e25 ELSE k % 3 END,
  nullif(k % 64, 9) / 4.0, k % 16, (ARRAY['x', 'y', 'Z', NULL])[1 + k % 4], '2024-01-01'::date + k % 400,
  '2024-03-01 00:00+00'::timestamptz + k * interval '31 min 7 s', k % 50 * interval '1 day 1 min',
  nullif(k % 3, 2) = 0 FROM generate_series(1, 12000) k$$);
SELECT FROM txtable.compact('tx.t');
CALL on_both('ANALYZE t');

EXPLAIN (COSTS OFF) SELECT b, sum(n) FROM tx.t WHERE a > 0 GROUP BY b HAVING count(*) > 1;

EXPLAIN (COSTS OFF) SELECT s, sum(n) FROM tx.t GROUP BY s ORDER BY 2 DESC LIMIT 5;

CREATE TEMP TABLE queries (name text, query text);
\set ECHO none
INSERT INTO queries VALUES
('count', 'SELECT count(*), count(a), count(b), count(1), count(NULL::int) FROM t'),
('integers', 'SELECT sum(s), sum(a), sum(big), avg(s), avg(a), avg(big), min(a), max(big) FROM t'),
('numerics', 'SELECT sum(n), avg(n), min(n), max(n), sum(odd), avg(odd), max(odd) FROM t'),
('floats', 'SELECT sum(f), avg(f), min(f), max(f), sum(r), avg(r), min(r), max(r) FROM t'),
('times', 'SELECT min(d), max(ts), min(i), sum(i), avg(i) FROM t'),
('others', 'SELECT min(b), max(b COLLATE "C"), bool_and(ok), bool_or(ok), max(ARRAY[a]) FROM t'),
('no rows', 'SELECT count(*), sum(a), avg(n), avg(f), min(b) FROM t WHERE a + s < -1000'),
('no groups', 'SELECT g, count(*) FROM t WHERE a + s < -1000 GROUP BY g'),
('constant key', 'SELECT g, count(*) FROM t WHERE g = 3 GROUP BY g'),
('by integer', 'SELECT g, count(a), sum(big), avg(n), sum(odd), avg(f), min(n), max(f) FROM t GROUP BY g'),
('by text', 'SELECT b, count(*), sum(s), avg(a), min(ts), avg(i) FROM t GROUP BY b'),
('by several', 'SELECT b, g, ok, sum(n) FROM t GROUP BY b, g, ok'),
('by many strings', 'SELECT b, (k / 8)::text, b || g, sum(a) FROM t GROUP BY 1, 2, 3'),
('by wide words', 'SELECT big % 1000 * 1000000007, b, count(*) FROM t GROUP BY 1, 2'),
('by numeric', 'SELECT n, f, i, count(*) FROM t GROUP BY n, f, i'),
('by expression', 'SELECT upper(b), a / 100 + 1, max(s) FROM t GROUP BY upper(b), a / 100'),
('by date_trunc', $$SELECT date_trunc('day', ts), date_trunc('month', d), sum(n) FROM t GROUP BY 1, 2$$),
('no aggregates', 'SELECT g, b FROM t GROUP BY g, b'),
('filter', $$SELECT sum(a) FILTER (WHERE b = 'y'), sum(a * 2), sum(a), count(*) FILTER (WHERE ok) FROM t$$),
('conditions', $$SELECT g, avg(n) FILTER (WHERE a > 5 AND (f < 3 OR b IS NULL)),
                 count(a > 5 AND ok), count(a > 5 OR ok), sum(s) FILTER (WHERE false) FROM t GROUP BY g$$),
('arithmetic', 'SELECT b, sum(n * (1 - n) * (1.5 + n)), sum(a * n), sum(odd * n), avg(f * a - 1), max(n::float8) FROM t GROUP BY b'),
('case', $$SELECT sum(CASE WHEN b = 'x' THEN n * n WHEN ok THEN 0 END), max(CASE WHEN ok THEN b ELSE 'a' END) FROM t$$),
('having', 'SELECT g + 1, sum(n) / count(*) FROM t GROUP BY g HAVING max(s) > 298 AND sum(a) > 0'),
('guard in having', 'SELECT g FROM t GROUP BY g HAVING sum(a) / sum(g - 1) > 1 AND sum(g - 1) <> 0'),
('subqueries', 'SELECT g, sum(a + (SELECT max(s) FROM t)), (SELECT count(t.s)) FROM t GROUP BY g'),
('top groups', 'SELECT s, sum(n) FROM t GROUP BY s ORDER BY 2 DESC, s LIMIT 5 OFFSET 2'),
('top with ties', 'SELECT a, count(b) FROM t GROUP BY a ORDER BY 2 FETCH FIRST 3 ROWS WITH TIES'),
('top with nulls', 'SELECT k % 1000, max(a) FROM t GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4'),
('top of mixed scales', 'SELECT (k + s) / 40, sum(odd) FROM t GROUP BY 1 ORDER BY 2, 1 LIMIT 200'),
('top after having', 'SELECT s, sum(a) FROM t GROUP BY s HAVING sum(a) < 12000 ORDER BY 2 DESC, s LIMIT 5'),
('window', 'SELECT g, rank() OVER (ORDER BY sum(n), g) FROM t GROUP BY g'),
('rescans', 'SELECT x, (SELECT sum(a * x) FILTER (WHERE s > x) FROM (SELECT x) v(y), t WHERE g <> x) FROM generate_series(1, 3) x'),
('lateral', 'SELECT * FROM generate_series(1, 3) x, LATERAL (SELECT s % (x + 1), sum(a * x) FROM t GROUP BY 1) q'),
('over a join', 'SELECT b, sum(n * x), min(x::text) FROM t JOIN generate_series(1, 5) x ON g = x GROUP BY b'),
('guarded division', 'SELECT sum(100 / a) FILTER (WHERE a <> 0), sum(CASE WHEN s <> 0 THEN n / s END), count(*) FILTER (WHERE a <> 0 AND 5 / a > 1) FROM t'),
('filtered overflow', 'SELECT sum(a * 10000000), sum(f / f) FROM t WHERE a BETWEEN -200 AND 200 AND f > 0'),
('int2 overflow', 'SELECT sum(s * s) FROM t'),
('int4 overflow', 'SELECT sum(a * 10000000) FROM t'),
('int8 overflow', 'SELECT max(big + big) FROM t'),
('decimal overflow', 'SELECT sum(big * n), sum(big + n), max(n * 1e-17 * n) FROM t'),
('zero divisor', 'SELECT sum(1 / f) FROM t'),
('float overflow', 'SELECT sum(f * 1e307) FROM t'),
('float underflow', 'SELECT sum(f * 1e-300 * 1e-300) FROM t'),
('overflow in avg', 'SELECT g, avg(f * 1e200) FROM t GROUP BY g'),
('minus zero', 'SELECT sum(-f), avg(-f), min(-f), -f FROM t WHERE f + 0 = 0 OR f IS NULL GROUP BY f'),
('NaN', $$SELECT g, sum(x), avg(x), min(x), max(x), sum(x::float8), avg(x::float8), max(x::float4), min(x::float8)
          FROM t, LATERAL (SELECT CASE WHEN k = 8 THEN 'NaN' WHEN k IN (9, 10) THEN 'Inf' WHEN k = 17 THEN '-Inf' ELSE n END) v(x) GROUP BY g$$),
('distinct', 'SELECT count(DISTINCT g), sum(a) FROM t'),
('ordered', 'SELECT sum(a ORDER BY k) FROM t'),
('grouping sets', 'SELECT g, sum(a) FROM t GROUP BY ROLLUP (g)'),
('grouping()', 'SELECT grouping(g), sum(a) FROM t GROUP BY g'),
('other function', 'SELECT stddev(a) FROM t'),
('volatile', 'SELECT count(a + random()) FROM t'),
('anonymous record', 'SELECT (v.r).f1, count(*) FROM (SELECT ROW(x) r, x FROM generate_series(1, 5) x OFFSET 0) v JOIN t ON g = x GROUP BY 1'),
('whole row', 'SELECT count(t) FROM t');
\set ECHO all
SELECT name, same_via(query) FROM queries;

-- The same with rows in deltas, the tail and the write set, with little memory, and in parallel.
CREATE TEMP VIEW summary AS
  SELECT count(*) FILTER (WHERE outcome ~ 'Aggregate') > 35 AS vectorized,
         count(*) FILTER (WHERE runs_in_parallel(query, 'Aggregate')) > 25 AS parallel,
         array_agg(name || ': ' || outcome) FILTER (WHERE outcome ~ 'WRONG') AS wrong
  FROM queries, same_via(query) outcome;
SET txtable.tail_limit = 0;
CALL on_both('UPDATE t SET a = 0, b = NULL, odd = 0.001 WHERE k % 11 = 0');
RESET txtable.tail_limit;
CALL on_both('DELETE FROM t WHERE k % 1000 = 1');
CALL on_both($$UPDATE t SET b = 'w', n = n + 1 WHERE k % 1000 = 2$$);
BEGIN;
CALL on_both($$INSERT INTO t (k, g, a, odd) VALUES (-1, 9, 1, 'NaN'), (-2, NULL, NULL, 1e-30)$$);
SET LOCAL work_mem = '64kB';
TABLE summary;
COMMIT;
CALL use_workers(true);
TABLE summary;
EXPLAIN (COSTS OFF) SELECT b, sum(n) FROM tx.t GROUP BY b;
CALL use_workers(false);

-- Dead rows raise no errors.
CALL on_both('DELETE FROM t WHERE a = 0');
SELECT same_via('SELECT sum(1000 / a) FROM t');

-- Statistics answer for whole row groups.
SELECT FROM txtable.compact('tx.t');
SELECT same_via(q), measured(q, 'Chunks Answered by Statistics') > 0
FROM (VALUES ('SELECT sum(a), avg(n), min(ts), max(f), count(b) FROM t'),
             ('SELECT sum(a), min(ts) FROM t WHERE s % 2 = 0')) v(q);

-- Groups that outgrow work_mem go to disk, whatever the planner expected.
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
ALTER TABLE tx.t ALTER big SET (n_distinct = 5);
ANALYZE tx.t;
SELECT same_via(q), measured(q, 'Disk Usage') > 0, measured(q, 'Memory Usage') < 80
FROM (VALUES ('SELECT big + g, count(*), sum(odd), avg(f), max(b) FROM t GROUP BY big + g'),
             ('SELECT repeat(b, 100) || s || g, min(i) FROM t GROUP BY 1')) v(q);
CALL use_workers(true);
SELECT same_via(q), runs_in_parallel(q, 'Aggregate')
FROM (VALUES ('SELECT big % 5000, sum(big), sum(odd), max(b) FROM t GROUP BY 1')) v(q);
CALL use_workers(false);
RESET work_mem;
RESET hash_mem_multiplier;

-- Days and hours around changes of the clock, also by half an hour and across midnight.
CALL on_both('CREATE TABLE clock AS SELECT timestamptz ''2006-03-30 00:00+00'' + m * interval ''7 min'' + '
  'h * interval ''210 days'' AS ts FROM generate_series(0, 1200) m, generate_series(0, 1) h');
CALL on_both($$INSERT INTO clock VALUES ('infinity'), ('-infinity'), (NULL), ('1883-11-18 17:00+00'), ('0044-03-15 BC')$$);
SELECT set_config('timezone', zone, true), same_via($$SELECT date_trunc('hour', ts), date_trunc('day', ts),
  date_trunc('week', ts), ts::date, extract(dow FROM ts), count(*) FROM clock GROUP BY 1, 2, 3, 4, 5$$)
FROM unnest('{UTC,America/New_York,America/St_Johns,Australia/Lord_Howe,Asia/Kathmandu}'::text[]) zone;

-- Equal values need not be the same bytes.
CALL on_both($$CREATE TABLE alike AS SELECT round(1, k % 3) AS n, (ARRAY['0', '-0'])[1 + k % 2]::float8 AS f,
  (ARRAY['a', 'a '])[1 + k % 2]::bpchar AS c, (ARRAY['1 day', '24 hours'])[1 + k % 2]::interval AS i
  FROM generate_series(1, 3000) k$$);
SELECT same_via('SELECT count(*), sum(n) FROM alike GROUP BY n, f, c, i');

-- More dictionary values than get lasting numbers.
CALL on_both($$CREATE TABLE words AS SELECT 'w' || k / 10 AS w, 'v' || k / 999 % 3 AS v, NULL::int AS z
  FROM generate_series(1, 12000) k$$);
SELECT FROM txtable.compact('tx.words');
SELECT same_via('SELECT w, v, count(*) FROM words GROUP BY w, v'), same_via('SELECT sum(z), min(z), avg(z) FROM words');

-- Columns that the files do not have, a condition that is tested once, and values of a megabyte.
CALL on_both('ALTER TABLE words ADD n numeric DEFAULT 1.50, ADD o oid DEFAULT 4294967290, DROP v');
CALL on_both('INSERT INTO words (n, o) VALUES (2, 4294967290)');
SELECT same_via('SELECT sum(n), max(n), count(o) FROM words'), same_via('SELECT o, n FROM words GROUP BY o, n');
SELECT same_via($$SELECT o, sum(n) FROM words WHERE current_user <> '' GROUP BY o$$);
SELECT same_via('SELECT max(md5(x)), count(*) FROM (SELECT repeat(b || g, 500000) FROM t WHERE s = 8) v(x) GROUP BY x');

-- Wide results do not pile up among the remembered ones.
CREATE FUNCTION pg_temp.wide(k int) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF k % 100 = 0 THEN
    ASSERT sum(total_bytes) < 4000000 FROM pg_backend_memory_contexts WHERE name = 'txtable expression memo';
  END IF;
  RETURN repeat('x', 5000 + k % 7);
END $$;
SET work_mem = '64MB';
SELECT count(pg_temp.wide(k)) = count(*) FROM tx.t;
RESET work_mem;
SELECT same_via('SELECT repeat(''x'', s), count(*) FROM t GROUP BY 1');

-- Partitions, one of them heap and one with its columns in another order.
CALL on_both('CREATE TABLE p (k int, g int, b text) PARTITION BY RANGE (k)');
CALL on_both('CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (MINVALUE) TO (6000)');
CALL on_both('CREATE TABLE p2 (b text, g int, k int)');
CALL on_both('ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (6000) TO (11000)');
CALL on_both('CREATE TABLE p3 PARTITION OF p DEFAULT USING heap');
CALL on_both('INSERT INTO p SELECT k, g, b FROM t');
CALL on_both('ANALYZE p');
EXPLAIN (COSTS OFF) SELECT upper(b), sum(g) FROM tx.p GROUP BY 1;
SELECT same_via('SELECT upper(b), sum(g), count(*) FROM p GROUP BY 1');
SELECT same_via('SELECT (SELECT sum(g) FROM p WHERE k > x) FROM generate_series(0, 12000, 4000) x');
CALL use_workers(true);
SELECT same_via(q), runs_in_parallel(q, 'Aggregate')
FROM (VALUES ('SELECT upper(b), sum(g), count(*) FROM p WHERE k > (SELECT 7000) GROUP BY 1')) v(q);
CALL use_workers(false);
SET enable_partitionwise_aggregate = on;
SELECT same_via('SELECT k, max(b) FROM p GROUP BY k') ~ '^\d+ rows: Aggregate';
RESET enable_partitionwise_aggregate;

-- Parameters of a generic plan.
SET plan_cache_mode = force_generic_plan;
PREPARE scaled(int, text) AS
  SELECT (SELECT sum(a * $1) FILTER (WHERE b = $2) FROM tx.t) = (SELECT sum(a * $1) FROM heap.t WHERE b = $2);
EXECUTE scaled(2, 'x');
EXECUTE scaled(3, 'y');

-- Hidden rows are neither counted nor evaluated, and kernels need their functions' privileges.
CREATE ROLE regress_agg_reader;
CALL on_both('GRANT SELECT ON t TO regress_agg_reader');
CALL on_both('ALTER TABLE t ENABLE ROW LEVEL SECURITY');
CALL on_both('CREATE POLICY some_rows ON t USING (s <> 0)');
BEGIN;
REVOKE EXECUTE ON FUNCTION int4mul, date_eq, max(float8) FROM PUBLIC;
SET LOCAL ROLE regress_agg_reader;
SELECT same_via('SELECT count(*), sum(a), min(s), sum(100 / s) FROM t');
SELECT answer('heap', q), answer('tx', q)
FROM unnest(ARRAY['SELECT sum(a * a) FROM t', 'SELECT d FROM t GROUP BY d', 'SELECT max(f) FROM t']) q;
ROLLBACK;

-- History.
SELECT txtable.latest_version('tx.t') AS version, answer('heap', 'SELECT g, sum(n) FROM t GROUP BY g') AS past \gset
UPDATE tx.t SET n = 0 WHERE k < 100;
SELECT answer('tx', q) = :'past', fast_paths(q)
FROM format('SELECT g, sum(n) FROM txtable.version_as_of(NULL::t, %s) GROUP BY g', :version) q;

-- A square that would be rounded is an error, never another answer.
CALL create_both('fine', 'a numeric');
CALL on_both('INSERT INTO fine VALUES (3e-500), (1e-8191), (0), (''NaN'')');
SELECT same_via('SELECT variance(a) FILTER (WHERE a < 1), stddev(a) FROM fine');
INSERT INTO fine VALUES (1e-8192);
SELECT variance(a) FROM fine;

SET txtable.enable_vector_agg = off;
SELECT same_via('SELECT g, sum(a) FROM t GROUP BY g');

CALL drop_twins();
DROP ROLE regress_agg_reader;
