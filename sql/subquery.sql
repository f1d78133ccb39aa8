-- Subqueries become joins, or index the table that they would scan for each row.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;

-- No customer has an order with cust over 1000, and only those orders have bad values.
CALL create_both('c', 'k int PRIMARY KEY, g int NOT NULL, a int, name text');
CALL create_both('o', 'k int PRIMARY KEY, cust int NOT NULL, ref bigint, qty int, price numeric(8, 2), f float8, s text');
CALL on_both($$INSERT INTO c SELECT k, k % 50, nullif(k % 700, 7), 'n' || k FROM generate_series(1, 1000) k$$);
CALL on_both($$INSERT INTO o SELECT k, k % 1100 / 2 * 2, nullif(k % 900, 0), 1 + k % 7, k % 997 * 0.25, k % 16, k % 10
	FROM generate_series(1, 22000) k$$);
CALL on_both($$UPDATE o SET qty = k % 2 * 2000000000, f = 1e308, s = 'x' WHERE cust > 1000$$);
CREATE INDEX ON heap.o (cust);
CREATE INDEX ON heap.o (ref);
CREATE INDEX ON heap.c (a);
ANALYZE c, o, heap.c, heap.o;

CREATE FUNCTION twin.way(query text) RETURNS text LANGUAGE sql AS $$
	SELECT CASE
		WHEN bool_or(node->>'Custom Plan Provider' = 'TxRescan') THEN 'index'
		WHEN NOT bool_or(coalesce(node->>'Parent Relationship' = 'SubPlan', false)) THEN 'join'
		WHEN bool_and(node ? 'Key Lookup') FILTER (WHERE node->>'Custom Plan Provider' = 'TxScan') THEN 'lookup'
		ELSE 'subplan' END
	FROM plan_nodes(query) node
$$;
CREATE FUNCTION twin.try(template text, VARIADIC items text[]) RETURNS TABLE (way text, result text, item text)
LANGUAGE sql AS $$
	SELECT way(query), same(query), item FROM unnest(items) item, format(template, item) query
$$;
\pset format unaligned
\pset tuples_only on

-- Aggregates, of no rows too.  What is computed from them fails only for rows that ask.
SELECT * FROM try('SELECT k, (SELECT %s FROM o WHERE cust = c.k) FROM c',
	'count(*)', 'sum(price * qty)', 'count(ref) + c.k', 'coalesce(max(s), name)', '100 / min(qty)',
	'sum(round(abs(price), 1))', $$count(*) FILTER (WHERE s LIKE '1%')$$,
	'sum(qty) / count(*)', '100 / count(*)', 'sum(qty::bigint * 1000)', 'count(DISTINCT s)');
SELECT * FROM try('SELECT k FROM c WHERE (SELECT %s FROM o WHERE cust = c.k) > 12', '100 / min(qty)', 'max(qty)::smallint * 9');
SELECT * FROM try('SELECT * FROM (SELECT k, (SELECT min(qty) FROM o WHERE cust = c.k) m FROM c) v WHERE %s', '100 / m > 1');

-- One subquery's condition may be what keeps another's from failing.
SELECT * FROM try('SELECT k FROM c WHERE %s',
	'k / (SELECT count(*) FROM o WHERE cust = c.k) > 9 AND (SELECT count(*) FROM o WHERE cust = c.k) > 0',
	'g = 1 AND (SELECT count(*) FROM o WHERE cust = c.k) < 2 AND (SELECT qty FROM o WHERE cust = c.k OR ref = -c.k) IS NULL');
SELECT * FROM try('SELECT k FROM o WHERE %s', 'qty NOT IN (SELECT g FROM c WHERE g < 3) AND 100 / qty + 1 > 20');

-- What could fail in a group that no one asks for is not computed for it.
SELECT * FROM try('SELECT k, (SELECT %s FROM o WHERE cust = c.k) FROM c',
	'sum(100 / qty)', 'max(qty * 2)', 'sum(s::int)', 'sum(f)', $$count(*) FILTER (WHERE s || s LIKE 'x\')$$,
	'array_agg(o.k ORDER BY o.k)');
SELECT * FROM try('SELECT k, (SELECT count(*) FROM o WHERE cust = %s) FROM c',
	'c.k AND 100 / qty > 20', 'c.k + 1 AND s::int > 2', 'c.k AND ref > c.a', 'c.k + 100 AND 100 / qty > 20');
SELECT * FROM try('SELECT k, (SELECT %s FROM o WHERE cust = c.k) FROM c',
	'max(CASE WHEN cust > 1000 THEN (SELECT k FROM c) END)', $$max(current_setting('no.such')) FILTER (WHERE s = 'x')$$,
	'max(CASE WHEN cust > 1000 THEN 2 ^ 3 END)');
SELECT * FROM try('SELECT k, CASE WHEN %s END FROM c',
	'k % 2 = 0 THEN (SELECT 100 / count(*) FROM o WHERE cust = c.k)',
	'g > 0 THEN (SELECT count(*) FROM o WHERE cust = 100 / g)',
	'false THEN (SELECT count(*) FROM o WHERE cust = c.k AND qty > 1 / 0) ELSE (SELECT count(*) FROM o WHERE cust = g)');
SELECT * FROM try('SELECT k, (SELECT 100 / count(*) FROM o WHERE cust = c.k) FROM c ORDER BY %s', 'k % 2, name LIMIT 400');

-- Without an aggregate, a second row is an error.
SELECT * FROM try('SELECT k, (SELECT %s) FROM o WHERE k < 2000',
	'name FROM c WHERE c.k = o.cust', '100 / g FROM c WHERE c.k = o.cust AND g > 0', 'name FROM c WHERE c.a = o.cust',
	'name FROM c WHERE c.a = o.cust AND c.k < 700', 'count(*) FROM c WHERE g = o.cust GROUP BY g',
	'd.name FROM c JOIN c d ON d.k = c.a WHERE c.k = o.cust', 'd.name FROM c JOIN c d ON d.a = c.k WHERE c.k = o.cust',
	'name FROM c WHERE g = o.cust ORDER BY k DESC LIMIT 1');

-- EXISTS and IN, wherever they stand.
SELECT * FROM try('SELECT k FROM c WHERE %s',
	'g = 1 OR EXISTS (SELECT FROM o WHERE cust = c.k AND qty > 5)',
	'g = 1 OR NOT EXISTS (SELECT FROM o WHERE cust = c.k AND qty > 5)',
	'EXISTS (SELECT FROM o WHERE cust = c.k GROUP BY qty HAVING count(*) > 5)',
	'g IN (SELECT qty FROM o WHERE cust = c.k)', 'g NOT IN (SELECT qty FROM o WHERE cust = c.k)',
	'g > ALL (SELECT qty FROM o WHERE cust = c.k)',
	'k IN (SELECT cust FROM o WHERE price > (SELECT 1.9 * avg(price) FROM o i WHERE i.cust = o.cust))');
SELECT * FROM try('SELECT count(*) FROM o WHERE %s',
	'qty = 1 OR ref IN (SELECT a FROM c WHERE g < 9)', 'qty = 1 OR ref NOT IN (SELECT a FROM c WHERE g < 9)',
	'qty = 1 OR ref NOT IN (SELECT a FROM c WHERE g > 9)', 'qty = 1 OR ref NOT IN (SELECT a FROM c WHERE g > 99)',
	'ref NOT IN (SELECT a FROM c WHERE g < 9)', 'ref NOT IN (SELECT a FROM c WHERE g > 9)',
	'ref NOT IN (SELECT a FROM c WHERE g > 99)');
SELECT * FROM try('SELECT k, %s FROM c', 'a IN (SELECT ref FROM o WHERE cust = c.k)', 'a NOT IN (SELECT cust FROM o WHERE ref = c.k)');
SELECT * FROM try('SELECT k FROM c WHERE g NOT IN (SELECT x FROM (%s) s (x) WHERE cust = c.k)',
	'SELECT 2, cust FROM o GROUP BY ROLLUP (1), cust');

-- After grouping, within aggregates, in joins and laterally.
SELECT * FROM try('SELECT %s',
	'a, (SELECT count(*) FROM o WHERE cust = a) FROM c GROUP BY a HAVING count(*) < (SELECT max(qty) FROM o WHERE cust = a)',
	'g, sum((SELECT count(*) FROM o WHERE cust = c.k)) FROM c GROUP BY g',
	'c.k, d.k FROM c LEFT JOIN c d ON d.k = c.a AND d.g < (SELECT count(*) FROM o WHERE cust = d.k)');
SELECT same(query), way(query) FROM unnest(ARRAY[
	'SELECT k, l.* FROM c, LATERAL (SELECT count(*), max(price) FROM o WHERE cust = c.k) l',
	'SELECT k, l.* FROM c LEFT JOIN LATERAL (SELECT qty, count(*) FROM o WHERE cust = c.k GROUP BY qty) l ON true',
	'WITH t AS (SELECT cust, s, sum(price) p FROM o GROUP BY 1, 2) SELECT * FROM t WHERE p > (SELECT avg(p) FROM t i WHERE i.cust = t.cust)'
	]) query;

-- No condition meets a group that no one asks for, and a CTE is not computed for an untaken branch.
SET txtable.enable_vector_agg = off;
SELECT * FROM try('SELECT %s', VARIADIC ARRAY(SELECT format(item, '(SELECT s, min(qty) m FROM o WHERE cust = c.k GROUP BY s) l') FROM unnest(ARRAY[
	'k FROM c, LATERAL %s WHERE m < 2', 'k FROM c, LATERAL %s WHERE 100 / m > 20',
	'k FROM (SELECT k, 100 / m r FROM c, LATERAL %s) v WHERE r > 20']) item));
RESET txtable.enable_vector_agg;
SELECT * FROM try('WITH t AS MATERIALIZED (SELECT cust, 100 / qty FROM o) SELECT k, %s FROM c',
	'CASE WHEN g > 99 THEN (SELECT count(*) FROM t WHERE cust = c.k) END');

CALL on_both($$CREATE TABLE events AS SELECT k, timestamptz '2024-01-01' + k * interval '7 hours' AS at FROM c$$);
SELECT * FROM try('SELECT k, (SELECT count(*) FROM events i WHERE %s) FROM events e',
	'i.at::date = e.at::date', $$date_trunc('week', i.at) = date_trunc('week', e.at) AND extract(hour FROM i.at) > 9$$);

-- Equal values that look different share a group and an index entry, but not an answer.
CALL on_both($$CREATE TABLE forms AS SELECT k, round(k % 300, k % 3) n, k % 300 * (k % 2 * 2 - 1) * 0::float8 z FROM c WHERE k <= 600$$);
SELECT * FROM try('SELECT k, (SELECT %s) FROM forms',
	'count(*) FROM forms i WHERE i.n = forms.n', 'count(*) FROM forms i WHERE i.z = forms.z',
	'forms.n::text || sum(1 / k) FROM forms i WHERE i.n = forms.n');

-- A CTE that is read twice for few of its rows is inlined, unless that could change its rows or errors.
SELECT same(query), EXISTS (SELECT FROM plan_nodes(query) node WHERE node ? 'CTE Name') AS kept
FROM unnest(ARRAY['(SELECT * FROM o)', 'MATERIALIZED (SELECT * FROM o)', '(SELECT *, 1 / qty FROM o)',
		'(SELECT * FROM o ORDER BY k LIMIT 20000)']) body,
	format('WITH t AS %s SELECT a.k FROM t a JOIN t b USING (qty) WHERE a.k = 5 AND b.k < 50', body) query;
SELECT same('WITH t AS (SELECT * FROM o WHERE upper(lower(upper(s))) <> ''X'')
	SELECT a.k FROM t a JOIN t b USING (k) WHERE a.k < 5000 AND b.k < 5000 AND 1 / a.qty = 0');

-- A join on a grouped CTE's column is not expected to multiply its rows.
SELECT (node->'Plan Rows')::int < 50000 FROM plan_nodes('WITH t AS MATERIALIZED (SELECT k, s, count(*) FROM o GROUP BY k, s)
	SELECT * FROM t JOIN t u USING (k)', 'COSTS') node LIMIT 1;

-- The arms of UNION ALL may yield other things than their own columns.
SELECT same(format('SELECT count(*) FROM c, LATERAL (SELECT %s FROM (SELECT cust FROM o GROUP BY 1) s UNION ALL
	SELECT %1$s FROM (SELECT g FROM c GROUP BY 1) s) u (x) WHERE k < 3 GROUP BY x', item)) FROM unnest('{s,c.name}'::text[]) item;

-- A few rows still look their keys up, and heap tables keep their plans.
SELECT * FROM try('SELECT k, (SELECT %s) FROM c WHERE k IN (1, 2, 3)', 'max(qty) FROM o WHERE o.k = c.a', 'qty FROM o WHERE o.k = c.a');
SELECT way('SELECT k, (SELECT count(*) FROM heap.o WHERE ref = c.k) FROM heap.c');
SET txtable.enable_decorrelation = off;
SELECT * FROM try('SELECT k, (SELECT %s FROM o WHERE cust = c.k) FROM c WHERE k < 200', 'count(*)');
RESET txtable.enable_decorrelation;

-- A CTE is indexed as a table is, and anew when it has changed.
SELECT * FROM try('SELECT k, (%s) FROM c WHERE k < 5',
	'WITH t AS MATERIALIZED (SELECT * FROM o WHERE qty = c.k AND k < 2000) SELECT sum((SELECT sum(100 / qty) FROM t WHERE cust = d.k)) FROM c d WHERE k < 200');

-- A recursion need not read a table, nor have an end.
SELECT same('WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 100) ' || item)
FROM unnest(ARRAY['SELECT * FROM r JOIN o ON cust = n', 'SELECT n, (SELECT count(*) FROM o WHERE cust = n) FROM r']) item;
SELECT * FROM try($$WITH RECURSIVE r (n) AS (SELECT 1 FROM c WHERE g < 9 UNION ALL SELECT k + 0 / (900 - k) FROM r JOIN c ON k = n + 1)
	SELECT k, (%s) FROM c WHERE k < 20$$, 'SELECT n FROM r WHERE n = c.k LIMIT 1');

-- The table is scanned a few times, however many rows there turn out to be; the index spills.
\set query 'SELECT k, (SELECT sum(100 / qty) FROM o WHERE cust = c.k) FROM c WHERE k + 0 = k AND g + 0 = g'
SET work_mem = '64kB';
SELECT same(:'query'), measured(:'query', 'Index Rows'), measured(:'query', 'Disk Usage') > 0,
	(SELECT max((s->'Actual Loops')::int) < 200 FROM scans(:'query', 'ANALYZE') s);
RESET work_mem;
SELECT measured('SELECT k, (SELECT sum(100 / qty) FROM o WHERE cust = g) FROM c', 'Cache Misses');

-- A volatile function is called as often as before.
CREATE SEQUENCE twin.calls;
SELECT count(*), sum((SELECT count(nextval('calls')) FROM o WHERE cust = g)) FROM c WHERE k <= 200;
SELECT currval('calls');

-- A row that is locked or changed may be checked again, so its subqueries stay.
SELECT * FROM try('%s', 'SELECT k FROM c WHERE g < (SELECT count(*) FROM o WHERE cust = c.k) FOR UPDATE',
	'UPDATE c SET name = name WHERE g < (SELECT count(*) FROM o WHERE cust = c.k)',
	'UPDATE c SET g = (SELECT max(g) FROM c i WHERE i.a = c.a) + 1 WHERE a > 0 RETURNING k, g',
	'DELETE FROM c WHERE k IN (SELECT k FROM c WHERE 99 < (SELECT count(*) FROM o WHERE cust = c.k))',
	'INSERT INTO forms SELECT k, (SELECT count(*) FROM o WHERE cust = c.k) FROM c');

-- Row security, barriers and privileges.
CREATE ROLE regress_subquery;
CALL on_both('ALTER TABLE o ENABLE ROW LEVEL SECURITY');
CALL on_both('CREATE POLICY some_rows ON o USING (qty BETWEEN 2 AND 7)');
CALL on_both('CREATE VIEW sound WITH (security_barrier) AS SELECT * FROM o WHERE qty BETWEEN 2 AND 7',
	'CREATE VIEW sound AS SELECT * FROM o WHERE qty BETWEEN 2 AND 7');
CALL on_both('GRANT SELECT ON c, sound TO regress_subquery');
CALL on_both('GRANT SELECT (cust, qty) ON o TO regress_subquery');
SET ROLE regress_subquery;
SELECT * FROM try('SELECT k, (SELECT %s WHERE cust = c.k) FROM c',
	'count(*) FROM o', 'sum(100 / (qty - 1)) FROM o', 'count(*) FROM sound', 'sum(100 / (qty - 1)) FROM sound');
SELECT same('SELECT k, (SELECT max(price) FROM o WHERE cust = c.k) FROM c');
SELECT same('SELECT k, CASE WHEN false THEN (SELECT max(price) FROM o WHERE cust = c.k) END,
	(SELECT count(*) FROM o WHERE cust = c.k) FROM c');
RESET ROLE;
CALL on_both('DROP VIEW sound');

-- NOT IN relies on NOT NULL only while that holds, and not for the past.
SET work_mem = '64kB';
\set query 'SELECT count(*) FROM c WHERE k NOT IN (SELECT cust FROM o)'
SELECT same(:'query'), way(:'query');
PREPARE absent AS :query;
EXECUTE absent;
ALTER TABLE o ALTER cust DROP NOT NULL;
INSERT INTO o (k) VALUES (0);
EXECUTE absent;
SELECT txtable.latest_version('o') AS version, clock_timestamp() AS moment \gset
DELETE FROM o WHERE k = 0;
ALTER TABLE o ALTER cust SET NOT NULL;
EXECUTE absent;
SELECT count(*) FROM c WHERE k NOT IN (SELECT cust FROM txtable.version_as_of(NULL::o, :version));
SET txtable.as_of = :'moment';
EXECUTE absent;
RESET txtable.as_of;
RESET work_mem;

CALL drop_twins();
DROP ROLE regress_subquery;
