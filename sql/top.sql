-- ORDER BY ... LIMIT: what is read, and where the limit may not be applied early.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/sortable.sql
\set ECHO all
SET jit = off;
CALL create_sortable(60000);

EXPLAIN (COSTS OFF) SELECT *, upper(s) FROM t WHERE few = 3 ORDER BY rising DESC, k LIMIT 20;

-- Statistics leave few of the 30 row groups to read, in either direction.
SELECT item, groups, groups_skipped FROM reads('SELECT * FROM t %s LIMIT 20', 'ORDER BY rising DESC', 'ORDER BY rising',
  'WHERE few = 3 ORDER BY rising DESC, k', 'WHERE k < 40000 ORDER BY r DESC', 'ORDER BY few', 'ORDER BY padded',
  'ORDER BY a + few');
SELECT groups, groups_skipped FROM reads('SELECT * FROM t ORDER BY %s LIMIT 2', 'id');

-- The bound passes a join, unless that would make rows of NULLs.
SELECT item, same(q), measured(q, 'Row Groups Read') FROM unnest(ARRAY['JOIN', 'LEFT JOIN', 'RIGHT JOIN']) item,
  format('SELECT k, name FROM t %s u ON v = a ORDER BY rising DESC, k, v LIMIT 20', item) q;

CALL in_every_state('t', $$SELECT same_via(q), measured(q, 'Rows Within Bound') < 25000
  FROM format('SELECT * FROM t ORDER BY rising DESC NULLS LAST, k LIMIT 20') q$$);

-- Limits that are parameters, and rescans.
SET plan_cache_mode = force_generic_plan;
PREPARE page(bigint, bigint) AS SELECT count(*), sum(k) FROM (SELECT k FROM t ORDER BY a, k LIMIT $1 OFFSET $2) s;
SELECT fast_paths('EXECUTE page(5, 0)') ~ 'TopN';
CREATE FUNCTION page(size bigint, skip bigint) RETURNS SETOF int LANGUAGE plpgsql
  AS 'BEGIN RETURN QUERY SELECT k FROM t ORDER BY a, k LIMIT size OFFSET skip; END';
SELECT item, same(format('SELECT tx.page(%s)', item)) FROM unnest(ARRAY['5, 3', '0, 0', '4, NULL', 'NULL, 7', '-1, 0', '1, -1',
  '9223372036854775807, 9']) item;
RESET plan_cache_mode;
SELECT same(q), fast_paths(q) ~ 'TopN' FROM unnest(ARRAY[
  'SELECT v, s.* FROM u, LATERAL (SELECT k, s FROM t WHERE few = v ORDER BY rising DESC, k LIMIT v) s WHERE v < 12',
  'SELECT v, (SELECT k FROM t ORDER BY abs(a - v), k LIMIT 1) FROM u WHERE v < 12',
  'SELECT k, tableoid > 0, t FROM t ORDER BY big, k LIMIT 5',
  'SELECT k FROM t ORDER BY few, (SELECT name FROM u WHERE v = t.k), k LIMIT 5',
  'SELECT k, word FROM t ORDER BY word USING ~>~, k LIMIT 5',
  'SELECT k, rank() OVER (ORDER BY k) FROM t ORDER BY big, k LIMIT 5',
  'SELECT DISTINCT a, big FROM t ORDER BY 2 DESC, 1 LIMIT 5']) q;

-- A volatile function below is called for every row.
CREATE SEQUENCE calls;
SELECT count(n) FROM (SELECT * FROM (SELECT rising, nextval('calls') n FROM t) s ORDER BY rising DESC LIMIT 3) s;
SELECT currval('calls') = count(*) FROM t;

-- Rows may yet be dropped above these sorts.
SELECT same(q), fast_paths(q) ~ 'TopN' FROM unnest(ARRAY[
  'SELECT k, generate_series(8, few) FROM t ORDER BY rising, k LIMIT 5',
  'SELECT k FROM t ORDER BY rising, k LIMIT 5 FOR UPDATE SKIP LOCKED']) q;

-- Past work_mem, rows are handed on to the Sort.
SET work_mem = '256kB';
SELECT same(q), measured(q, 'Overflows'), measured(q, 'Peak Memory Usage') < 1024 FROM unnest(ARRAY[
  'SELECT * FROM t ORDER BY big, k LIMIT 100', 'SELECT * FROM t ORDER BY big, k LIMIT 6000',
  'SELECT * FROM t ORDER BY few > 5 FETCH FIRST ROW WITH TIES']) q;
RESET work_mem;

BEGIN;
DECLARE plain CURSOR FOR SELECT k FROM t ORDER BY a DESC NULLS LAST, k LIMIT 3;
MOVE ALL plain;
FETCH BACKWARD 2 plain;
DECLARE c SCROLL CURSOR FOR SELECT k FROM t ORDER BY a DESC NULLS LAST, k LIMIT 3;
MOVE ALL c;
\echo :ROW_COUNT
MOVE BACKWARD ALL c;
\echo :ROW_COUNT
COMMIT;

SET txtable.enable_vector_sort = off;
SELECT fast_paths('SELECT * FROM t ORDER BY rising DESC LIMIT 20');

CALL drop_twins();
