-- Arrays on several key columns cost no more than a scan, however many combinations they have.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET statement_timeout = '2min';

-- At no cost for seeks, the planner leaves every list to the key.
SET cpu_operator_cost = 0;

-- Before PostgreSQL 17, heap's index would try every combination.
SET enable_indexscan = off;
SET enable_bitmapscan = off;
SET enable_nestloop = off;
SET jit = off;

-- The planner cannot see how long these are.
CREATE FUNCTION twin.series(first int, last int, step int DEFAULT 1) RETURNS text LANGUAGE sql
	AS $$ SELECT format('ANY ((SELECT array_agg(g) FROM generate_series(%s, %s, %s) g)::int[])', first, last, step) $$;

CALL create_both('diagonal', 'a int, b int, c int, v int, PRIMARY KEY (a, b, c)');
CALL on_both('INSERT INTO diagonal SELECT g, g, g, g FROM generate_series(1, 20000) g');
ANALYZE diagonal;
SELECT format('SELECT * FROM diagonal WHERE a = %s AND b = %1$s AND c = %1$s', series(1, 1000)) AS query \gset
SELECT same(:'query'), how(:'query'), lookups, groups FROM reads('%s', :'query');

-- One long list, and few combinations, are still looked up.
SELECT lookups FROM reads('SELECT * FROM diagonal WHERE %s',
	'a = 5 AND b = 5 AND c = ' || series(1, 3000), format('a = %s AND b = %1$s AND c = %1$s', series(1, 5)));

-- Where each first value has many rows, seeking goes on below it, and most row groups stay unread.
CALL create_both('dense', 'a int, b int, c int, v int, PRIMARY KEY (a, b, c)', 'buckets = 1');
CALL on_both('INSERT INTO dense SELECT g / 30000, g % 30000, g % 7, g FROM generate_series(0, 89999) g');
ANALYZE dense;
SELECT format('SELECT * FROM dense WHERE a = %s AND b = %s AND c = %s',
	series(0, 2, 2), series(0, 29999, 14000), series(1, 1000)) AS query \gset
SELECT same(:'query'), how(:'query'), lookups, groups FROM reads('%s', :'query');

-- Thirty-two short lists make 2^32 combinations.
SELECT string_agg('c' || i || ' int', ', ') AS columns, string_agg('c' || i, ', ') AS key,
	string_agg('g >> ' || i % 12 || ' & 1', ', ') AS bits,
	string_agg('c' || i || ' = ' || series(0, 1), ' AND ') AS lists FROM generate_series(1, 32) i \gset
CALL create_both('long_key', format('%s, PRIMARY KEY (%s)', :'columns', :'key'));
CALL on_both(format('INSERT INTO long_key SELECT %s FROM generate_series(0, 4095) g', :'bits'));
SELECT same('SELECT * FROM long_key WHERE ' || :'lists'), how('SELECT * FROM long_key WHERE ' || :'lists');

-- Every shape of condition, in every state.
CALL create_both('t', 'a int, b numeric, c text COLLATE "C", d int, v int, w int, PRIMARY KEY (a, b, c, d)',
	'buckets = 2, bucket_key = ''a, b''');
CALL on_both('INSERT INTO t SELECT CASE WHEN g % 2 = 0 THEN 0 ELSE g % 97 END, g % 211, g % 5, g / 10, g, g % 10
	FROM generate_series(1, 24000) g');
ANALYZE t;
CREATE TABLE twin.queries AS
SELECT format(shape, series(0, 90, 3), replace(series(1, 200, 6), 'int[]', 'numeric[]'),
	replace(series(1, 15, 2), 'int[]', 'text[]'), series(1, 3000, 23), series(1, 3000, 2)) AS query FROM (VALUES
	('SELECT * FROM t WHERE a = %s AND b = %s AND c = %s AND d = %s'),
	('SELECT v FROM t WHERE a = %s AND b = %s AND c = %s AND d = %s AND w < 5 ORDER BY a, b, c, d'),
	('SELECT * FROM t WHERE a = %s AND b = %s AND c = %s AND d > 700 AND d <= 2000 ORDER BY a DESC, b DESC, c DESC, d DESC'),
	('SELECT * FROM t WHERE a = %s AND b = %s AND (c, d) > (''1'', 1500) AND w <> 3 AND v %% 3 = 0'),
	('SELECT * FROM t WHERE (a, b) IN ((0, 7), (3, 9), (0, 100), (50, 1)) AND c = %3$s AND d = %5$s'),
	('SELECT w, sum(v) FROM t WHERE a = %s AND b = %s AND c = %s AND d = %s GROUP BY w')) s (shape);
SELECT how(query), fast_paths(query) FROM queries;
CALL in_every_state('t', $$SELECT string_agg(same(query), ', ') FROM queries$$);
CALL use_workers(true);
SELECT same(query) FROM queries;
CALL use_workers(false);
SELECT same(replace(query, 'SELECT * FROM t', 'UPDATE t SET v = -v')) FROM queries LIMIT 1;
SELECT same('TABLE t');
CALL drop_twins();
