-- Lookups, key ranges, bucket pruning, key order, and joins on the key.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET txtable.enable_vector_agg = off;
SET txtable.enable_decorrelation = off;
CALL create_both('t', 'k bigint PRIMARY KEY, a int, b text');
CALL create_both('c', 'x int, y text COLLATE "C", z smallint, v int, PRIMARY KEY (x, y, z)',
  $$buckets = 4, bucket_key = 'y'$$);
CALL create_both('small', 'k int PRIMARY KEY, ref int', 'buckets = 1');
CALL on_both($$INSERT INTO t SELECT k, k % 10, 'b' || k FROM generate_series(2, 60000, 2) k$$);
CALL on_both($$INSERT INTO c SELECT x, 'y' || y, z, x + y + z
  FROM generate_series(1, 200) x, generate_series(1, 9) y, generate_series(1, 9) z$$);
CALL on_both($$INSERT INTO small VALUES (1, 10), (2, 11), (3, NULL), (4, 10), (5, 200)$$);
SELECT FROM txtable.compact('t'), txtable.compact('c') c;
CALL on_both($$UPDATE t SET a = -1 WHERE k % 1000 = 0$$);
SELECT FROM txtable.flush('t');
CALL on_both($$DELETE FROM t WHERE k IN (4, 59998)$$);
CALL on_both($$INSERT INTO t VALUES (11, 1, 'new'), (9223372036854775807, 1, 'last')$$);

-- The tables have never been analyzed.
SELECT * FROM compare('SELECT * FROM t WHERE %s', 'k = 10', 'k = 4', '11::smallint = k',
  'k = 1000 AND a = 0', 'k = (SELECT NULL::int)', 'k IN (10, 2, 10, NULL, 3)',
  'k = ANY (ARRAY(SELECT ref FROM heap.small))', 'k > 59990', 'k >= 10 AND k < 20 AND k < 16',
  'k > 9223372036854775807', 'k > 20 AND k < 10', 'k = 10.0', 'k = 2 OR k = 6');
SELECT * FROM compare('SELECT * FROM c WHERE %s', 'x = 5', 'x = 5000000000', 'x < 5000000000',
  $$x = 5 AND y = 'y2'$$, $$x = 5 AND y > 'y7'$$, $$x = 5 AND y = 'y2' AND z = 3$$,
  $$x = 5 AND y = 'y2' AND z <= 100000$$, $$x IN (5, 6) AND y IN ('y1', 'no') AND z IN (1, 2)$$,
  $$(x, y, z) IN ((2, 'y2', 2), (1, 'y1', 1), (2, 'y2', 2), (3, 'y3', 70000))$$,
  $$x IN (4, 5) AND (y, z) IN (('y2', 2), ('y1', 3), ((SELECT NULL), 1))$$, $$x = 1 AND y = 'y1' OR x = 2$$,
  $$y = 'y2'$$, $$(x, y, z) > (200, 'y8', 7)$$, $$(x, y) < (2, NULL)$$, $$x = 5 AND (y, z) <= ('y2', 100000)$$);
SELECT item, buckets, buckets_skipped, lookups FROM reads('SELECT * FROM %s', 't WHERE k = 10',
  't WHERE k IN (10, 12)', 'c WHERE x = 5', $$c WHERE y = 'y2'$$, $$c WHERE y IN ('y2', 'y3')$$,
  $$c WHERE y = (SELECT 'y2')$$, 'c WHERE y = (SELECT NULL)',
  $$c WHERE (x, y, z) IN ((1, 'y1', 1), (2, 'y2', 2), (3, 'y3', 3))$$);
SELECT item, groups FROM reads('SELECT * FROM c WHERE %s', 'true', $$x = 5 AND y = 'y2'$$,
  $$(x, y) > (200, 'y8')$$);

SELECT * FROM compare('SELECT * FROM %s', 't ORDER BY k LIMIT 5', 't ORDER BY k DESC LIMIT 5',
  't WHERE a = -1 ORDER BY k DESC LIMIT 5', 't WHERE k < 5000 ORDER BY k DESC LIMIT 2000',
  't WHERE k IN (8, 2, 11) ORDER BY k DESC', 'c ORDER BY x, y, z LIMIT 100',
  'c WHERE x = 7 ORDER BY y DESC, z DESC LIMIT 20', 'c WHERE x IN (9, 3) ORDER BY x, y, z LIMIT 90',
  'c ORDER BY x DESC, y, z LIMIT 20');
SELECT result, how ~ 'forward.*backward' AS from_ends FROM compare('SELECT min(k), max(k) FROM %s', 't');

SELECT * FROM compare('SELECT * FROM small s %s', 'JOIN t ON t.k = s.ref',
  'LEFT JOIN t ON t.k = s.ref + 1 AND t.a < s.k', 'JOIN c ON c.x = s.ref WHERE s.k = 1',
  $$JOIN small u ON u.ref = 11 JOIN c ON (x, y, z) = (s.ref, 'y' || s.k, u.k)$$,
  'WHERE NOT EXISTS (SELECT FROM t WHERE t.k = s.ref)',
  ', LATERAL (SELECT * FROM t WHERE k > s.ref AND a <> s.k ORDER BY k LIMIT 2) l',
  'WHERE s.k < (SELECT count(*) FROM t WHERE a = s.k * 2 AND k < 100)');
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT * FROM compare('SELECT t.k, c.v FROM %s', 't JOIN c ON c.x = t.k', 't FULL JOIN c ON c.x = t.k');
RESET enable_hashjoin;
RESET enable_nestloop;

SET plan_cache_mode = force_generic_plan;
PREPARE one(int) AS SELECT * FROM t WHERE k = $1;
EXPLAIN (COSTS OFF) EXECUTE one(10);
EXECUTE one(10);
EXECUTE one(NULL);
RESET plan_cache_mode;

-- Estimates come from a sample: each is within a factor of two.
SELECT item, (s->'Plan Rows')::float8 / (s->'Actual Rows')::float8 BETWEEN 0.5 AND 2 AS near
FROM unnest(ARRAY['k < 3000', 'k BETWEEN 10000 AND 40000', 'a = 4', $$b = 'b10'$$]) item,
     scans('SELECT * FROM t WHERE ' || item, 'ANALYZE') s;
CREATE INDEX ON t USING brin (a);
SELECT count(*) FROM t WHERE a = 4;

-- A damaged file would fail the sample, so none is taken while any file is to be skipped.
SELECT set_config('txtable.skip_files', min(path), false) <> '' AS skipping FROM txtable.files('t');
SELECT (s->'Plan Rows')::int < 500 AS guessed FROM scans('SELECT * FROM t WHERE a = 4', 'COSTS') s;
RESET txtable.skip_files;

-- In a table large enough to be probed, a condition may have only another table's column.
CREATE TABLE large (k int PRIMARY KEY) USING txtable WITH (autovacuum_enabled = off, auto_maintenance = off);
INSERT INTO large SELECT generate_series(1, 210000);
SELECT format('CREATE TABLE wide USING heap AS SELECT %s', string_agg(g || ' AS c' || g, ', ')) AS wide
FROM generate_series(1, 1000) g \gset
:wide;
SELECT count(*) FROM wide,
  LATERAL (SELECT k, c1000 AS c FROM large UNION ALL SELECT k, c999 FROM large) u WHERE c = 999;

-- Keys of other types, with operands that equal them without looking alike.
CALL create_both('n', 'k numeric PRIMARY KEY');
CALL create_both('f', 'k float8 PRIMARY KEY');
CALL create_both('d', 'k date PRIMARY KEY');
CALL create_both('p', 'k char(4) PRIMARY KEY');
CALL create_both('w', 'k varchar PRIMARY KEY');
CALL create_both('r', 'k int[] PRIMARY KEY');
CALL create_both('h', 'k int PRIMARY KEY');
CALL create_both('o', 'k boolean PRIMARY KEY');
CALL on_both($$INSERT INTO n VALUES (1.0), (2.50), ('NaN'); INSERT INTO f VALUES ('-0'), ('NaN'), (1);
  INSERT INTO d VALUES ('2024-01-01'), ('2024-01-02'), ('infinity'); INSERT INTO p VALUES ('a'), ('b');
  INSERT INTO w VALUES ('a'), ('B'), (repeat('c', 200)); INSERT INTO r VALUES ('{1,2}'), ('{}');
  INSERT INTO o VALUES (true), (false); INSERT INTO h VALUES (hashint4(1))$$);
SELECT * FROM compare('SELECT * FROM %s', 'n WHERE k = 1.000', 'n WHERE k > 2.5', 'f WHERE k = 0',
  $$f WHERE k = 'NaN'$$, 'f WHERE k = 1::real', $$d WHERE k = timestamp '2024-01-02'$$,
  $$d WHERE k = timestamp '2024-01-02 01:00'$$, $$d WHERE k > timestamp '2024-01-01 01:00'$$,
  $$d WHERE k = timestamptz 'infinity'$$, $$p WHERE k = 'a  '$$, $$w WHERE k = repeat('c', 200)$$,
  $$w WHERE k < 'a' COLLATE "C"$$, $$r WHERE k = '{1,2}'$$, 'o WHERE NOT k',
  'h WHERE k = hashint4(1) AND k < 0');

-- Under ICU, where the server has it, stored order is not SQL's and equal keys may differ.
DO $$
BEGIN
  SET LOCAL client_min_messages = warning;
  CREATE COLLATION twin.english (provider = icu, locale = 'en');
  CREATE COLLATION twin.caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
  CALL create_both('e', 'k text COLLATE english PRIMARY KEY, v text COLLATE caseless');
  CALL create_both('i', 'k text COLLATE caseless PRIMARY KEY, v text COLLATE english');
  CALL on_both($q$INSERT INTO e VALUES ('a', 'X'), ('B', 'Y'), ('c', 'Z'); INSERT INTO i TABLE e$q$);
EXCEPTION WHEN feature_not_supported THEN
  CALL create_both('e', 'k text PRIMARY KEY, v text');
  CALL create_both('i', 'k text PRIMARY KEY, v text');
END $$;
SELECT FROM txtable.compact('e'), txtable.compact('i') i;
SELECT bool_and(result ~ '^\d+ rows$') FROM unnest(ARRAY['e', 'i']) name, compare('SELECT * FROM ' || name || ' %s',
  $$WHERE k = 'b'$$, $$WHERE k = 'b' COLLATE "C"$$, $$WHERE k > 'a'$$, $$WHERE k > 'a' COLLATE "C"$$,
  $$WHERE k IN ('A', 'b', 'B')$$, $$WHERE v = 'y'$$, $$WHERE v > 'x'$$, 'ORDER BY k LIMIT 2');

CALL drop_twins();
