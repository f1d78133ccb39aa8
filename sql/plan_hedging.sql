-- Plans that survive a wrong estimate.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
-- The columns of `few` agree, so conditions on all of them are estimated to leave one row of 200.
CALL create_both('few', 'k int PRIMARY KEY, a int, b int, c int, x int');
CALL create_both('facts', 'k int PRIMARY KEY, x int, y int');
CALL create_both('more', 'k int PRIMARY KEY, z int');
CALL on_both('INSERT INTO few SELECT k, k % 100, k % 100, k % 100, k % 977 FROM generate_series(1, 20000) k');
CALL on_both('INSERT INTO facts SELECT k, k % 30011, k % 5000 FROM generate_series(1, 60000) k');
CALL on_both('INSERT INTO more SELECT k, k % 7 FROM generate_series(1, 60000) k');
ANALYZE few, facts, more, heap.few, heap.facts, heap.more;
\set misjudged 'f.a = 1 AND f.b = 1 AND f.c = 1'

-- The most times that any scan ran, other than to look up a key.
CREATE FUNCTION twin.rescans(query text) RETURNS int LANGUAGE sql AS $$
	SELECT max((s->'Actual Loops')::int) FROM twin.scans(query, 'ANALYZE') s WHERE NOT s ? 'Key Lookup'
$$;

SELECT same(query), rescans(query) <= 4 AS few_rescans FROM unnest(ARRAY[
	'SELECT f.k, t.y FROM few f JOIN facts t ON t.x = f.x WHERE %s',
	'SELECT f.k, z FROM few f LEFT JOIN (facts t JOIN more m ON m.k = t.y) ON t.x = f.x WHERE %s',
	'SELECT f.k FROM few f WHERE %s AND NOT EXISTS (SELECT FROM facts t WHERE t.y = f.x + 4500)',
	'SELECT f.k, n FROM few f JOIN (SELECT y, count(*) n FROM facts GROUP BY y) g ON g.y = f.x WHERE %s',
	'SELECT f.k, n FROM few f LEFT JOIN (SELECT y %% 10 y, count(*) n FROM facts GROUP BY 1) g ON g.y > f.x WHERE %s',
	'UPDATE few f SET x = f.x FROM facts t WHERE t.x = f.x AND %s']) template, format(template, :'misjudged') query;

-- A row that a key picks is sure to be alone, and a few lookups are no risk.
SELECT same(query), how(query) FROM unnest(ARRAY[
	'SELECT t.y, z FROM few f JOIN facts t ON t.k = f.x JOIN more m ON m.k = t.y WHERE f.k = 5',
	'SELECT t.y FROM few f JOIN facts t ON t.k = f.x WHERE f.k IN (5, 6, 7)']) query;

-- Nor is a key looked up for each of many more rows than were expected.
SELECT same(query), how(query) FROM unnest(ARRAY[
	'SELECT sum(z) FROM facts t JOIN more m ON m.k = t.y WHERE t.k % 1 = 0 AND t.x % 1 = 0 AND t.y % 1 = 0']) query;

-- Two bounds on the key are taken for a narrow band, and not every pair is tested.
SELECT same(query), how(query) FROM unnest(ARRAY[
	'SELECT sum(t.y) FROM few f JOIN facts t ON t.k BETWEEN f.k AND f.k + 3 WHERE f.a = 1',
	'SELECT g, count(t.k) FROM generate_series(1, 60000, 100) g LEFT JOIN facts t ON t.k >= g AND t.k < g + 100 GROUP BY g']) query;

-- A subquery keeps the ranges that the key gives it, and copies a table too small to scan again and again.
CALL create_both('steps', 'k int PRIMARY KEY, least int');
CALL create_both('series', 'g int, k int, v int, PRIMARY KEY (g, k)');
CALL on_both('INSERT INTO steps SELECT k, k * 50 FROM generate_series(1, 20) k');
CALL on_both('INSERT INTO series SELECT k % 100, k, k % 7 FROM generate_series(1, 30000) k');
ANALYZE steps, series;
SELECT same_via(query), measured(query, 'Index Rows') FROM unnest(ARRAY[
	'SELECT (SELECT sum(v) FROM series s WHERE s.g = f.a AND s.k BETWEEN f.k - 300 AND f.k) FROM few f WHERE x < 50',
	'SELECT (SELECT max(k) FROM steps WHERE least <= f.x) FROM few f',
	'SELECT (SELECT count(*) FROM steps WHERE k > 5 AND 1000 / (k - 5) < nullif(f.x, 7)) FROM few f']) query;

-- It goes back to scanning if the copy does not fit in memory, or the table has grown since the plan.
CALL create_both('pages', 'k int PRIMARY KEY, least int, body text');
CALL on_both('INSERT INTO pages SELECT k, k * 50, repeat(md5(k::text), 200) FROM generate_series(1, 20) k');
ANALYZE pages;
SET work_mem = '64kB';
SELECT same_via(query), measured(query, 'Index Rows') FROM unnest(ARRAY[
	'SELECT (SELECT max(body) FROM pages WHERE least BETWEEN f.k - 40 AND f.k) FROM few f WHERE k < 200']) query;
RESET work_mem;
\set query 'SELECT (SELECT max(k) FROM steps WHERE least <= f.k) FROM few f WHERE k < 200'
PREPARE climb AS :query;
SELECT measured('EXECUTE climb', 'Index Rows');
CALL on_both('INSERT INTO steps SELECT k, k % 300 FROM generate_series(21, 3000) k');
SELECT fast_paths('EXECUTE climb'), measured('EXECUTE climb', 'Index Rows');
CREATE TEMP TABLE climbed AS EXECUTE climb;
SELECT same('TABLE climbed', :'query');

CALL drop_twins();
