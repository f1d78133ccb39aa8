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

CALL drop_twins();
