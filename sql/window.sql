-- The vector sort and window functions: their plans, their ways of giving way, and rescans.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/sortable.sql
\set ECHO all
SET jit = off;
CALL create_sortable(12500);

-- EXPLAIN can print each node, whatever is above a window.
SELECT q, (SELECT string_agg(coalesce(n->>'Custom Plan Provider', n->>'Node Type'), ' ')
  FROM plan_nodes(q, 'VERBOSE') n) FROM unnest(ARRAY[
  'SELECT * FROM (SELECT k, row_number() OVER (PARTITION BY a ORDER BY n) FROM t) s (k, r) WHERE r < 3',
  'SELECT rank() OVER (w ORDER BY n), sum(a) OVER w, lag(k) OVER (ORDER BY id) FROM t WINDOW w AS (PARTITION BY s) ORDER BY 1',
  'SELECT k, count(*) OVER (PARTITION BY a) FROM t ORDER BY 2 LIMIT 1',
  'SELECT string_agg(s, '''') OVER (PARTITION BY a) FROM t']) q \gx
EXPLAIN (COSTS OFF) SELECT count(k) FROM (SELECT DISTINCT ON (a) k FROM t ORDER BY a, rising DESC NULLS LAST) s;

-- Only parts that are too large, or that have numerics of several scales, reach the WindowAgg.
CREATE FUNCTION pg_temp.fell_back(q text) RETURNS bool LANGUAGE sql AS $$
  SELECT bool_or((n->>'Actual Loops')::int > 0) FROM plan_nodes(q, 'ANALYZE') n WHERE n->>'Node Type' = 'WindowAgg' $$;
SET work_mem = '256kB';
SELECT item, same(q), pg_temp.fell_back(q), measured(q, 'Parts Too Large') AS too_large, measured(q, 'Peak Memory Usage') < 800 AS small
FROM unnest(ARRAY['sum(a) OVER (PARTITION BY big)', 'sum(n) OVER (PARTITION BY big)',
  'sum(a) OVER (PARTITION BY CASE WHEN k % 2 = 0 THEN big END)']) item, format('SELECT k, %s FROM t', item) q;

-- A window with no keys takes its rows in the order in which they come, even if they are more than expected.
SET cpu_tuple_cost = 1;
SELECT item, same(q), measured(q, 'Parts Too Large') AS too_large FROM unnest(ARRAY['k < 1500', 'k + 0 > 0 AND k + 1 > 0']) item,
  format('SELECT k, s, lag(k) OVER (), count(*) OVER () FROM (SELECT k, s FROM t WHERE %s ORDER BY id, k) s', item) q;

-- Rows that come in order are not all read for the sake of the first few.
SELECT same(q), fast_paths(q) ~ 'Sort' AS sorted FROM format('SELECT * FROM (SELECT k, row_number() OVER (ORDER BY k) r FROM t) s WHERE r < 9') q;
RESET cpu_tuple_cost;
RESET work_mem;

SELECT same(q), fast_paths(q) ~ 'Window' AS on_vectors FROM unnest(ARRAY[
  -- over groups
  'SELECT a, few, sum(sum(k * 0.5)) OVER (PARTITION BY few), rank() OVER (PARTITION BY few ORDER BY count(*)) FROM t GROUP BY 1, 2',
  -- rescans, with a new parameter and with parts that fall back
  'SELECT v, (SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY a ORDER BY big) r FROM t WHERE few <> v) s) FROM u WHERE v < 9',
  'SELECT v, (SELECT max(r) FROM (SELECT min(n) OVER (PARTITION BY a) + sum(n) OVER (PARTITION BY a ORDER BY k) r
     FROM t WHERE few <> v AND n < 99) s) FROM u WHERE v < 9',
  -- windows with the same keys see ties in one order
  'SELECT count(*) FROM (SELECT row_number() OVER (PARTITION BY s ORDER BY few) r,
     count(*) OVER (PARTITION BY s ORDER BY few ROWS UNBOUNDED PRECEDING) c FROM t) s WHERE r = c',
  -- keys that are constant, repeated, or cannot be hashed
  'SELECT k, rank() OVER (PARTITION BY few, 1, a ORDER BY a, few, big) FROM t WHERE few = 2',
  'SELECT k, count(*) OVER (PARTITION BY few, a::int::money) FROM t',
  'SELECT k, ntile(20000) OVER w, lag(k, 2147483647) OVER w, sum(k) OVER (w ROWS 9223372036854775807 PRECEDING)
     FROM t WINDOW w AS (PARTITION BY few ORDER BY id, k)',
  'SELECT k, sum(f * 1e303) OVER (PARTITION BY few) FROM t WHERE f BETWEEN 0 AND 9999',
  -- what the server does not compute raises no error, and what it does does
  'SELECT k, sum(1 / a) FILTER (WHERE a <> 0) OVER (PARTITION BY few) FROM t',
  'SELECT k, sum(1 / a) OVER (PARTITION BY few) FROM t',
  'SELECT k, ntile(0) OVER (PARTITION BY few) FROM t',
  'SELECT k, sum(a) OVER (PARTITION BY few ROWS -1 PRECEDING) FROM t']) q;

-- Nor does it compute arguments for rows past a limit, or past the last rank that is wanted.
SET cpu_tuple_cost = 1;
SELECT i, item, same(q), fast_paths(q) ~ 'Window' AS on_vectors FROM unnest(ARRAY[
  'SELECT count(r) FROM (SELECT row_number() OVER w i, %s OVER w r FROM t WINDOW w AS (PARTITION BY few ORDER BY -k)) s WHERE i < 3',
  'SELECT %s OVER (ORDER BY -k) FROM t LIMIT 3',
  'SELECT %s OVER (ORDER BY -k) FROM t ORDER BY 1 LIMIT 3']) WITH ORDINALITY v (template, i),
  unnest('{sum(1 / (k - 9000)),count(*) FILTER (WHERE 1 / (k - 9000) = 0),sum(k)}'::text[]) item, format(template, item) q
ORDER BY i, item COLLATE "C";
RESET cpu_tuple_cost;

-- A key that WHERE pins down is NULL in a total.
SELECT same(format('SELECT few, big, rank() OVER (%s) FROM t WHERE few = 1 GROUP BY ROLLUP (few, big)', item))
FROM unnest('{ORDER BY few,PARTITION BY few}'::text[]) item;

-- Operator classes of one's own, here with the usual order reversed.
SELECT string_agg(format($$
  CREATE FUNCTION twin.backward(%1$s, %1$s) RETURNS int LANGUAGE sql IMMUTABLE RETURN ($1 < $2)::int - ($1 > $2)::int;
  CREATE OPERATOR twin.<<< (FUNCTION = %1$s_gt, LEFTARG = %1$s, RIGHTARG = %1$s);
  CREATE OPERATOR twin.=== (FUNCTION = %2$s, LEFTARG = %1$s, RIGHTARG = %1$s);
  CREATE OPERATOR CLASS twin.backward_%1$s FOR TYPE %1$s USING btree
    AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 backward(%1$s, %1$s)$$, type, equality), ';') AS script
FROM (VALUES ('numeric', 'numeric_eq'), ('text', 'texteq')) v (type, equality) \gset
:script;
SET cpu_tuple_cost = 1;
SELECT item, same(q), fast_paths(q) FROM unnest('{k * 0.5,id::text}'::text[]) item, unnest(ARRAY[
  'SELECT k, rank() OVER (ORDER BY %s USING <<<) FROM t WHERE k < 1500',
  'SELECT k FROM t ORDER BY %s USING <<<, k LIMIT 5']) template, format(template, item) q ORDER BY item COLLATE "C", 3;
RESET cpu_tuple_cost;

-- It also stands in for the Sorts under the server's own nodes, and is rescanned as they are.
SET txtable.enable_vector_agg = off;
SET txtable.enable_bucket_local = off;
SET enable_hashagg = off;
SET enable_hashjoin = off;
SET enable_material = off;
SET enable_nestloop = off; -- which leaves a join with no keys to the server's nested loop
SELECT same(q), fast_paths(q) ~ 'Sort' AS on_vectors FROM unnest(ARRAY[
  'SELECT s, padded, sum(a) FROM t GROUP BY ROLLUP (s, padded)',
  'SELECT DISTINCT word, span FROM t',
  'SELECT x.k, y.k FROM t x JOIN t y ON x.big = y.big',
  'SELECT * FROM (SELECT a, count(*) FROM t GROUP BY a) s RIGHT JOIN (VALUES (1), (2), (3)) v ON true',
  'SELECT v, (SELECT max(c) FROM (SELECT count(*) c FROM t WHERE few <> v GROUP BY a) s) FROM u WHERE v < 9']) q;
RESET txtable.enable_vector_agg;
RESET txtable.enable_bucket_local;
RESET enable_hashagg;
RESET enable_hashjoin;

-- A Gather that is rescanned, and one that gets no worker.
CALL use_workers(true);
SELECT same(q), (SELECT max((n->>'Actual Loops')::int) FROM plan_nodes(q, 'ANALYZE') n WHERE n->>'Node Type' ~ 'Gather') AS gathers
FROM unnest(ARRAY[
  'SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY a ORDER BY big) r FROM t) s',
  'SELECT DISTINCT ON (a) k FROM t ORDER BY a, big, k',
  'SELECT k + column1 FROM (SELECT k FROM t ORDER BY big, k LIMIT 5) first OFFSET 0']) item,
  format('SELECT * FROM (VALUES (1), (2), (3)) v LEFT JOIN LATERAL (%s) s ON true', item) q;
RESET enable_nestloop;
SET max_parallel_workers = 0;
SELECT same(q), how(q) FROM format('SELECT k, rank() OVER (PARTITION BY a ORDER BY big) FROM t') q;
RESET max_parallel_workers;
CALL use_workers(false);

BEGIN;
CREATE ROLE regress_txtable_window;
GRANT SELECT ON tx.t, heap.t TO regress_txtable_window;
REVOKE EXECUTE ON FUNCTION rank() FROM PUBLIC;
SET ROLE regress_txtable_window;
SELECT same('SELECT rank() OVER (PARTITION BY a ORDER BY big) FROM t');
ROLLBACK;

CALL drop_twins();
