-- The hash join: its plans, runtime filters, rescans, skew and writes.  join_random has the rest.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

CALL create_both('fact', 'k int PRIMARY KEY, shop int, day date, code text, n numeric(8, 2)', 'buckets = 1');
CALL create_both('shop', 'id int PRIMARY KEY, region int, code text');
CALL create_both('calendar', 'day date PRIMARY KEY, year int');
CALL on_both($$INSERT INTO fact SELECT k, nullif(k * 7 % 1000, 0), date '2020-01-01' + k / 100, 'c' || k % 1000, k % 77
  FROM generate_series(1, 60000) k$$);
CALL on_both($$INSERT INTO shop SELECT k, k % 10, 'c' || k FROM generate_series(1, 1000) k$$);
CALL on_both($$INSERT INTO calendar SELECT day, extract(year FROM day)
  FROM generate_series(timestamp '2000-01-01', '2039-12-31', '1 day') day$$);
SELECT FROM txtable.compact('tx.fact');
CALL on_both('ANALYZE fact, shop, calendar');

EXPLAIN (COSTS OFF) SELECT sum(n) FROM fact JOIN shop ON id = shop AND n > region WHERE region = 3;
EXPLAIN (COSTS OFF) SELECT count(*) FROM shop WHERE EXISTS (SELECT FROM fact WHERE shop = id AND n > region);
EXPLAIN (COSTS OFF) SELECT count(*) FROM shop LEFT JOIN fact ON shop = id AND n > region WHERE n IS DISTINCT FROM 5;
SELECT fast_paths('SELECT * FROM heap.fact JOIN heap.shop ON id = shop');
SET enable_hashjoin = off;
SELECT fast_paths('SELECT * FROM fact JOIN shop ON id = shop'), fast_paths('SELECT * FROM fact JOIN shop ON id < shop');
RESET enable_hashjoin;

-- Estimates: a calendar's days are in use, a key's columns go together, and some rows have no partner.
CALL create_both('pair', 'a int, b int, PRIMARY KEY (a, b)');
CALL on_both('INSERT INTO pair SELECT k, k FROM generate_series(1, 1000) k; ANALYZE pair');
SELECT item, round((node->'Plan Rows')::numeric, -3)
FROM unnest(ARRAY['JOIN calendar USING (day) WHERE year = 2020', 'JOIN pair ON (a, b) = (shop, k)',
  'WHERE NOT EXISTS (SELECT FROM shop WHERE id = shop AND region <> k)']) item,
  LATERAL (SELECT plan_nodes('SELECT * FROM fact ' || item, 'COSTS') LIMIT 1) p (node);

-- What runtime filters do to the scans of "fact": rows dropped, row groups skipped, keys sought.
SET enable_nestloop = off;
SET enable_mergejoin = off;
CREATE FUNCTION pg_temp.filtered(query text) RETURNS text LANGUAGE sql AS $$
  SELECT concat_ws(', ', same(query), sum((s->'Rows Removed by Hash Join')::int),
    sum((s->'Row Groups Skipped')::int), sum((s->'Key Lookups')::int))
  FROM scans(query, 'ANALYZE') s WHERE s->>'Relation Name' = 'fact' $$;
SELECT name, pg_temp.filtered('SELECT * FROM ' || item) FROM (VALUES
  ('bitmap', 'fact JOIN shop ON id = shop WHERE region = 3'),
  ('star', 'fact JOIN shop ON id = shop JOIN calendar USING (day) WHERE region = 3 AND year = 2021'),
  ('far apart', 'fact JOIN (VALUES (7), (14), (1e15::bigint), (NULL)) v (shop) USING (shop)'),
  ('few keys', 'fact JOIN (VALUES (5), (50000), (5e9::bigint)) v (k) USING (k)'),
  ('union', '(SELECT shop FROM fact UNION ALL SELECT shop FROM fact WHERE n > 5) f JOIN shop ON id = shop WHERE region = 3'),
  ('empty', 'fact JOIN shop ON id = shop WHERE region + region < 0'),
  ('preserved', 'fact LEFT JOIN shop ON id = shop AND region = 3'),
  ('limited', '(SELECT * FROM fact ORDER BY k LIMIT 50000) f JOIN shop ON id = shop WHERE region = 3')) v (name, item);
SELECT split_part(pg_temp.filtered('SELECT * FROM fact JOIN shop USING (code) WHERE region = 3'), ', ', 2)::int > 50000;

-- One that drops too little rests.
SELECT split_part(pg_temp.filtered('SELECT * FROM fact JOIN shop ON id = shop WHERE region <> 3'), ', ', 2)::int BETWEEN 1 AND 1000;

-- A grouping gets all rows of a key or none, also from a plan that takes no filter.
SELECT pg_temp.filtered($$SELECT * FROM shop JOIN (SELECT shop, 1 / (count(*) / 120) FROM
  (SELECT shop FROM fact UNION ALL SELECT shop FROM heap.fact) f GROUP BY 1) g ON id = shop WHERE region = 3$$);

-- A rescan keeps a table only if neither its own rows have changed, nor the filters that thinned it.
SELECT same(format('SELECT g, (SELECT sum(%s) FROM %s) FROM generate_series(0, 4) g', what, item)) FROM (VALUES
  ('n', 'fact JOIN shop ON id = shop WHERE n > g'),
  ('n', 'fact JOIN shop ON id = shop WHERE region = g'),
  ('n', 'fact JOIN shop ON id = shop AND n > region + g'),
  ('coalesce(n, id)', 'shop LEFT JOIN fact ON id = shop AND k < 30000 + g AND n = g'),
  ('n', 'fact JOIN (VALUES (g), (g * 9000)) v (k) USING (k)'),
  ('s', '(SELECT shop, sum(n) s FROM fact GROUP BY 1) f JOIN shop ON id = shop WHERE region = g'),
  ('n + a.id', '(SELECT * FROM fact JOIN shop ON id = shop) a JOIN (VALUES (g), (g + 1)) v (region) USING (region)')) v (what, item);

-- The planner takes these for small, so they are built on; a third of their rows have one key.
CALL on_both($$CREATE VIEW skewed AS SELECT k, CASE WHEN k % 3 = 0 THEN 7 ELSE nullif(k, 1) END AS key, code
  FROM fact WHERE k + k = k * 2 AND k < 30000$$);
CALL on_both($$CREATE VIEW others AS SELECT k, CASE WHEN k % 20000 = 0 THEN 7 ELSE nullif(k + 9000, 9001) END AS key FROM fact$$);
CREATE TEMP TABLE spills (query text);
INSERT INTO spills SELECT format('SELECT count(*), sum(s.k), max(code), sum(o.k) FROM others o %s JOIN skewed s ON s.key = o.key AND s.k + o.k < 60000', type)
FROM unnest('{INNER,LEFT,RIGHT,FULL}'::text[]) type;
INSERT INTO spills SELECT format('SELECT sum(k) FROM %s a WHERE %s EXISTS (SELECT FROM %s b WHERE a.key = b.key%s)', a, negation, b, residual)
FROM (VALUES ('others', 'skewed'), ('skewed', 'others')) v (a, b), unnest('{"",NOT}'::text[]) negation,
  unnest('{""," AND a.k + b.k = 49997"}'::text[]) residual;
CREATE TEMP TABLE answers AS SELECT query, answer('heap', query) FROM spills;
INSERT INTO answers SELECT
  format('SELECT sum(k) FROM others o WHERE NOT EXISTS (SELECT FROM skewed s WHERE k > %s AND (%s) IS NOT FALSE)', least, equal),
  answer('heap', format('SELECT sum(k) FROM others WHERE (%s) NOT IN (SELECT %1$s FROM skewed WHERE k > %s)', keys, least))
FROM generate_series(0, 1) least,
  (VALUES ('key', 'o.key = s.key'), ('key, k % 4', 'o.key = s.key AND o.k % 4 = s.k % 4')) v (keys, equal);
CREATE TEMP VIEW spilled AS SELECT answer('tx', query) = answer AS right, node->>'Join Type' AS type,
    (node->'Hash Batches')::int > 1 AS batches, (node->'Memory Usage')::int <= 128 AS memory
  FROM answers, plan_nodes(query, 'ANALYZE') node WHERE node->>'Custom Plan Provider' = 'TxHashJoin';
SET work_mem = '64kB';
TABLE spilled ORDER BY type;
CALL use_workers(true);
SELECT count(*), bool_and("right") FROM spilled;

-- A shared table is made anew when its workers start again, and left behind at a limit.
RESET enable_nestloop;
SET enable_material = off;
SELECT same(query), count(*) FILTER (WHERE node ? 'Shared Table') FROM unnest('{64kB,4MB}'::text[]) memory,
  format($$SELECT * FROM (VALUES (1), (2), (3)) v LEFT JOIN (SELECT count(*), sum(s.k), %L FROM others o FULL JOIN skewed s USING (key)) j ON true$$,
    set_config('work_mem', memory, false)) query, plan_nodes(query) node GROUP BY query;
RESET enable_material;
SELECT same('SELECT count(*) FROM (SELECT FROM others FULL JOIN skewed USING (key) LIMIT 10) s');

-- One worker reads a build side that cannot be divided; and workers share the parts of a bucket-local join.
SELECT same(query), count(*) FILTER (WHERE node ? 'Shared Table')
FROM text('SELECT count(*), sum(g), sum(k) FROM fact FULL JOIN generate_series(-5, 900) g ON g = shop') query,
  plan_nodes(query) node GROUP BY query;
SET work_mem = '256kB';
SELECT same_via('SELECT count(*), sum(a.n + b.n) FROM fact a FULL JOIN fact b ON a.k = b.k AND a.n < b.shop'),
  measured('SELECT * FROM fact a FULL JOIN fact b USING (k)', 'Workers Planned');
CALL use_workers(false);
RESET work_mem;

-- A cursor keeps its place in a join that has spilled.
BEGIN;
SET LOCAL work_mem = '64kB';
DECLARE c NO SCROLL CURSOR FOR SELECT FROM others JOIN skewed USING (key);
MOVE 20000 c;
\echo :ROW_COUNT
MOVE ALL c;
SELECT 20000 + :ROW_COUNT = count(*) FROM heap.others JOIN heap.skewed USING (key);
COMMIT;

-- A large value that comes out many times cuts frames short, whichever side it is on.
CALL create_both('docs', 'id int PRIMARY KEY, body text');
CALL on_both($$INSERT INTO docs SELECT k, repeat(md5(k::text), CASE k WHEN 7 THEN 10000 ELSE 1 END) FROM generate_series(1, 3000) k$$);
CALL on_both('ANALYZE docs');
SELECT same_via(format('SELECT sum(octet_length(body)), count(body) FROM %s ON id = key', item))
FROM unnest(ARRAY['docs JOIN skewed', 'others LEFT JOIN docs', '(SELECT k % 8 AS key FROM fact) f JOIN docs']) item;

-- With no keys, and no columns either.
SELECT same_via('SELECT count(*) FROM shop a, shop b');

-- Placeholders, also one that is computed at a join; whole rows; and a semijoin's own columns, which a join above may use.
SET enable_nestloop = off;
SELECT same_via('SELECT ' || item) FROM unnest(ARRAY[
  'k, x FROM fact LEFT JOIN (SELECT id, coalesce(region, 0) + 1 AS x FROM shop WHERE id < 500) s ON x = n AND id = shop',
  $$k, x FROM fact LEFT JOIN (SELECT a.id, concat(a.code, b.code) AS x FROM shop a LEFT JOIN shop b ON b.id = a.id * 2) s ON id = shop$$,
  'f, s FROM fact f FULL JOIN shop s ON id = k + 500',
  'f.k FROM fact f JOIN fact g ON g.shop = f.k WHERE f.k IN (SELECT shop FROM fact WHERE n = 1)',
  'f.k FROM fact f, fact g WHERE (f.k, g.k) IN (SELECT shop, n::int FROM fact)']) item;

-- Writes.
SELECT same(statement), fast_paths(statement) FROM unnest(ARRAY[
  'UPDATE fact SET n = region FROM shop WHERE id = shop AND region = 3 AND k < 9000',
  'DELETE FROM fact WHERE k < 9000 AND shop IN (SELECT id FROM shop WHERE region = 4)',
  'DELETE FROM shop WHERE NOT EXISTS (SELECT FROM fact WHERE shop = id AND k < 9000)',
  'MERGE INTO shop USING fact ON id = k WHEN MATCHED THEN UPDATE SET region = n WHEN NOT MATCHED AND k < 2000 THEN INSERT VALUES (k)',
  'SELECT * FROM fact JOIN shop ON id = shop WHERE id < 9 FOR UPDATE']) statement;
SELECT same('TABLE fact'), same('TABLE shop');

CALL drop_twins();
