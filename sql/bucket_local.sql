-- Bucket-local GROUP BY and joins give heap's answers, in little memory.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

CALL create_both('o', 'id int PRIMARY KEY, c int, note text', 'buckets = 2');
CALL create_both('l', 'id bigint, line int, n numeric, PRIMARY KEY (id, line)',
  $$buckets = 2, bucket_key = 'id'$$);
CALL create_both('late', 'day int, id int, PRIMARY KEY (day, id)', $$buckets = 2, bucket_key = 'id'$$);
CALL create_both('three', 'id int PRIMARY KEY', 'buckets = 3');
CALL create_both('w1', 'name varchar PRIMARY KEY, v int', 'buckets = 1');
CALL create_both('w2', 'name varchar PRIMARY KEY, v int', 'buckets = 1');
CALL on_both($$INSERT INTO o SELECT k, k % 100, 'note ' || k FROM generate_series(1, 20000) k WHERE k % 10 <> 0$$);
CALL on_both('INSERT INTO l SELECT k / 3, k % 3, CASE WHEN k % 9000 = 0 THEN 7 ELSE k % 17 * 0.5 END FROM generate_series(3000, 40000) k');
CALL on_both('INSERT INTO late SELECT k % 3, k / 2 FROM generate_series(1, 15000) k');
CALL on_both('INSERT INTO three SELECT generate_series(1, 20000)');
CALL on_both('INSERT INTO w1 SELECT md5(k::text), nullif(k % 4, 1) FROM generate_series(1, 20000) k');
CALL on_both('INSERT INTO w2 SELECT md5(k::text), nullif(k % 4, 1) FROM generate_series(5000, 25000) k');
SELECT FROM unnest('{tx.o,tx.l,tx.late,tx.w1,tx.w2}'::regclass[]) t, txtable.compact(t);
CALL on_both('ANALYZE o, l, late, three, w1, w2');

SET work_mem = '256kB';
SET enable_mergejoin = off;
SET enable_nestloop = off;
EXPLAIN (COSTS OFF) SELECT id, sum(n) FROM tx.l GROUP BY id;
EXPLAIN (COSTS OFF) SELECT c, n FROM tx.l JOIN tx.o USING (id) WHERE c < 90;

CREATE TEMP TABLE queries (name text, query text);
\set ECHO none
INSERT INTO queries VALUES
('group', 'SELECT id, sum(n), count(*) FROM l GROUP BY id HAVING sum(n) > 3'),
('dependent columns', 'SELECT id, note, c + max(c) FROM o GROUP BY id'),
('any aggregate', 'SELECT id, var_pop(n), bit_or(line) FROM l GROUP BY id'),
('ordered aggregate', 'SELECT id, array_agg(day ORDER BY -day), count(DISTINCT day) FROM late GROUP BY id'),
('group by a later column', 'SELECT id, min(day), max(day) FROM late GROUP BY id'),
('group in one bucket', 'SELECT name, sum(v) FROM w1 GROUP BY name'),
('group across buckets', 'SELECT day, count(*) FROM late GROUP BY day'),
('inner', 'SELECT * FROM l JOIN o USING (id)'),
('left', 'SELECT * FROM l LEFT JOIN o ON l.id = o.id AND c > line'),
('right', 'SELECT o.*, n, v FROM o LEFT JOIN (SELECT *, 1 AS v FROM l) l ON l.id = o.id WHERE n IS DISTINCT FROM 1'),
('full', 'SELECT * FROM o FULL JOIN l USING (id)'),
('semi', 'SELECT * FROM l WHERE EXISTS (SELECT FROM o WHERE o.id = l.id AND c <> n)'),
('anti', 'SELECT * FROM l WHERE NOT EXISTS (SELECT FROM o WHERE o.id = l.id)'),
('vector left', 'SELECT * FROM l LEFT JOIN o USING (id)'),
('vector semi', 'SELECT * FROM l a WHERE EXISTS (SELECT FROM l b WHERE a.id = b.id AND b.n > 1)'),
('many to many', 'SELECT a.line, sum(a.n * b.n), max(b.id) FROM l a JOIN l b USING (id) GROUP BY 1'),
('more keys', 'SELECT * FROM w1 JOIN w2 USING (name, v)'),
('empty inner', 'SELECT count(*), count(c) FROM l LEFT JOIN o ON l.id = o.id AND c + c < 0'),
('self', 'SELECT sum(a.n * b.n) FROM l a JOIN l b ON a.id = b.id AND a.line < b.line'),
('join on a later column', 'SELECT * FROM late JOIN o USING (id)'),
('join in one bucket', 'SELECT * FROM w1 JOIN w2 USING (name)'),
('rescans', 'SELECT (SELECT count(*) FROM l JOIN o USING (id) WHERE c <> x AND line <> x AND n + c > x) FROM generate_series(1, 3) x'),
('group rescans', 'SELECT (SELECT sum(s) FROM (SELECT bit_or(line + x) s FROM l WHERE n <> x GROUP BY id) q) FROM generate_series(1, 3) x'),
('other bucket count', 'SELECT * FROM three JOIN o USING (id)'),
('other column', 'SELECT * FROM l JOIN o ON o.id = l.line'),
('other equality', 'SELECT * FROM l JOIN o ON o.id::numeric = l.id');
\set ECHO all
SELECT name, same_via(query) FROM queries;

-- Key ranges keep the hash tables in memory.
SELECT name, measured(query, 'Parts') > 2,
       coalesce(measured(query, 'Hash Batches') = 1, measured(query, 'Disk Usage') = 0)
FROM queries WHERE name IN ('group', 'inner');

-- Few values of the first key column make parts that are large.
CALL create_both('tenants', 'tenant int, id int, v int, PRIMARY KEY (tenant, id)',
  $$buckets = 2, bucket_key = 'tenant'$$);
CALL on_both('INSERT INTO tenants SELECT k % 2, k, k FROM generate_series(1, 24000) k');
CALL on_both('ANALYZE tenants');
SELECT same_via('SELECT count(*) FROM tenants a JOIN tenants b USING (tenant, v)') ~ '^1 rows';

-- With many values of it, a range of every bucket is a part.
CALL create_both('spread', 'id int, line int, v int, PRIMARY KEY (id, line)', 'buckets = 2');
CALL on_both('INSERT INTO spread SELECT k / 3, k % 3, k FROM generate_series(1, 60000) k');
SELECT FROM txtable.compact('tx.spread');
CALL on_both('UPDATE spread SET v = 0 WHERE v % 500 = 0');
CALL on_both('ANALYZE spread');
SELECT same_via(q), measured(q, 'Parts') > 2 FROM (VALUES ('SELECT id, sum(v), count(*) FROM spread GROUP BY id')) v(q);

-- A key that WHERE makes constant leaves nothing to sort by.
CREATE FUNCTION tx.dear(int) RETURNS int LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1000 AS 'BEGIN RETURN $1; END';
CALL use_workers(true);
SELECT same_via('SELECT tenant, count(DISTINCT tx.dear(v)) FROM tenants WHERE tenant = 1 GROUP BY tenant') ~ '^1 rows';
CALL use_workers(false);

-- Build rows that do not fit spill.
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SELECT name, same_via(query), measured(query, 'Hash Batches') > 1, measured(query, 'Memory Usage') < 100
FROM queries WHERE name IN ('inner', 'anti', 'vector left', 'vector semi');
-- The other side is read once, so no row comes twice, and none loses its partner.
SELECT count(*) - count(DISTINCT (id, line)), count(*) FILTER (WHERE c IS NULL AND id % 10 <> 0)
FROM tx.l LEFT JOIN tx.o USING (id) WHERE (SELECT random() + line) < line + 0.5;
SET work_mem = '256kB';
RESET hash_mem_multiplier;

-- The same with unmerged and own writes, and in parallel.
CREATE TEMP VIEW summary AS
  SELECT count(*) FILTER (WHERE outcome ~ 'BucketLocal|HashJoin') > 12 AS local,
         array_agg(name || ': ' || outcome) FILTER (WHERE outcome ~ 'WRONG') AS wrong
  FROM queries, same_via(query) outcome;
CALL on_both('DELETE FROM o WHERE id % 7 = 0');
CALL on_both('UPDATE l SET n = 9 WHERE id % 500 = 0');
CALL use_workers(true);
BEGIN;
CALL on_both($$INSERT INTO o VALUES (5000, 1, 'own'), (99999, 2, 'own')$$);
SELECT name, same(query) FROM queries WHERE name IN ('dependent columns', 'inner');
COMMIT;
TABLE summary;
EXPLAIN (COSTS OFF) SELECT id, sum(n) FROM tx.l GROUP BY id;
CALL use_workers(false);

-- Rows that may be rechecked are not joined by parts.
SELECT fast_paths('SELECT * FROM l JOIN o USING (id) FOR UPDATE OF o');

-- The vector join needs the privilege to call the operator that it stands in for.
BEGIN;
CREATE ROLE regress_join_reader;
CALL on_both('GRANT SELECT ON l, o TO regress_join_reader');
REVOKE EXECUTE ON FUNCTION int48eq, int84eq FROM PUBLIC;
SET LOCAL ROLE regress_join_reader;
SELECT answer('heap', q), answer('tx', q) FROM text('SELECT * FROM l JOIN o USING (id)') q;
ROLLBACK;

-- Which rows of one side are tested tells nothing of the other side's hidden rows.
BEGIN;
CREATE ROLE regress_join_reader;
CREATE TABLE tx.pay USING txtable AS SELECT k AS id, k * 100 AS amount FROM generate_series(1, 9) k;
ANALYZE tx.pay;
ALTER TABLE tx.pay ENABLE ROW LEVEL SECURITY;
CREATE POLICY last_row ON tx.pay USING (id::text IN ('9', current_user::text));
CREATE FUNCTION tx.seen(id int) RETURNS bool LANGUAGE plpgsql STABLE COST 1 AS $$
BEGIN
  IF id IN (2, 8) THEN PERFORM set_config('regress.saw_' || id, 'yes', true); END IF;
  RETURN true;
END $$;
GRANT SELECT ON tx.pay, tx.three TO regress_join_reader;
SET LOCAL ROLE regress_join_reader;
SELECT count(*) FROM tx.pay WHERE amount > 500 AND NOT EXISTS (SELECT FROM tx.three WHERE id = pay.id AND tx.seen(id));
SELECT current_setting('regress.saw_2', true) IS NOT DISTINCT FROM current_setting('regress.saw_8', true);
ROLLBACK;

SET txtable.enable_vector_agg = off;
SELECT name, same_via(query) FROM queries WHERE name IN ('group', 'inner');
SET txtable.enable_bucket_local = off;
SELECT name, same_via(query) FROM queries WHERE name IN ('group', 'inner');

CALL drop_twins();
