-- Aggregates with no kernel, DISTINCT, grouping sets and set operations give heap's answers.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

CALL create_both('t', 'k int PRIMARY KEY, g int, s smallint, a int, n numeric, f float8, b text, c char(4)', 'buckets = 2');
CALL on_both($$INSERT INTO t SELECT k, nullif(k % 7, 0), k % 300, nullif(k * 37 % 1000, 3) - 200,
  CASE WHEN k > 5000 THEN (1 + k % 50) * 1e25 ELSE nullif(k % 977, 5) * 0.25 END, nullif(k % 64, 9) / 4.0,
  (ARRAY['x', 'y', 'Z', NULL])[1 + k % 4] || k % 11, k % 13 FROM generate_series(1, 6000) k$$);
SELECT FROM txtable.compact('tx.t');
CALL on_both('ANALYZE t');

-- States by value and by reference, strict or not, polymorphic, expanded, and internal.
CREATE FUNCTION count_nulls(state int, value anyelement) RETURNS int LANGUAGE sql PARALLEL SAFE
  AS 'SELECT state + (value IS NULL)::int';
CREATE AGGREGATE twin.nulls(anyelement) (sfunc = count_nulls, stype = int, initcond = 0, combinefunc = int4pl, parallel = safe);
CREATE FUNCTION add_product(state numeric, x int, y numeric) RETURNS numeric LANGUAGE sql STRICT PARALLEL SAFE
  AS 'SELECT state + x * y';
CREATE AGGREGATE twin.dot(int, numeric) (sfunc = add_product, stype = numeric, initcond = 0, parallel = safe);
CREATE FUNCTION give_up(state int, value int) RETURNS int LANGUAGE sql STRICT AS 'SELECT nullif(greatest(state, value), 799)';
CREATE AGGREGATE twin.until_null(int) (sfunc = give_up, stype = int, initcond = 0);
CREATE AGGREGATE twin.collect(anycompatible) (sfunc = array_append, stype = anycompatiblearray, initcond = '{}',
  combinefunc = array_cat, parallel = safe);
CREATE AGGREGATE twin.mean(numeric) (sfunc = numeric_avg_accum, stype = internal, finalfunc = numeric_avg,
  combinefunc = numeric_avg_combine, serialfunc = numeric_avg_serialize, deserialfunc = numeric_avg_deserialize,
  parallel = safe);
CREATE FUNCTION twin.restricted(x bigint) RETURNS bigint LANGUAGE plpgsql PARALLEL RESTRICTED AS 'BEGIN RETURN -x; END';

EXPLAIN (COSTS OFF) SELECT a, a - 1, 5, count(DISTINCT b), mean(n) FROM tx.t GROUP BY 1, 2, 3;
EXPLAIN (COSTS OFF, VERBOSE) SELECT g, b, grouping(g, b), sum(a) FROM tx.t GROUP BY CUBE (g, b);
SELECT node->>'Node Type', node->>'Custom Plan Provider'
FROM plan_nodes('SELECT a FROM tx.t EXCEPT SELECT s FROM tx.t', 'VERBOSE') node WHERE node->>'Node Type' <> 'Subquery Scan';

CREATE TEMP TABLE queries (name text, query text);
\set ECHO none
INSERT INTO queries VALUES
('own functions', 'SELECT twin.nulls(b), twin.dot(a, n), twin.mean(n), sum(a), cardinality(twin.collect(b)) FROM t'),
('own functions by group', 'SELECT a, twin.nulls(g), twin.mean(n) FILTER (WHERE s > 9), count(*), cardinality(twin.collect(b)) FROM t GROUP BY a'),
('no combine function', 'SELECT a, b, twin.dot(s, n), max(c), avg(f), count(*) FILTER (WHERE g = 1) FROM t GROUP BY a, b'),
('state turns null', 'SELECT g, twin.until_null(a) FROM t WHERE k < 2000 GROUP BY g'),
('own functions on no rows', 'SELECT twin.nulls(b), twin.dot(a, n), twin.mean(n), twin.collect(a), array_agg(a ORDER BY k), mode() WITHIN GROUP (ORDER BY a) FROM t WHERE a + s < -999'),
('ordered', $$SELECT s, array_agg(b ORDER BY n DESC NULLS LAST, k), string_agg(c, ',' ORDER BY k) FILTER (WHERE g > 2), sum(a) FROM t GROUP BY s$$),
('ordered json', 'SELECT a, json_object_agg(k, b ORDER BY k)::text, jsonb_agg(ROW(g, n) ORDER BY k) FROM t GROUP BY a HAVING sum(s) > 900'),
('order of a subquery', 'SELECT a + 0, array_agg(k) FROM (SELECT * FROM t ORDER BY a, k DESC) o GROUP BY 1'),
('order of a backward scan', 'SELECT array_agg(k), string_agg(b, '''') FILTER (WHERE g = 1) FROM (SELECT * FROM t ORDER BY k DESC) o'),
('ordered sets', $$SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY f), percentile_disc(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY b DESC), dense_rank(3, 'y') WITHIN GROUP (ORDER BY g, b) FROM t$$),
('ordered sets by group', 'SELECT s, percentile_cont((SELECT 0.5::float8)) WITHIN GROUP (ORDER BY a), mode() WITHIN GROUP (ORDER BY b), count(*) FROM t GROUP BY s'),
('percentiles', $$SELECT b, percentile_cont(0.37) WITHIN GROUP (ORDER BY f DESC), percentile_disc(0) WITHIN GROUP (ORDER BY f::float4), percentile_disc(1) WITHIN GROUP (ORDER BY hashint8extended(k, 0)), percentile_disc(0.6) WITHIN GROUP (ORDER BY n DESC) FILTER (WHERE k < 5000), percentile_disc(0.9) WITHIN GROUP (ORDER BY n), percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY a), percentile_cont(0.5) WITHIN GROUP (ORDER BY a) FILTER (WHERE k = 2) FROM t GROUP BY b$$),
('percentiles of all', $$SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY CASE g WHEN 1 THEN 'NaN' WHEN 2 THEN '-Infinity' ELSE sqrt(k) END), percentile_disc(0.9) WITHIN GROUP (ORDER BY n), percentile_disc(0.5) WITHIN GROUP (ORDER BY a) FILTER (WHERE k < 0) FROM t$$),
('bad fraction', 'SELECT g, percentile_cont(2) WITHIN GROUP (ORDER BY a) FROM t GROUP BY g'),
('key as a direct argument', 'SELECT g, rank(g) WITHIN GROUP (ORDER BY a) FROM t GROUP BY g'),
('exact variances', 'SELECT a, variance(s), stddev(s), var_pop(n), stddev_pop(n), stddev(k * 1e15::bigint), stddev(1) FROM t GROUP BY a'),
('variances of few', $$SELECT k / 2, stddev(a * 1000003::bigint), var_samp(nullif(n, 1)), stddev_pop(CASE WHEN k = 9 THEN 'Infinity' ELSE n END) FROM t GROUP BY 1$$),
('regression', 'SELECT g, regr_count(f, a), round(corr(f, a)::numeric, 8), round(regr_slope(f, a)::numeric, 8), round(stddev(f)::numeric, 8) FROM t GROUP BY g'),
('variance overflows', 'SELECT var_pop(f * 1e200) FROM t'),
('bits', 'SELECT b, bit_and(a), bit_or(s), bit_xor(k::bigint), bit_and(g::bit(3)), every(g > 1) FROM t GROUP BY b'),
('sums plus constants', 'SELECT g, sum(a + 1), sum(2 + a), avg(s - 3), sum(a - 5000000000), sum(a + 9) FILTER (WHERE false) FROM t GROUP BY g'),
('just no overflow', 'SELECT sum(s + 32468::smallint), sum(a - 2147483448), sum(a + 2147482848) FROM t'),
('overflow above', 'SELECT sum(a + 1), sum(a + 2147482849) FROM t'),
('overflow below', 'SELECT g, sum(a - 2147483449) FROM t GROUP BY g HAVING count(*) < 0'),
('overflow in a key', 'SELECT count(*) FROM t GROUP BY a, a + 2147483000'),
('dependent keys', $$SELECT k, b, k + 1, upper(b), 'one'::text, count(*) FROM t GROUP BY 1, 2, 3, 4, 5$$),
('only constant keys', 'SELECT 1, count(*) FROM t WHERE a + s < -999 GROUP BY 1'),
('subquery as a key', 'SELECT (SELECT x FROM generate_series(1, 3) x WHERE x > g LIMIT 1), count(DISTINCT (SELECT a WHERE g = 1)) FROM t WHERE k < 500 GROUP BY 1'),
('restricted output', 'SELECT a, twin.restricted(count(*)) FROM t GROUP BY a'),
('distinct', 'SELECT count(DISTINCT a), count(DISTINCT b), sum(DISTINCT n), avg(DISTINCT a), count(DISTINCT (g, b)), max(DISTINCT c), count(*) FROM t'),
('distinct by group', 'SELECT b, count(DISTINCT k), count(DISTINCT f) FILTER (WHERE g = 2), sum(a) FROM t GROUP BY b'),
('distinct under filters only', 'SELECT a, count(DISTINCT b) FILTER (WHERE g = 2) FROM t GROUP BY a'),
('distinct in order', $$SELECT s, array_agg(DISTINCT g), string_agg(DISTINCT b, '/' ORDER BY b DESC), regr_sxy(DISTINCT g, 1) FROM t GROUP BY s$$),
('distinct of no hash', 'SELECT b, count(DISTINCT g::bit(3)), sum(DISTINCT (s % 9)::money)::numeric, array_agg(DISTINCT (g, c))::text, count(DISTINCT (g::bit(3), c)) FROM t GROUP BY b'),
('select distinct', 'SELECT DISTINCT b, c, n FROM t'),
('select distinct in order', 'SELECT DISTINCT a / 3, g FROM t ORDER BY 1, 2 LIMIT 900'),
('select distinct of groups', 'SELECT DISTINCT count(*), max(g) + 1 FROM t GROUP BY a, b'),
('select distinct of repeats', 'SELECT DISTINCT count(*), count(*), max(b) FROM t GROUP BY a'),
('select distinct of sets', 'SELECT DISTINCT g, generate_series(1, g) FROM t'),
('rollup', 'SELECT g, b, a, grouping(g, b, a), sum(n), avg(f), min(c), stddev(s) FROM t GROUP BY ROLLUP (g, b, a)'),
('cube', 'SELECT n, upper(b), count(DISTINCT g), count(*) FILTER (WHERE s > 5) FROM t GROUP BY CUBE (n, upper(b)) HAVING grouping(n) = 1 OR n > 9'),
('sets of rows', 'SELECT s, c, md5(array_agg(k ORDER BY k)::text), twin.dot(a, n) FROM t GROUP BY GROUPING SETS (s, (s, c), ())'),
('sets that repeat', 'SELECT g + 1, g IS NULL, count(*) FROM t GROUP BY GROUPING SETS (g, g, (), ())'),
('sets of no rows', 'SELECT g, grouping(g), count(*), array_agg(a ORDER BY k) FROM t WHERE a + s < -999 GROUP BY GROUPING SETS (g, (), ())'),
('only empty sets', 'SELECT count(*) FROM t GROUP BY GROUPING SETS ((), ())'),
('sets on a subquery', 'SELECT x, y, count(*) FROM (SELECT 1 x, g + 1 y FROM t) v GROUP BY ROLLUP (x, y)'),
('set of a constant', 'SELECT 5 x, g, count(*) FROM t GROUP BY ROLLUP (x, g)'),
('union', $$SELECT a, b FROM t UNION SELECT s, c FROM t UNION ALL SELECT 1.5, NULL UNION SELECT g, 'w' FROM t$$),
('intersect', 'SELECT a, g FROM t INTERSECT SELECT s, g FROM t ORDER BY 2, 1 LIMIT 500'),
('intersect all', 'SELECT a FROM t INTERSECT ALL SELECT nullif(s, 7) FROM t WHERE g < 3'),
('except all', 'SELECT s FROM t EXCEPT ALL (SELECT a FROM t ORDER BY k LIMIT 4000) EXCEPT ALL SELECT g FROM t'),
('except guards', 'SELECT * FROM (SELECT a FROM t EXCEPT SELECT 0) v WHERE 100 / a > 1'),
('intersect guards', 'SELECT * FROM (SELECT a FROM t INTERSECT SELECT k * 1.0 FROM t) v WHERE 100 / a > 1'),
('intersect with a limit guards', 'SELECT * FROM (SELECT a FROM t INTERSECT (SELECT k FROM t ORDER BY k LIMIT 70)) v WHERE 100 / a > 1'),
('set operations on CTEs', 'WITH w AS MATERIALIZED (SELECT a, s FROM t) SELECT a FROM w EXCEPT (SELECT s FROM w UNION SELECT a + 1 FROM w WHERE a > 700)'),
('correlated', 'SELECT x, (SELECT array_agg(y ORDER BY y) FROM (SELECT a % x FROM t INTERSECT SELECT g FROM t WHERE s > x) v(y)) FROM generate_series(2, 5) x'),
('recursive', 'WITH RECURSIVE up AS (SELECT g FROM t UNION SELECT g + 1 FROM up WHERE g < 9) TABLE up'),
('over a recursion', 'WITH RECURSIVE up(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM up WHERE x < 9) SELECT count(*) FROM up JOIN t ON g = x'),
('untyped input', $$SELECT b FROM t UNION SELECT 'w' COLLATE "C"$$),
('rescans', 'SELECT x, v.* FROM generate_series(1, 3) x, LATERAL (SELECT count(DISTINCT k % (x * 900)), percentile_disc(x / 4.0) WITHIN GROUP (ORDER BY a) FROM t GROUP BY g ORDER BY g LIMIT 2) v');
\set ECHO all
SELECT name, same(query), fast_paths(query) ~ 'Aggregate' OR name = 'set of a constant' FROM queries; -- only from 18 on

-- The same with little memory, in parallel, and with the leader or the workers missing.
CREATE TEMP VIEW summary AS
  SELECT count(*) FILTER (WHERE runs_in_parallel(query, 'Aggregate')) > count(*) / 2 AS parallel,
         array_agg(name || ': ' || outcome) FILTER (WHERE outcome !~ '^(\d+ rows|error 22)') AS wrong
  FROM queries, same(query) outcome;
SET work_mem = '64kB';
TABLE summary;
SELECT name, measured(query, 'Disk Usage') > 0, measured(query, 'Memory Usage') < 160 FROM queries
WHERE name IN ('own functions by group', 'no combine function', 'distinct by group', 'rollup', 'select distinct');
CALL use_workers(true);
TABLE summary;
RESET work_mem;
DELETE FROM queries WHERE name NOT IN ('distinct', 'distinct by group', 'sets of rows', 'sets of no rows', 'except all');
SET parallel_leader_participation = off;
TABLE summary;
RESET parallel_leader_participation;
SET max_parallel_workers = 0;
TABLE summary;
RESET max_parallel_workers;

-- A parallel aggregate that is run again, after it has finished and after LIMIT has stopped it.
SET work_mem = '64kB';
SELECT same(q), (SELECT node->'Actual Loops' FROM plan_nodes(q, 'ANALYZE') node
                 WHERE node->>'Node Type' = 'Gather' AND node @> '{"Plans": [{"Custom Plan Provider": "TxAggregate"}]}')
FROM unnest('{9000,50}'::int[]) wanted, format($$SELECT (SELECT count(*) FROM
  (SELECT a, count(DISTINCT k) n FROM t GROUP BY a, b HAVING count(*) > 0 LIMIT %s) w WHERE n > -x)
  FROM generate_series(1, 3) x$$, wanted) q;
RESET work_mem;
CALL use_workers(false);

-- With LIMIT and no order any groups will do, but they must be whole.
SELECT same(format('SELECT count(*), count(DISTINCT v), count(w) FROM (%s LIMIT 300 OFFSET 5) v
                    LEFT JOIN (%1$s) w ON v::text = w::text', q)), measured(q || ' LIMIT 7', 'First Groups')
FROM (VALUES ('SELECT a + 0, count(*), max(b), count(DISTINCT g) FROM t WHERE a <> 0 GROUP BY 1'),
             ('SELECT DISTINCT s, c FROM t'), ('SELECT b, sum(a) FROM t WHERE b > ''0'' GROUP BY b')) v(q);

-- A combine function is left alone in one process, where the server would not call it either.
CREATE AGGREGATE twin.from_ten(int) (sfunc = int4pl, stype = int, initcond = 10, combinefunc = int4pl);
SELECT same_via('SELECT g, twin.from_ten(a) FROM t GROUP BY ROLLUP (g)');

-- Recursion that reads no txtable table.
SELECT same_via('WITH RECURSIVE up(x) AS (SELECT 1 UNION SELECT x + 1 FROM up WHERE x < 9) SELECT sum(x) FROM up');

-- Set operations in statements that write.
CALL on_both('UPDATE t SET g = 9 FROM (SELECT a FROM t EXCEPT ALL SELECT s FROM t) v WHERE k = v.a');
CALL on_both('DELETE FROM t WHERE k IN (SELECT a + 5000 FROM t INTERSECT SELECT k FROM t WHERE g = 1)');
CALL on_both('INSERT INTO t (k) SELECT -g FROM t WHERE g > 0 UNION SELECT -20');
SELECT same('TABLE t');

-- A cursor that stops among the partitions.
BEGIN;
SET LOCAL work_mem = '64kB';
DECLARE groups NO SCROLL CURSOR FOR SELECT array_agg(k ORDER BY k) FROM tx.t GROUP BY a, b;
MOVE 3000 groups;
\echo :ROW_COUNT
COMMIT;

-- It is the aggregate's owner who needs the right to its functions.
BEGIN;
CREATE ROLE regress_grouping_owner;
ALTER AGGREGATE twin.dot(int, numeric) OWNER TO regress_grouping_owner;
REVOKE EXECUTE ON FUNCTION add_product FROM PUBLIC;
SELECT same('SELECT twin.dot(a, n) FROM t');
ROLLBACK;

-- A view of a set operation keeps its privileges and names.
CALL on_both('CREATE VIEW both_sides AS SELECT a AS x FROM t UNION SELECT s FROM t');
BEGIN;
CREATE ROLE regress_grouping_reader;
SET LOCAL ROLE regress_grouping_reader;
SELECT same('TABLE both_sides');
RESET ROLE;
CALL on_both('GRANT SELECT ON both_sides TO regress_grouping_reader');
SET LOCAL ROLE regress_grouping_reader;
SELECT same('SELECT x FROM both_sides WHERE x < 5');
ROLLBACK;

SET enable_hashagg = off;
SET txtable.enable_vector_sort = off;
SELECT same_via('TABLE both_sides'), same_via('SELECT count(DISTINCT a) FROM t');
RESET enable_hashagg;
RESET txtable.enable_vector_sort;

CALL drop_twins();
